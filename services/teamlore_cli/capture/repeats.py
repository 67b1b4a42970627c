"""Act once on an event for which several hook files fire, such as a repo's and the plugin's."""

import os

from teamlore_cli.capture.formats import Note
from teamlore_cli.capture.spool import Spool

# Longer than an agent waits for a hook, since some agents run their hooks one after another.
_SAME_EVENT_SECONDS = 20


def is_repeat(spool: Spool, note: Note, arguments: list[str]) -> bool:
    """Record this call, and say whether another command has just been called for its event.

    An agent runs each command once for an event, so the same command again means a new event.
    """
    if not note["session"]:
        return False
    key = f"{note['session']} {note['event']}"
    # Two commands can have the same arguments, and differ only in the PATH that they set.
    command = [*arguments, os.environ.get("PATH", "")]
    with spool.lock("calls", wait=True):
        earlier = spool.load("calls", key)
        if (
            earlier
            and abs(note["at"] - earlier["at"]) < _SAME_EVENT_SECONDS
            and command not in earlier["commands"]
        ):
            commands = [*earlier["commands"], command]
            spool.save("calls", key, {"at": earlier["at"], "commands": commands})
            return True
        spool.save("calls", key, {"at": note["at"], "commands": [command]})
        return False
