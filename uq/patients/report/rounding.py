"""Predictions rounded to what the model's assumptions bear. result.json has them in full."""

import math
from typing import Protocol

SPACE = "\N{NO-BREAK SPACE}"
# Chosen: from each of these sizes on, a figure goes in the step beside it.
STEPS = {0: 1, 20: 5, 100: 10}


class Spread(Protocol):
    @property
    def median(self) -> float | None: ...
    @property
    def low(self) -> float | None: ...
    @property
    def high(self) -> float | None: ...


def rounded(value: float) -> int:
    step = STEPS[max(size for size in STEPS if size <= abs(value))]
    return step * round(value / step)


def chance(share: float | None) -> str:
    """Never 0 or 100 %, which no model can know."""
    if share is None:
        return "no answer"
    if share < 0.01:
        return f"under 1{SPACE}%"
    if share > 0.95:
        return f"over 95{SPACE}%"
    return f"{rounded(100 * share)}{SPACE}%"


def about(share: float | None) -> str:
    """A chance within a sentence."""
    text = chance(share)
    return f"about {text}" if text[0].isdigit() else text


def _unbroken(text: str) -> str:
    return text.replace(" ", SPACE)


def _signed(value: float) -> str:
    return f"{rounded(value):+d}" if rounded(value) else "0"


def change(percent: float | None) -> str:
    return "no answer" if percent is None else f"{_signed(percent)}{SPACE}%"


def change_range(low: float | None, high: float | None) -> str:
    return "" if low is None else _unbroken(f"{_signed(low)} to {change(high)}")


def changes(spread: Spread) -> str:
    """Like +35 % (+10 to +170 %)."""
    return f"{change(spread.median)} ({change_range(spread.low, spread.high)})"


def amounts(spread: Spread, unit: str = "") -> str:
    """Like 55 mmHg (20 to 85)."""
    median, low, high = (rounded(end or 0) for end in (spread.median, spread.low, spread.high))
    return f"{median}{SPACE}{unit}".strip() + " " + _unbroken(f"({low} to {high})")


def limit(mmhg: float) -> int:
    """Downwards, so that it errs on the low side."""
    return 5 * math.floor(mmhg / 5)
