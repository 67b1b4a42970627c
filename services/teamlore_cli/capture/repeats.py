"""Act once on an event for which several hook files fire, such as a repo's and the plugin's."""

import os

from teamlore.common.json_types import JsonObject
from teamlore_cli.capture.formats import Note
from teamlore_cli.capture.spool import Spool

# Longer than an agent waits for a hook, since some agents run their hooks one after another.
_SAME_EVENT_SECONDS = 20


def is_repeat(spool: Spool, note: Note, arguments: list[str], stamp: object) -> bool:
    """Record this call, and say whether its event has had a call already.

    `stamp` is the event's time as the agent gives it, or None.
    """
    if not note["session"]:
        return False
    key = f"{note['agent']} {note['session']} {note['event']}"
    # Two commands can have the same arguments, and differ only in the PATH that they set.
    command = [*arguments, os.environ.get("PATH", "")]
    call = {"at": note["at"], "stamp": stamp, "commands": [command]}
    with spool.lock("calls", wait=True):
        earlier = spool.load("calls", key)
        if earlier and _is_same_event(call, earlier):
            earlier["commands"].append(command)
            spool.save("calls", key, earlier)
            return True
        spool.save("calls", key, call)
        return False


def _is_same_event(call: JsonObject, earlier: JsonObject) -> bool:
    if abs(call["at"] - earlier["at"]) > _SAME_EVENT_SECONDS:
        return False
    if call["stamp"] and call["stamp"] == earlier["stamp"]:
        return True
    # Without a time from the agent, a command that runs again means a new event.
    return call["commands"][0] not in earlier["commands"]
