"""The solver in the guise of a surrogate, so that the right answer is known."""

from types import SimpleNamespace

import numpy as np


class StandIn:
    """`trained` has the ranges of the parameters that it has not seen in full."""

    def __init__(self, problem, rms_error, wave_bias=0.0, **trained):
        self.problem = problem
        self.rms_error = rms_error
        self.wave_bias = wave_bias
        everywhere = dict.fromkeys(problem.names, (-np.inf, np.inf))
        self.model = SimpleNamespace(domain=everywhere | trained)

    def __call__(self, rows):
        result = self.problem.solve(rows)
        for wave in result.waves.values():
            wave += self.wave_bias
        return result
