"""Map any memory's category to one of the eight kinds that Context Matters uses."""

from typing import Literal, get_args

MemoryKind = Literal[
    "feedback", "decision", "preference", "lesson", "pattern", "fact", "reference", "observation"
]
# Highest priority first.
KINDS: tuple[MemoryKind, ...] = get_args(MemoryKind)
# The kind of any category that is not listed below.
DEFAULT_KIND: MemoryKind = "fact"
BY_CATEGORY: dict[str, MemoryKind] = {
    **{kind: kind for kind in KINDS},
    "agent-guidance": "feedback",
    "policy": "preference",
    "convention": "preference",
    "pitfall": "lesson",
    "failure-mode": "lesson",
    "runbook": "pattern",
    "procedure": "pattern",
    "reflection": "observation",
}


def kind_of(category: str) -> MemoryKind:
    return BY_CATEGORY.get(category, DEFAULT_KIND)
