"""Tell apart the memories of a monorepo's packages. One without a package holds for all."""

from collections.abc import Iterable

from teamlore.common import limits
from teamlore.evidence.models import Event


def are_apart(first: str | None, second: str | None) -> bool:
    """Say whether two statements are about different packages, and so cannot repeat or clash."""
    return first is not None and second is not None and first != second


def includes(wider: str | None, narrower: str | None) -> bool:
    """Say whether what holds in the first package holds in the second."""
    return wider is None or wider == narrower


def of_turns(turns: Iterable[Event]) -> str | None:
    """Return the package in which all of these turns were made, if there is one."""
    named = [(turn.details or {}).get("package") for turn in turns]
    if not named or any(package != named[0] for package in named):
        return None
    # A turn's metadata is free-form.
    package = named[0]
    if isinstance(package, str) and 0 < len(package) <= limits.IDENTIFIER_CHARS:
        return package
    return None
