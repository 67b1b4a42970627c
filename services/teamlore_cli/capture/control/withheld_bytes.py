"""Where in its transcript a conversation went on while capture was paused or off.

Times usually decide what is withheld. These places hold even if the agent's clock is wrong.
"""
# Hooks have no time to import `pathlib`.
# ruff: noqa: PTH202

import os

from teamlore_cli.agents.spec import HookEvent
from teamlore_cli.capture.control.hook_times import HookTimes
from teamlore_cli.capture.control.marks import Mark
from teamlore_cli.capture.formats import Note


def size_of(transcript: str | None) -> int:
    try:
        return os.path.getsize(transcript) if transcript else 0
    except OSError:
        return 0


def extend(mark: Mark, note: Note, before: HookTimes | None, size: int) -> None:
    """Withhold the prompts that were written since the previous hook. `size` is the file's now."""
    if before is None:
        is_before_its_turns = note["event"] in (HookEvent.SESSION_START, HookEvent.PROMPT)
        start = size if is_before_its_turns else 0
    elif before["was_capturing"] and before["asked_at"] is not None:
        # The prompt that is being answered was typed before the pause.
        start = size
    elif note["event"] == HookEvent.SESSION_START:
        start = size
    else:
        start = before["size"]
    if start >= size:
        return
    spans = mark.setdefault("withheld_bytes", [])
    if spans and spans[-1][1] == start:
        spans[-1][1] = size
    else:
        spans.append([start, size])


def holds(mark: Mark, line_end: int) -> bool:
    return any(start < line_end <= end for start, end in mark.get("withheld_bytes", []))
