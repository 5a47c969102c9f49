"""The status codes that say how a run ended."""

from enum import IntEnum


class Status(IntEnum):
    """The verdict on one run. The numbers are stored in data sets and never change."""

    OK = 0
    NOT_FINITE = 1
    NOT_PERIODIC = 2
    NEGATIVE_PRESSURE = 3
    REVERSED_OUTLET = 4
    NOT_ACCEPTED = 5  # an output lies outside the range that the problem accepts

    @property
    def label(self) -> str:
        return self.name.lower()
