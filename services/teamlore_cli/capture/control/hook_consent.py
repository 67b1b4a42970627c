"""Decide what a hook may send, and record what a later reading of its transcript has to know."""
# Hooks have no time to import `pathlib`.
# ruff: noqa: PTH111, PTH118

import os
from functools import cache
from typing import NamedTuple

from teamlore_cli.agents.spec import HookEvent
from teamlore_cli.capture.control import choices, hook_times, marks, sites, state, withheld_bytes
from teamlore_cli.capture.control.choices import Mode
from teamlore_cli.capture.control.files import UnusableSetting
from teamlore_cli.capture.control.hook_times import HookTimes
from teamlore_cli.capture.control.marks import Mark, OffRun
from teamlore_cli.capture.control.periods import Period
from teamlore_cli.capture.control.sites import Site
from teamlore_cli.capture.control.state import Source, State
from teamlore_cli.capture.formats import Note, session_id_of
from teamlore_cli.capture.problems import logging_problems

# Some agents date a run's first prompt a little before its first hook.
PROMPT_LEAD_SECONDS = 10
_SOURCES_WITH_EARLIER_TURNS = ("resume", "fork", "compact")


class Consent(NamedTuple):
    state: State
    # False if nothing that the hook was told may be kept or sent, not even as a query.
    may_send: bool


def for_hook(note: Note, source: str | None, *, is_subagent: bool) -> Consent:
    """`source` says why a conversation starts, as in `HookInput`."""
    try:
        return _decide(note, source, is_subagent=is_subagent)
    except UnusableSetting as error:
        return Consent(State(Mode.OFF, Source.PROBLEM, problem=error.message), may_send=False)


def is_unannounced_private(root: str, since: float) -> bool:
    """Say whether an agent in a checkout is answering in private, with no variable that says so.

    That is so when a private conversation is resumed. The MCP relay cannot tell whom it serves.
    """
    for mark in _private_marks_in(root):
        times = hook_times.load(mark["session_id"])
        if times and times["variable"] != Mode.PRIVATE and (times["asked_at"] or 0) > since:
            return True
    return False


def _decide(note: Note, source: str | None, *, is_subagent: bool) -> Consent:
    site = sites.of_hook(note["folder"])
    load_choices = cache(choices.load)
    current = state.at(site, load_choices)
    mark = marks.load(_conversation_of(note))
    if current.mode is Mode.ON and mark and mark["is_private"]:
        current = current._replace(mode=Mode.PRIVATE, source=Source.CONVERSATION)
    elif current.mode is Mode.PRIVATE and mark and mark.get("is_shared"):
        current = current._replace(mode=Mode.ON, source=Source.SHARED)

    before = hook_times.load(_conversation_of(note))
    times = _times_after(note, source, before, current)
    if note["event"] != HookEvent.TOOL:
        # A disk that cannot be written must not cost the agent its briefing.
        with logging_problems("hook"):
            is_limited = current.mode is not Mode.ON and current.source is not Source.PROBLEM
            if mark or is_limited or state.variable() is Mode.PRIVATE:
                start_of_run = _start_of_run(note, source, before)
                _mark(note, site, current, before, start_of_run, times["size"])
            hook_times.save(_conversation_of(note), times)

    if not current.is_capturing:
        return Consent(current, may_send=False)
    if times["is_new_fork"] and current.mode is Mode.ON and _private_marks_in(site.top):
        return Consent(current, may_send=False)
    work = Period(_start_of_work(note, before, is_subagent=is_subagent), note["at"])
    return Consent(current, may_send=not work.overlaps(load_choices().pauses(site)))


def _times_after(
    note: Note, source: str | None, before: HookTimes | None, current: State
) -> HookTimes:
    now = note["at"]
    size = withheld_bytes.size_of(_transcript_of(note))
    asked_at = before["asked_at"] if before else None
    is_new_fork = before["is_new_fork"] if before else source in ("fork", "resume")
    if note["event"] == HookEvent.PROMPT:
        # A prompt that is typed during an answer does not end that answer.
        asked_at = asked_at or now
    elif note["event"] in (HookEvent.REPLY, HookEvent.SESSION_END):
        asked_at = None
        is_new_fork = False
    return HookTimes(
        first_at=before["first_at"] if before else now,
        last_at=now,
        asked_at=asked_at,
        variable=state.variable(),
        is_new_fork=is_new_fork,
        first_size=before["first_size"] if before else size,
        size=size,
        was_capturing=current.is_capturing,
    )


def _start_of_work(note: Note, before: HookTimes | None, *, is_subagent: bool) -> float:
    """Return the earliest time at which what a hook reports may have been asked for."""
    if before is None or note["event"] in (HookEvent.PROMPT, HookEvent.SESSION_START):
        return note["at"]
    # A subagent may still work on an earlier prompt.
    if is_subagent or before["asked_at"] is None:
        return before["first_at"]
    return before["asked_at"]


def _start_of_run(note: Note, source: str | None, before: HookTimes | None) -> float:
    """Return a time between the conversation's previous hook and the turns of this hook's run."""
    earliest = note["at"] - PROMPT_LEAD_SECONDS
    if before:
        return max(earliest, (before["last_at"] + note["at"]) / 2)
    return earliest if source in _SOURCES_WITH_EARLIER_TURNS else 0


def _mark(
    note: Note, site: Site, current: State, before: HookTimes | None, start_of_run: float, size: int
) -> None:
    transcript = _transcript_of(note)
    now = Period(note["at"], note["at"])
    with marks.changing(_conversation_of(note), site.top, transcript, now) as mark:
        if transcript:
            mark["hooked_file"] = transcript
        # The variable counts during a pause too.
        if Mode.PRIVATE in (current.mode, state.variable()) and not mark.get("is_shared"):
            mark["is_private"] = True
        if not current.is_capturing and current.source is not Source.PROBLEM:
            withheld_bytes.extend(mark, note, before, size)
        runs = mark["off_runs"]
        was_off = bool(runs) and runs[-1]["end"] is None
        is_off = state.variable() is Mode.OFF
        if is_off and not was_off:
            runs.append(OffRun(start=start_of_run, end=None))
        elif was_off and not is_off:
            # The hooks' times may have expired, and the mark's have not.
            runs[-1]["end"] = start_of_run or note["at"] - PROMPT_LEAD_SECONDS
            runs[-1]["end_size"] = size


def _transcript_of(note: Note) -> str | None:
    if not note["transcript"]:
        return None
    return os.path.realpath(os.path.join(note["folder"], os.path.expanduser(note["transcript"])))


def _conversation_of(note: Note) -> str:
    """Name a hook's conversation. An agent that gives no id has its transcript stand in."""
    return session_id_of(note) if note["session"] else f"{note['agent']}:{note['transcript']}"


def _private_marks_in(root: str) -> list[Mark]:
    return [mark for mark in marks.load_all() if mark["is_private"] and mark["root"] == root]
