defaults:
  - common
  - cluster: threads
  - surrogate: guided
  - search: none
  - keys/generate
  - keys/train
  - keys/assess
