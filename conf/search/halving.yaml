defaults:
  - grid
  - _self_

kind: halving
