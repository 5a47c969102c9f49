"""Uncertainty and sensitivity of any simulator, random or not, after Nikishova et al. (2018)."""
