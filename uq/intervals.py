"""The exact 95 % interval of a proportion."""

from scipy import special


def clopper_pearson(events: float, trials: float) -> list[float]:
    low = special.betaincinv(events, trials - events + 1, 0.025) if events else 0.0
    high = special.betaincinv(events + 1, trials - events, 0.975) if events < trials else 1.0
    return [float(low), float(high)]
