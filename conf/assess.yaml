defaults:
  - common
  - cluster: threads
  - keys/assess
