"""The analysis of Yuhn et al. (2022): ranges are drawn, and resistances forced to meet the flows."""
