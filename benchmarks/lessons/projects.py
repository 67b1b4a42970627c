"""Read the projects that the filter is trained and measured on.

A project is a folder with its transcripts in `sessions/`. For measuring, its `lessons-dev.json`
lists lessons, each with groups of words that a text must have one of to state it.
"""

import json
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from teamlore.common.redaction import redact
from teamlore.evidence import withdrawals
from teamlore.evidence.models import Event
from teamlore.ids import digest
from teamlore.lessons.paragraphs import Paragraph, paragraphs_in
from teamlore_cli.capture.transcripts.transcript import Transcript
from teamlore_cli.capture.transcripts.turns import Turn

_WINDOW_CHARS = 400
_REFERENCE_CHARS = 12


def conversations(project: Path) -> list[list[Turn]]:
    """Read a project's conversations, oldest first."""
    read = [list(Transcript(path).turns()) for path in sorted(project.glob("sessions/*"))]
    return sorted(filter(None, read), key=lambda turns: turns[0].created_at or "")


def paragraphs_by_conversation(project: Path) -> Iterator[list[Paragraph]]:
    """Yield each conversation's paragraphs. A text that came before is left out."""
    seen = set()
    for turns in conversations(project):
        events = [_as_event(seq, turn) for seq, turn in enumerate(turns, start=1)]
        paragraphs = []
        for paragraph in paragraphs_in(withdrawals.standing(events)):
            if paragraph.text not in seen:
                seen.add(paragraph.text)
                paragraphs.append(paragraph)
        yield paragraphs


def reference_to(paragraph: Paragraph) -> str:
    """Name a paragraph without quoting it."""
    return digest(paragraph.text)[:_REFERENCE_CHARS]


def count_stated(project: Path, texts: Iterable[str]) -> tuple[int, int]:
    """Count the project's lessons that some text states, and all of its lessons."""
    lessons = json.loads((project / "lessons-dev.json").read_text(encoding="utf-8"))["lessons"]
    plain_texts = [_plain(text) for text in texts]
    stated = [any(_states(lesson["match"], text) for text in plain_texts) for lesson in lessons]
    return sum(stated), len(stated)


def states(groups: list[list[str]], text: str) -> bool:
    """Say whether one stretch of a text has a word of each group."""
    return _states(groups, _plain(text))


def _plain(text: str) -> str:
    return " ".join(re.sub(r"[`*]", "", text).lower().split())


def _states(groups: list[list[str]], text: str) -> bool:
    for start in range(max(len(text) - _WINDOW_CHARS, 0) + 1):
        window = text[start : start + _WINDOW_CHARS]
        if all(any(word in window for word in group) for group in groups):
            return True
    return False


def _as_event(seq: int, turn: Turn) -> Event:
    return Event(
        seq=seq,
        role=turn.role,
        content=redact(turn.content),
        details=turn.metadata,
        created_at=datetime.now(UTC),
    )
