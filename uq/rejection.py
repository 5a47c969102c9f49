"""When drawing again is given up, in a data set and in a study alike."""

# Chosen: so many runs have been rejected, and under this share of that number accepted.
HOPELESS_AFTER = 100
HOPELESS_SHARE = 0.1


def is_hopeless(accepted: int, rejected: int) -> bool:
    return rejected >= HOPELESS_AFTER and accepted < HOPELESS_SHARE * rejected
