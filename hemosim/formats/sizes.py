"""Fields that refuse values which are most likely in another unit."""

from typing import Any

from pydantic import AfterValidator


def plausible(low: float, high: float, unit: str) -> Any:
    def check(value: float) -> float:
        if not low <= value <= high:
            hint = "it must be positive" if value <= 0 < low else "is it in another unit?"
            raise ValueError(f"{value:g} is outside {low:g} to {high:g} {unit}; {hint}")
        return value

    return AfterValidator(check)
