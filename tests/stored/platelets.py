"""A toy: platelets stick to a clot at random, and shear washes them off."""

import numpy as np

from hemosim import Rejected


def clot(sticking, shear, seed):
    random, sizes = np.random.default_rng(seed), [10]
    for _ in range(50):
        lost = random.binomial(sizes[-1], 0.01 * shear)
        sizes.append(sizes[-1] + random.poisson(sticking) - lost)
    if sizes[-1] == 0:
        raise Rejected("washed_away")
    return {"size": sizes, "largest": max(sizes)}
