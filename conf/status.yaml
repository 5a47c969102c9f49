defaults:
  - common
  - _self_

out: runs/study
