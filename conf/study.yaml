# Processes, as a user's function may hold the GIL or keep state of its own.
defaults:
  - common
  - cluster: processes
  - keys/study
