"""Find the agent's own words about an edit: what it said before it, and in its closing reply."""

import posixpath
from collections.abc import Iterable, Sequence
from itertools import takewhile

from teamlore.checkpoints.rules import cutting, replies
from teamlore.checkpoints.rules.prose import phrase
from teamlore.checkpoints.rules.reply_patterns import FILLER
from teamlore.common import facts
from teamlore.common.text import one_line
from teamlore.db.database import Tx
from teamlore.evidence import sessions
from teamlore.evidence.models import Event, EventRole

_EXPLANATION_CHARS = 500
_TURNS_BEFORE = 30
_TURNS_AFTER = 120
# A shorter remark, such as "Now the tests.", gives no reason.
_MIN_TELLING_CHARS = 100
_MAX_PIECES = 2
# Example: "Let me check the existing tests first."
_LOOKS_AROUND = phrase(
    r"(?:(?:now|first),? )?let me (?:\w+ )?(?:check|read|look|see|find|search)\b"
)


def of_edit(tx: Tx, edit: Event) -> str:
    """Quote the agent, from the turns between the prompts on each side of an edit."""
    name = _file_name(edit) or ""
    turns = sessions.window(
        tx, edit.session_id, edit.seq - _TURNS_BEFORE - 1, edit.seq + _TURNS_AFTER
    )
    earlier = _up_to_a_prompt(turn for turn in reversed(turns) if turn.seq < edit.seq)
    later = _up_to_a_prompt(turn for turn in turns if turn.seq > edit.seq)

    parts = _lead_up(earlier, name)
    closing_replies = _replies(later)[-1:]
    for reply in closing_replies:
        report = _pieces(reply, is_report=True)
        if about_file := [piece for piece in report if name in piece]:
            parts += about_file[:1]
        elif _length(parts) < _MIN_TELLING_CHARS:
            parts += report[:_MAX_PIECES]
    if not parts:
        # One remark often announces the edits of several files.
        parts = [piece for reply in _replies(earlier)[:1] for piece in _pieces(reply)]
    return one_line(" ".join(dict.fromkeys(parts)), _EXPLANATION_CHARS)


def _lead_up(earlier: Sequence[Event], name: str) -> list[str]:
    """Quote the last remarks before an edit, but none that led up to another file's edit."""
    parts: list[str] = []
    is_past_other_file = False
    for turn in earlier:
        if _file_name(turn) not in (None, name):
            is_past_other_file = True
        if not _replies([turn]):
            continue
        pieces = _pieces(turn)
        if is_past_other_file:
            return [piece for piece in pieces if name in piece][-1:] + parts
        parts = pieces[-_MAX_PIECES:] + parts
        follows_own_remark = len(parts) > 1
        if follows_own_remark or _length(parts) >= _MIN_TELLING_CHARS:
            break
    return parts


def _up_to_a_prompt(turns: Iterable[Event]) -> list[Event]:
    return list(takewhile(lambda turn: turn.role != EventRole.USER, turns))


def _replies(turns: Iterable[Event]) -> list[Event]:
    return [
        turn
        for turn in turns
        if turn.role == EventRole.ASSISTANT and not (turn.details or {}).get("proposal")
    ]


def _pieces(reply: Event, *, is_report: bool = False) -> list[str]:
    """Cut a reply. A report loses its pleasantries, questions and announcements."""
    tidy = replies.as_quoted if is_report else _without_filler
    return [piece.lead + piece.text for piece in cutting.pieces_of(reply.content, tidy)]


def _without_filler(sentence: str) -> str:
    return "" if FILLER.match(sentence) or _LOOKS_AROUND.match(sentence) else sentence


def _file_name(turn: Event) -> str | None:
    fact = facts.fact_in(turn.details)
    return posixpath.basename(fact.path) if isinstance(fact, facts.FileChanged) else None


def _length(parts: Iterable[str]) -> int:
    return sum(map(len, parts))
