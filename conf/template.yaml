defaults:
  - common
  - keys/template
