heart: {rate_per_min: 60}
inflow:
  a: {flow_ml_min: [300, 600, 300, 0]}
arteries:
  - {name: a, nodes: [1, 2], length_mm: 50, diameter_mm: 20, wave_speed_m_s: 8, outlet: {resistance: 20, compliance: 0.01}}
stenoses:
  mild: {vessel: a, ratio_percent: 10}
