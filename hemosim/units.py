"""Inside the solver everything is in cm, mL, s and mmHg. Multiply by these to get there."""

PA = 1.0 / 133.3223684
METRE = 100.0
MM = 0.1
M3 = 1e6
KG_M3 = PA / METRE**2
ML_MIN = 1.0 / 60.0
