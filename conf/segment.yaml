defaults:
  - common
  - cluster: threads
  - keys/segment
