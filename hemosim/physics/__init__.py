"""The laws of the model, in cm, mL, s and mmHg.

Those marked `inline` work on floats, arrays and lanes alike. Equations follow Yuhn et al. (2022),
doi:10.1371/journal.pcbi.1009996, and Liang et al. (2009, 2011); docs/model.md sets them out.
"""
