defaults:
  - common
  - cluster: threads
  - keys/restenosis
