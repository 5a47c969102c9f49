defaults:
  - common
  - keys/status
