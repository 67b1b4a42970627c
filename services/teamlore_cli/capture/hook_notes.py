"""Leave a hook's note in the spool, in two steps, so that a slow or killed hook loses nothing.

The hook writes at once which conversation it is about. A detached process then adds what is slow
to get: the commit, the branch and the redacted text. The uploader can do without those.
"""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from teamlore.common.text import excerpt
from teamlore_cli.agents.spec import HookEvent
from teamlore_cli.capture.control.exclusions import Exclusions
from teamlore_cli.capture.formats import Note
from teamlore_cli.capture.problems import logging_problems
from teamlore_cli.capture.spool_files import SpoolFiles

if TYPE_CHECKING:
    from teamlore_cli.capture.spool import Spool

_MAX_TEXT_CHARS = 100_000
# Why a conversation that has begun before may start again.
SOURCES_THAT_CONTINUE = ("compact", "resume")


def leave(note: Note, said: str, exclusions: Exclusions) -> None:
    """Queue a note. `said` is the prompt or the reply, and is not redacted yet."""
    files = SpoolFiles()
    # The detached process inherits the lock, and holds it until it exits.
    with files.lock("notes", wait=True, shared=True):
        path = files.add_note(note)
        _run_detached(lambda: _complete(path, note, said, exclusions))


@contextlib.contextmanager
def completing(spool: "Spool", note: Note) -> Iterator[None]:
    """Queue a note that the hook completes itself in the block, and then wake the uploader.

    A hook that asks git anyway needs no second process, which would only slow its answer.
    """
    try:
        with spool.lock("notes", wait=True, shared=True):
            path = spool.add_note(note)
            yield
            spool.replace_note(path, note)
    finally:
        spool.wake_uploader()


def _complete(path: str, note: Note, said: str, exclusions: Exclusions) -> None:
    # Imported here, where the agent no longer waits.
    from teamlore.common.redaction import redact_edges
    from teamlore.local import checkout
    from teamlore_cli.capture.spool import Spool

    spool = Spool()
    note["commit"] = checkout.head_commit(note["folder"])
    note["branch"] = exclusions.clean_branch(checkout.current_branch(note["folder"]))
    redacted = redact_edges(exclusions.clean(said), _MAX_TEXT_CHARS)
    note["said"] = excerpt(redacted, _MAX_TEXT_CHARS).strip()
    spool.replace_note(path, note)
    # A prompt is uploaded together with its reply.
    if note["event"] != HookEvent.PROMPT:
        spool.wake_uploader()


def _run_detached(work: Callable[[], None]) -> None:
    """Run `work` in a process that the agent neither waits for nor kills with the hook."""
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        with logging_problems("hook"):
            os.setsid()
            # The agent reads the hook's pipes until every process has closed them.
            nowhere = os.open(os.devnull, os.O_RDWR)
            for standard_stream in (0, 1, 2):
                os.dup2(nowhere, standard_stream)
            # The child exits after this second fork, which tells the hook that it may exit too.
            if os.fork() == 0:
                work()
    finally:
        os._exit(0)
