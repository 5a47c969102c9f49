"""The posterior of a problem's parameters, from measured numbers or waves."""
