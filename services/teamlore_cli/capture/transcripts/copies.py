"""Recognise the turns that a fork has copied from a conversation that was private or off.

Codex names a fork's parent. The other agents give a fork a new id and no link, but its copies are
dated within the original's life, so that can be looked up.
"""

import math
import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from teamlore_cli.capture.control import hook_times, marks, withheld_bytes
from teamlore_cli.capture.control.hook_consent import PROMPT_LEAD_SECONDS
from teamlore_cli.capture.control.marks import Mark
from teamlore_cli.capture.control.periods import Period
from teamlore_cli.capture.transcripts.lines import READ_ERRORS
from teamlore_cli.capture.transcripts.transcript import Transcript
from teamlore_cli.capture.transcripts.turns import Turn

# A turn's text, with its id or with its time. A copy keeps at least one of the two.
_Likeness = tuple[str | None, str]


class Originals:
    """The marked conversations of this machine."""

    def __init__(self, all_marks: Iterable[Mark], transcript: Path) -> None:
        """`transcript` is the file that is being read."""
        self._marks = {mark["session_id"]: mark for mark in all_marks}
        # A hook may have named this file with another session id than the file has, or with none.
        real_path = os.path.realpath(transcript)
        self._of_this_file = [
            mark for mark in self._marks.values() if mark.get("hooked_file") == real_path
        ]
        self._withheld_ids: set[str] = set()
        for mark in self._marks.values():
            self._withheld_ids.update(mark.get("withheld_ids", []))
        self._hook_times = cache(hook_times.load)
        self._turns_in = cache(_turns_in)

    def off_periods(self, session_id: str, parents: list[str]) -> list[Period]:
        """List the runs of a conversation with capture off, and those of its named parents."""
        periods = []
        for own in self._own_marks(session_id):
            periods += marks.off_periods(own)
        for parent in self._marks_of(parents):
            for period in marks.off_periods(parent):
                # The parent's last run has no end, and the fork's own turns come after it.
                periods.append(Period(period.start, min(period.end, parent["last_at"])))
        return periods

    def is_at_withheld_place(self, session_id: str, line_end: int) -> bool:
        return any(withheld_bytes.holds(mark, line_end) for mark in self._own_marks(session_id))

    def corrected(self, period: Period, session_id: str, line_end: int) -> Period:
        """Narrow down when a turn was made, if it has no time or one that cannot be right."""
        times = self._hook_times(session_id)
        if period.start == 0 and times and line_end > times["first_size"]:
            return Period(min(times["first_at"], period.end), period.end)
        for mark in self._own_marks(session_id):
            if period.end >= mark["first_at"] - PROMPT_LEAD_SECONDS:
                continue
            for run in reversed(mark["off_runs"]):
                # It was written after this run, though it is dated before the first hook.
                if run["end"] and line_end > run.get("end_size", line_end):
                    after_run = math.nextafter(run["end"], math.inf)
                    return Period(after_run, after_run)
        return period

    def is_shared(self, session_id: str) -> bool:
        return any(mark.get("is_shared") for mark in self._marks_of([session_id]))

    def was_withheld(self, turn: Turn, period: Period, root: str) -> bool:
        """Say whether a turn is a copy of one that was made with capture paused or off."""
        if turn.id in self._withheld_ids:
            return True
        return any(
            period.overlaps(marks.off_periods(mark)) and self._holds(mark, turn, root)
            for mark in self._active_during(period, turn)
        )

    def is_private(self, turn: Turn, period: Period, root: str, parents: list[str]) -> bool:
        """Say whether a turn is of a private conversation, or of a fork of one."""
        relatives = [*self._of_this_file, *self._marks_of([turn.session_id, *parents])]
        if any(mark["is_private"] for mark in relatives):
            return True
        return any(
            mark["is_private"] and self._holds(mark, turn, root)
            for mark in self._active_during(period, turn)
        )

    def _own_marks(self, session_id: str) -> list[Mark]:
        return [*self._of_this_file, *self._marks_of([session_id])]

    def _marks_of(self, session_ids: list[str]) -> list[Mark]:
        return [self._marks[session_id] for session_id in session_ids if session_id in self._marks]

    def _active_during(self, period: Period, turn: Turn) -> Iterator[Mark]:
        """Yield the same agent's other conversations that a turn could have been copied from."""
        times = self._hook_times(turn.session_id)
        if times and times["first_at"] < period.start:
            # This conversation was already running then, so the turn is its own.
            return
        agent, _, _ = turn.session_id.partition(":")
        for session_id, mark in self._marks.items():
            start = mark["first_at"] - PROMPT_LEAD_SECONDS
            end = mark["last_at"] + PROMPT_LEAD_SECONDS
            is_other = session_id != turn.session_id and session_id.startswith(f"{agent}:")
            if is_other and start <= period.end and period.start <= end:
                yield mark

    def _holds(self, mark: Mark, turn: Turn, root: str) -> bool:
        turns = self._turns_in(mark["transcript"])
        if turns is None:
            # The original is gone, so the time and the place have to do.
            return mark["root"] == root
        return not turns.isdisjoint(_likenesses([turn]))


def _turns_in(transcript: str | None) -> set[_Likeness] | None:
    """Read a conversation's turns, or return None if that is no longer possible."""
    if transcript is None:
        return None
    try:
        return set(_likenesses(Transcript(Path(transcript)).turns()))
    except READ_ERRORS:
        return None


def _likenesses(turns: Iterable[Turn]) -> Iterator[_Likeness]:
    for turn in turns:
        yield turn.id, turn.content
        yield turn.created_at, turn.content
