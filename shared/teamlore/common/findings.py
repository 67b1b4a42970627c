"""What `teamlore doctor` reports."""

from collections.abc import Callable
from dataclasses import dataclass

from teamlore.errors import TeamloreError, first_line


@dataclass(frozen=True)
class Finding:
    name: str
    ok: bool
    detail: str
    fix: str | None = None


def examine(name: str, check: Callable[[], str], fix: str) -> Finding:
    """`check` describes a healthy state, or raises."""
    try:
        return Finding(name, True, check())
    except TeamloreError as error:
        return Finding(name, False, error.message, fix)
    except OSError as error:
        return Finding(name, False, first_line(error), fix)
