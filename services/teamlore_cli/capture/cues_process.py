"""The detached process that refreshes a clone's cues in the middle of a conversation."""

import contextlib
import sys

from teamlore.errors import Unavailable
from teamlore_cli.capture import asking, collisions, cues
from teamlore_cli.capture.problems import logging_problems


def refresh(root: str) -> None:
    known = cues.cached(root)
    if known is None:
        return
    connection = asking.connection()
    with contextlib.suppress(Unavailable):
        cues.refresh(connection, known["repo"], root)
        if cues.root_of(root):
            collisions.refresh_cues(connection, known["repo"], root)


if __name__ == "__main__":
    with logging_problems("hook"):
        refresh(sys.argv[1])
