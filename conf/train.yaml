defaults:
  - common
  - cluster: threads
  - surrogate: guided
  - search: none
  - keys/train
