defaults:
  - generate
  - train
  - assess
