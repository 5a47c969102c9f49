function: washout.py:washout
folder: washout
time_limit_s: 60
inputs:
  flow_ml_s: [0.1, 0.5]
  volume_ml: [0.2, 1.0]
