# Hydra neither logs nor makes folders of its own: a run writes under `out` alone.
defaults:
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
  - _self_

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    subdir: .
