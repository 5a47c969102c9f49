network: tube.yaml
parameters:
  bed: {set: outlets.a.resistance, uniform: [10, 30]}
outputs: [a.pressure_mmhg, a.flow_wave_ml_min]
points: 16
