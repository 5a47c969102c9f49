"""Fields that refuse values which are most likely in another unit."""

from pydantic import AfterValidator


def plausible(low: float, high: float, unit: str) -> AfterValidator:
    """The bounds are chosen: wide enough for any body, and tight enough to catch a wrong unit."""

    def check(value: float) -> float:
        if not low <= value <= high:
            hint = "it must be positive" if value <= 0 < low else "is it in another unit?"
            raise ValueError(f"{value:g} is outside {low:g} to {high:g} {unit}; {hint}")
        return value

    return AfterValidator(check)
