"""Shares and changes as a reader sees them."""


def percent(share: float | None) -> str:
    if share is None:
        return "n/a"
    digits = 2 if share < 0.1 else 3 if share < 0.999 else 6
    return f"{float(f'{100 * share:.{digits}g}'):g} %".replace("e-0", "e-")


def interval(pair: list[float] | None) -> str:
    return f"{percent(pair[0])[:-2]} to {percent(pair[1])}" if pair else "n/a"


def change(value: float | None) -> str:
    return "n/a" if value is None else f"{value:+.{0 if abs(value) >= 10 else 1}f} %"
