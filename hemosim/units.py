"""Factors into the solver's units, which are cm, mL, s and mmHg: multiply by one to get there."""

PA = 1.0 / 133.3223684  # 1 mmHg is taken as 101325 / 760 Pa
METRE = 100.0
MM = 0.1
M3 = 1e6
KG_M3 = PA / METRE**2  # 1 kg/m^3 is 1 Pa s^2/m^2
ML_MIN = 1.0 / 60.0
