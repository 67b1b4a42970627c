"""Ask for a briefing in a checkout, and correct it by what git says."""

import contextlib
from collections.abc import Callable, Sequence

from teamlore.common.json_types import JsonObject
from teamlore.common.text import shorten
from teamlore.errors import Conflict, InvalidRequest
from teamlore.local import briefing_edits, checkout, freshness
from teamlore.local.branches import later_work, states, summary
from teamlore.local.branches.history import History
from teamlore.local.branches.records import Record
from teamlore.local.branches.states import State
from teamlore.local.checkout import Branches
from teamlore.local.freshness import FileStates, Mark
from teamlore.local.packages import package_of

_MAX_OTHER_BRANCHES = 4
# Only a client needs these, and an agent would pay tokens for them.
_CLIENT_KEYS = ("marks", "printedIds", "work")
_REASONS = {State.MERGED: "its branch is merged", State.DELETED: "its branch was deleted"}


def fetch(ask: Callable[[JsonObject], JsonObject], root: str | None, folder: str) -> JsonObject:
    """Return the checked briefing. `ask` calls `get_briefing`, with these arguments added."""
    if root is None:
        return ask({})
    branches = checkout.branches(root)
    where = {"defaultBranch": branches.default, "package": package_of(folder, root)}
    try:
        briefing = ask({"withMarks": True, "checkout": where})
    except InvalidRequest:
        # An older gateway refuses the argument.
        briefing = ask({"withMarks": True})
    return check(briefing, root, branches)


def check(briefing: JsonObject, root: str, branches: Branches | None = None) -> JsonObject:
    """Drop the lines that git shows to be outdated, and say how the cited files compare."""
    marks: list[Mark] = briefing.get("marks") or []
    work: list[Record] = briefing.get("work") or []
    all_files = freshness.file_states(root, [mark["cites"] for mark in marks])
    files_by_offset = {mark["at"]: files for mark, files in zip(marks, all_files, strict=True)}

    labels: dict[int, str] = {}
    dropped: dict[str, str] = {}
    if work:
        history = History(root, branches or checkout.branches(root), work)
        # If git fails, the lines stay as the gateway wrote them.
        with contextlib.suppress(Conflict):
            state_of = states.of(history, work)
            dropped = _outdated_lines(history, work, state_of)
            labels = _lead_summary(history, work, state_of, marks, files_by_offset)
    for mark in marks:
        if mark["at"] not in labels:
            labels[mark["at"]] = _label(root, mark, files_by_offset[mark["at"]])

    result = {key: value for key, value in briefing.items() if key not in _CLIENT_KEYS}
    return briefing_edits.edited(result, labels, dropped)


def _outdated_lines(
    history: History, work: Sequence[Record], state_of: dict[str, State]
) -> dict[str, str]:
    """Return the lines to drop, each with the reason."""
    dropped: dict[str, str] = {}
    other_branches = 0
    for record in work:
        state = state_of[record["branch"]]
        if state in _REASONS:
            lines = record["openLines"] + record["uncommittedLines"]
            dropped |= dict.fromkeys(lines, _REASONS[state])
            continue
        if _is_committed(history, record):
            dropped |= dict.fromkeys(record["uncommittedLines"], "it has been committed since")
        if not record["leads"] and record["openLines"]:
            other_branches += 1
            if other_branches > _MAX_OTHER_BRANCHES:
                dropped |= dict.fromkeys(record["openLines"], "enough branches are listed")
    return dropped


def _is_committed(history: History, record: Record) -> bool:
    if not record["uncommittedLines"] or not record["uncommittedFiles"]:
        return False
    return not later_work.uncommitted_files(history, record, history.tips(record))


def _lead_summary(
    history: History,
    work: Sequence[Record],
    state_of: dict[str, State],
    marks: Sequence[Mark],
    files_by_offset: dict[int, FileStates],
) -> dict[int, str]:
    """Return the summary of the leading branch by its offset, if there is room for one."""
    lead = next((record for record in work if record["leads"]), None)
    mark = next((mark for mark in marks if mark["summary"]), None)
    if lead is None or mark is None:
        return {}
    files = files_by_offset[mark["at"]]
    return {mark["at"]: summary.write(history, lead, state_of[lead["branch"]], files, mark["room"])}


def _label(root: str, mark: Mark, files: FileStates) -> str:
    if not mark["summary"]:
        return f" [file {freshness.worst_state(files)}]" if files else ""
    # The handoff has no branch, or comes from an older gateway.
    parts = freshness.describe_files(files)
    if movement := freshness.commits_since(root, mark["cites"]["commit"]):
        parts.insert(0, movement)
    return shorten(freshness.summary_line(parts), mark["room"])
