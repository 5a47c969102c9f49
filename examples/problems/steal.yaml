# Subclavian steal in our closed loop: how tight must the lesion be to reverse the vertebral flow?
stenoses:
  subclavian: {vessel: l_subclavian_1, length_mm: 15, ratio_percent: 70}
parameters:
  grade: {set: stenoses.subclavian.ratio_percent, uniform: [0, 95]}
  rate: {set: heart.rate_per_min, normal: [70, 8]}
  age: {set: age, uniform: [50, 85]}
  vertebral: {scale: vessels.l_va.diameter_mm, lognormal: [1.0, 0.15]}
  beds: {scale: outlets.*.resistance, uniform: [0.8, 1.2]}
outputs:
  - l_va.flow_ml_min
  - arm.systolic_mmhg
  - r_subclavian_2.systolic_mmhg
  - l_va.velocity_wave_cm_s
accept:
  r_subclavian_2.systolic_mmhg: [80, 200]
