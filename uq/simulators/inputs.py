"""The distributions of a study's inputs, as its data set, its result and its report give them."""

import math
from collections.abc import Mapping

import numpy as np

from hemosim.distributions import Distribution, LogNormal, Normal, Uniform
from hemosim.io.pages import PageTable

Plain = list[float] | dict[str, list[float] | float]


def as_plain(distribution: Distribution) -> Plain:
    """As a simulator's file has it, with `low` and `high` where a tail is cut."""
    plain: dict[str, list[float] | float]
    match distribution:
        case Uniform(low, high):
            return [low, high]
        case Normal(mean, sd, low, high):
            plain = {"normal": [mean, sd]}
        case LogNormal(median, log_sd, low, high):
            plain = {"lognormal": [median, log_sd]}
        case _:
            raise TypeError(f"no file can hold {distribution}")
    limits = {"low": low, "high": high}
    return plain | {key: limit for key, limit in limits.items() if math.isfinite(limit)}


def as_rows(inputs: Mapping[str, Distribution]) -> list[list[object]]:
    """For a data set's experiment, in which their order matters."""
    rows: list[list[object]] = []
    for name, distribution in inputs.items():
        plain = as_plain(distribution)
        rows.append([name, *plain] if isinstance(plain, list) else [name, plain])
    return rows


def _cells(distribution: Distribution) -> list[str]:
    match distribution:
        case Normal(mean, sd, low, high):
            kind = f"Normal: mean {mean:g}, SD {sd:g}"
        case LogNormal(median, log_sd, low, high):
            kind = f"Log-normal: median {median:g}, SD of the logarithm {log_sd:g}"
        case _:
            low, high = distribution.quantile(np.array([0.0, 1.0]))
            kind = "Uniform"
    return [*(f"{limit:g}" if math.isfinite(limit) else "none" for limit in (low, high)), kind]


def are_uniform(inputs: Mapping[str, Distribution]) -> bool:
    return all(isinstance(distribution, Uniform) for distribution in inputs.values())


def table(inputs: Mapping[str, Distribution], fixed: Mapping[str, float]) -> PageTable:
    header = ["Input", "Lowest", "Highest", "Distribution"]
    rows = [[name, *_cells(distribution)] for name, distribution in inputs.items()]
    rows += [[name, f"{value:g}", f"{value:g}", "Fixed"] for name, value in fixed.items()]
    if are_uniform(inputs) and not fixed:
        return PageTable(header[:-1], [row[:-1] for row in rows])
    return PageTable(header, rows)
