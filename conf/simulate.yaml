defaults:
  - common
  - keys/simulate
