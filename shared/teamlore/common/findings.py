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
    """Run `check`, which returns a description if all is well and raises if not."""
    try:
        return Finding(name, ok=True, detail=check())
    except TeamloreError as error:
        return Finding(name, ok=False, detail=error.message, fix=fix)
    except OSError as error:
        return Finding(name, ok=False, detail=first_line(error), fix=fix)
