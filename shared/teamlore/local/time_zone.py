"""Tell the gateway this machine's time zone, so that its days are the person's own."""

import re
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from teamlore.common.json_types import JsonObject
from teamlore.common.operation_names import TAKE_A_TIME_ZONE
from teamlore.errors import InvalidRequest

_Result = TypeVar("_Result")

# An older gateway has no such argument, and one with older zone files may not know the zone.
_REFUSAL = re.compile(r"\btimeZone: ")


@cache
def local_name() -> str | None:
    """Return the IANA name of this machine's zone, if it has one."""
    # Imported here, since most commands and hooks never need it.
    import tzlocal

    try:
        return tzlocal.get_localzone_name()
    except (LookupError, ValueError, OSError):
        return None


def with_zone(operation: str, arguments: JsonObject) -> JsonObject | None:
    """Return the arguments with `timeZone` added, or None if there is nothing to add."""
    if operation not in TAKE_A_TIME_ZONE or arguments.get("timeZone") or not local_name():
        return None
    return arguments | {"timeZone": local_name()}


def is_refusal_of_zone(message: str) -> bool:
    return _REFUSAL.search(message) is not None


def send_with_zone(
    operation: str, arguments: JsonObject, send: Callable[[JsonObject], _Result]
) -> _Result:
    """Send the arguments with `timeZone` added, and again without it if the gateway refuses it."""
    if zoned := with_zone(operation, arguments):
        try:
            return send(zoned)
        except InvalidRequest as error:
            if not is_refusal_of_zone(error.message):
                raise
    return send(arguments)
