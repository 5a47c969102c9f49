function: platelets.py:clot
inputs:
  sticking: [2, 6]
  shear: [1, 8]
thresholds:
  largest: 150
