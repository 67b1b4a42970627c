"""Mark the arguments and results that exist only because another system's callers expect them.

The mark is the start of the field's description. The reference lists the marked fields, and
docs/compatibility.md must name each.
"""

from typing import Any

from pydantic import Field

NO_EFFECT = "Has no effect. "
CONSTANT = "Never varies. "


def no_effect(reason: str) -> Any:
    """Mark an argument that is accepted and not used. The short tool lists leave it out."""
    return Field(description=NO_EFFECT + reason, json_schema_extra={"rare": True})


def constant(reason: str) -> Any:
    """Mark a field of a result that always has the same value."""
    return Field(description=CONSTANT + reason)
