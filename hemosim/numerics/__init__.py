"""Numerical machinery that knows nothing of blood: lanes, compiling, sparse solves, periodicity."""
