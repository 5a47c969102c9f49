defaults:
  - common
  - cluster: threads
  - keys/measure
