# Processes, as scikit-learn holds the GIL for most of a small fit.
defaults:
  - common
  - cluster: processes
  - keys/explain
