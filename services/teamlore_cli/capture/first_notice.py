"""The line that tells a person of capture, in their first conversation in a repo."""

from teamlore_cli.capture.control import notices, sites
from teamlore_cli.capture.control.state import State
from teamlore_cli.capture.spool import Spool


def take(folder: str, state: State) -> str | None:
    """Return the line if it is due, and note it as shown.

    It is due once for each repo and gateway, and again whenever the last line shown is no longer
    true. A problem is named every time.
    """
    spool = Spool()
    repo = sites.of_hook(folder).repo
    line = notices.one_line(state)
    shown = spool.load("notices", repo)
    if shown and shown["mode"] == state.mode and not state.problem:
        return None
    spool.save("notices", repo, {"mode": state.mode})
    return line
