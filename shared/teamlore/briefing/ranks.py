"""Ranks decide which lines of a briefing survive a small budget."""

from enum import IntEnum
from typing import NamedTuple


class Rank(IntEnum):
    """Lines are fitted into the budget from the lowest rank up. The trace shows the numbers."""

    # Someone wrote the task deliberately, so its lines come before everything from a handoff.
    TASK_OBJECTIVE = -3
    # Where the task's code is, and how to check it.
    TASK_POINTERS = -2
    # The task's status and conditions, and the most urgent risks.
    TASK_CONDITIONS = -1

    # What was asked, where it stands and what is next.
    ESSENTIAL = 0
    # Without these, an agent repeats work.
    WOULD_REDO = 1
    MIGHT_REDO = 2

    # The rest helps an agent to understand the work, each less than the one before.
    CONTEXT = 3
    BACKGROUND = 4
    HISTORY = 5
    MINOR = 6
    LAST = 7


class Tier(NamedTuple):
    """A rank for a section's leading entries.

    `first` counts from the top of the section. After `Tier(first=3, ...)`, `Tier(first=8, ...)`
    covers the fourth to the eighth entry.
    """

    first: int
    rank: Rank


class Tiers:
    """The ranks of a section whose entries matter less the further down they are."""

    def __init__(self, *tiers: Tier, rest: Rank) -> None:
        self._tiers = tiers
        self._rest = rest

    def rank_at(self, position: int) -> Rank:
        """Return the rank of the entry at this position, counted from 0."""
        for tier in self._tiers:
            if position < tier.first:
                return tier.rank
        return self._rest
