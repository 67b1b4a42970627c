"""Stretches of time, in seconds since the epoch."""

from collections.abc import Iterable
from typing import NamedTuple

FOREVER = float("inf")


class Period(NamedTuple):
    start: float
    end: float

    def overlaps(self, others: Iterable["Period"]) -> bool:
        return any(self.start <= other.end and other.start <= self.end for other in others)


def since(start: float, end: float | None) -> Period:
    """Make the period of a stored stretch, whose end is None while it lasts."""
    return Period(start, FOREVER if end is None else end)
