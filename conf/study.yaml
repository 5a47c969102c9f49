defaults:
  - common
  - cluster: threads
  - keys/study
