# A made-up aorta: one tube that ends in a three-element Windkessel.
heart: {rate_per_min: 70}
wall: {reference_pressure_mmhg: 75}
inflow:
  aorta:
    flow_ml_min: [   # one beat, at even phases from 0
      0, 2519, 6859, 11816, 16591, 20525, 23103, 24000, 23103, 20525, 16591, 11816, 6859,
      2519, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
arteries:
  - name: aorta
    nodes: [1, 2]
    length_mm: 300
    diameter_mm: 22
    wave_speed_m_s: 5.5
    outlet: {resistance: 1.15, r1: 0.1, compliance: 1.0}
