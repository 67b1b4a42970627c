"""LoCoMo (Maharana et al., 2024) and LongMemEval-S (Wu et al., 2025), with their authors' labels.

Standard library only, since the peers read them in an environment of their own.
"""

import gzip
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

# LoCoMo's category of questions that have no answer.
_UNANSWERABLE_CATEGORY = 5
# A turn's label in LoCoMo, such as D3:12: its session's number and its own.
_TURN_LABEL = re.compile(r"(\d+):(\d+)")


@dataclass(frozen=True)
class Turn:
    id: str
    session: str
    role: str
    text: str
    at: datetime
    speaker: str | None = None

    @property
    def line(self) -> str:
        """The text with its speaker, for a system that has no field for one."""
        return f"{self.speaker}: {self.text}" if self.speaker else self.text


@dataclass(frozen=True)
class Question:
    text: str
    # The ids of the sessions and the turns that answer it.
    sessions: set[str]
    turns: set[str]
    asked_at: datetime | None = None


@dataclass
class Corpus:
    name: str
    turns: list[Turn] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    is_one_upload: bool = False


def read(path: Path) -> Iterator[Corpus]:
    """Read either data set, from a JSON array or JSON Lines, gzipped or not."""
    open_file = gzip.open if path.suffix == ".gz" else open
    with open_file(path, "rt", encoding="utf-8-sig") as file:
        is_array = file.read(1) == "["
        file.seek(0)
        records = json.load(file) if is_array else map(json.loads, file)
        for record in records:
            corpus = _read_locomo(record) if "qa" in record else _read_longmemeval(record)
            if corpus.questions:
                yield corpus


def _read_locomo(record: dict[str, Any]) -> Corpus:
    """Read one conversation, with those of its questions that have an answer."""
    corpus = Corpus(record["sample_id"])
    conversation = record["conversation"]
    for session, turns in conversation.items():
        # The other values are the speakers' names and the sessions' dates.
        if isinstance(turns, list):
            corpus.turns += _locomo_turns(session, turns, conversation[f"{session}_date_time"])

    session_of = {turn.id: turn.session for turn in corpus.turns}
    for question in record["qa"]:
        turn_ids = set(_labels(" ".join(question["evidence"]))) & session_of.keys()
        if turn_ids and question["category"] != _UNANSWERABLE_CATEGORY:
            sessions = {session_of[turn_id] for turn_id in turn_ids}
            corpus.questions.append(Question(question["question"], sessions, turn_ids))
    return corpus


def _locomo_turns(session: str, turns: list[dict[str, Any]], date: str) -> Iterator[Turn]:
    start = datetime.strptime(f"{date} +0000", "%I:%M %p on %d %B, %Y %z")
    for position, turn in enumerate(turns):
        text = turn["text"]
        if caption := turn.get("blip_caption"):
            text += f" [image: {caption}]"
        (label,) = _labels(turn["dia_id"])
        at = start + timedelta(seconds=position)
        yield Turn(label, session, "user", text, at, turn["speaker"])


def _labels(text: str) -> list[str]:
    """List the turns' labels in a text, in one form. A few have a stray colon or a leading zero."""
    return [f"{int(session)}:{int(turn)}" for session, turn in _TURN_LABEL.findall(text)]


def _read_longmemeval(record: dict[str, Any]) -> Corpus:
    """Read one question with its haystack of sessions. A session that is repeated counts once."""
    corpus = Corpus(record["question_id"])
    answering_turns = set()
    seen_sessions = set()
    haystack = zip(
        record["haystack_session_ids"],
        record["haystack_dates"],
        record["haystack_sessions"],
        strict=True,
    )
    for session, date, turns in haystack:
        if session in seen_sessions:
            continue
        seen_sessions.add(session)
        for position, turn in enumerate(turns):
            if not turn["content"].strip():
                continue
            turn_id = f"{session}:{position}"
            at = _moment(date) + timedelta(seconds=position)
            corpus.turns.append(Turn(turn_id, session, turn["role"], turn["content"], at))
            if turn.get("has_answer"):
                answering_turns.add(turn_id)

    # This ending marks a question from which a system should abstain.
    if not corpus.name.endswith("_abs"):
        sessions = set(record["answer_session_ids"])
        asked_at = _moment(record["question_date"])
        corpus.questions.append(Question(record["question"], sessions, answering_turns, asked_at))
    return corpus


def _moment(text: str) -> datetime:
    year, month, day, hour, minute = map(int, re.findall(r"\d+", text))
    return datetime(year, month, day, hour, minute, tzinfo=UTC)
