# hemosim calibrate problem=windkessel.yaml measured=windkessel_wave.csv
#
# That wave is synthetic: a fine run with r1 0.09, r2 1.1, compliance 1.2 and stiffness 1.25, plus
# normal noise with an SD of 1 mmHg.
network: windkessel_network.yaml
parameters:                      # their distributions are the prior
  r1:         {set: outlets.aorta.r1, uniform: [0.04, 0.2]}           # mmHg s/mL
  r2:         {set: outlets.aorta.r2, uniform: [0.6, 1.6]}            # mmHg s/mL
  compliance: {set: outlets.aorta.compliance, lognormal: [1.0, 0.4]}  # mL/mmHg
  stiffness:  {scale: vessels.aorta.stiffness, lognormal: [1.0, 0.3]}
outputs:
  - aorta@0.0.pressure_wave_mmhg
