# @package _global_
out: runs/study
seed: 0
patient: null        # a YAML file, a CSV or xlsx cohort, or a folder; by default the examples
model: null          # a trained model's folder, or `solver`; by default the shipped surrogate
network: null        # an edited copy of our closed loop
draws: 100_000
sampler: sobol       # or random; or paper: add 10 000 until mean and variance settle
distribution: uniform  # or normal, lognormal
shared_bias: 0.0     # the share of the two pixels that all diameters have in common
save_draws: true
sobol:
  samples: null      # the base sample, a power of two: 8192, or fewer where the solver does the work
  resamples: 1000
  floor: 0.1         # mmHg s/mL, the resistance of an outlet that cannot be matched
what_if:
  residual_percent: [50]
  pressure_change_mmhg: [-20, 20]
