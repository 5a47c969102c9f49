"""The laws of the model, in cm, mL, s and mmHg. Each works on floats, arrays and lanes.

Equations follow Yuhn et al. (2022) and Liang et al. (2009, 2011); docs/model.md sets them out.
"""
