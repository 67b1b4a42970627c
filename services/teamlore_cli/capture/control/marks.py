"""The conversations that are private, or have turns that must not be sent. Marks never expire."""
# Hooks have no time to import `pathlib`.
# ruff: noqa: PTH112, PTH118, PTH208

import contextlib
import os
import time
from collections.abc import Iterator
from typing import NotRequired, TypedDict, cast

from teamlore.common.home import file_name_for, write_private_json
from teamlore.common.json_types import JsonObject
from teamlore_cli.capture.control import files, periods
from teamlore_cli.capture.control.periods import Period
from teamlore_cli.capture.control.state import scope_arguments

_FOLDER = "marks"


class OffRun(TypedDict):
    start: float
    # None until the conversation is resumed with capture on.
    end: float | None
    # The size of its transcript then.
    end_size: NotRequired[int]


class Mark(TypedDict):
    """Later releases must read these, so make new keys optional."""

    # As the gateway knows it.
    session_id: str
    is_private: bool
    off_runs: list[OffRun]
    # The real path of the transcript that its hooks named.
    hooked_file: NotRequired[str]
    # The prompts that were typed in a pause and left the agent's queue after it.
    withheld_ids: NotRequired[list[str]]
    # Pairs of a start and an end. See `withheld_bytes`.
    withheld_bytes: NotRequired[list[list[int]]]
    # Once it is shared, the gateway gives the team its later turns, whatever a request says.
    is_shared: NotRequired[bool]
    # The rest tells whether a fork has copied turns of this conversation.
    transcript: str | None
    # The root of its checkout, or else its folder.
    root: str
    first_at: float
    last_at: float


def load(session_id: str) -> Mark | None:
    return cast(Mark | None, files.read(_path_of(session_id)))


def load_all() -> list[Mark]:
    folder = files.path_of(_FOLDER)
    names = os.listdir(folder) if os.path.isdir(folder) else []
    found = [files.read(os.path.join(folder, name)) for name in names if name.endswith(".json")]
    return [cast(Mark, mark) for mark in found if mark]


def session_arguments(repo: str, session_id: str) -> JsonObject:
    """Return the arguments that name a conversation, in the private scope if it is marked so."""
    mark = load(session_id)
    scope = scope_arguments(is_private=mark is not None and mark["is_private"])
    return {"scopeKey": repo, "sessionId": session_id, **scope}


def note_shared(session_id: str) -> None:
    now = time.time()
    with changing(session_id, root="", transcript=None, active=Period(now, now)) as mark:
        mark["is_private"] = False
        mark["is_shared"] = True


def off_periods(mark: Mark) -> list[Period]:
    return [periods.since(run["start"], run["end"]) for run in mark["off_runs"]]


@contextlib.contextmanager
def changing(session_id: str, root: str, transcript: str | None, active: Period) -> Iterator[Mark]:
    """Yield a conversation's mark, which may be new, and save it. `active` is when it was seen."""
    with files.locked():
        mark = load(session_id) or Mark(
            session_id=session_id,
            is_private=False,
            off_runs=[],
            transcript=transcript,
            root=root,
            first_at=active.start,
            last_at=active.end,
        )
        mark["transcript"] = transcript or mark["transcript"]
        mark["first_at"] = min(mark["first_at"], active.start)
        mark["last_at"] = max(mark["last_at"], active.end)
        yield mark
        write_private_json(_path_of(session_id), mark)


def _path_of(session_id: str) -> str:
    return files.path_of(_FOLDER, f"{file_name_for(session_id)}.json")
