"""How often hyperperfusion is seen in people, to set beside a prediction."""

# Flow more than doubles after so many endarterectomies [%]. From the review "Cerebral hyperperfusion
# syndrome following carotid endarterectomy".
RATE_PERCENT = (9, 14)
# Single series, and the syndrome itself: Farooq et al. (2016), doi:10.1186/s13231-016-0021-2.
SERIES_PERCENT = (0.2, 18.9)
SYNDROME_PERCENT = (1, 2)
