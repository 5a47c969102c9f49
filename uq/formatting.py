"""Shares, intervals and changes as a reader sees them."""

from collections.abc import Sequence


def percent(share: float | None) -> str:
    if share is None:
        return "n/a"
    # Near 1, more digits keep "nearly all" from reading as 100 %.
    digits = 2 if share < 0.1 else 3 if share < 0.999 else 6
    rounded = float(f"{100 * share:.{digits}g}")
    return f"{rounded:g} %".replace("e-0", "e-")


def interval(shares: Sequence[float | None] | None) -> str:
    if not shares:
        return "n/a"
    low, high = map(percent, shares)
    return f"{low.removesuffix(' %')} to {high}"


def change(value: float | None) -> str:
    """A change in per cent, with its sign."""
    if value is None:
        return "n/a"
    decimals = 0 if abs(value) >= 10 else 1
    return f"{value:+.{decimals}f} %"


def three_digits(value: float) -> str:
    """5390, where the format .3g gives 5.39e+03."""
    return f"{float(f'{value:.3g}'):g}"
