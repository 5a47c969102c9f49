defaults:
  - common
  - cluster: threads
  - keys/generate
