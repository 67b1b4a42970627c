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
        """For a system that has no field for the speaker."""
        return f"{self.speaker}: {self.text}" if self.speaker else self.text


@dataclass(frozen=True)
class Question:
    text: str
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
    """A JSON array or JSON Lines, gzipped or not, of either data set."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
        is_array = file.read(1) == "["
        file.seek(0)
        for record in json.load(file) if is_array else map(json.loads, file):
            corpus = _conversation(record) if "qa" in record else _haystack(record)
            if corpus.questions:
                yield corpus


def _conversation(record: dict[str, Any]) -> Corpus:
    """Without category 5, whose questions have no answer."""
    corpus, given = Corpus(record["sample_id"]), record["conversation"]
    for name, turns in given.items():
        if not isinstance(turns, list):
            continue
        start = datetime.strptime(given[f"{name}_date_time"] + " +0000", "%I:%M %p on %d %B, %Y %z")
        for place, turn in enumerate(turns):
            picture = f" [image: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            (label,), at = _labels(turn["dia_id"]), start + timedelta(seconds=place)
            corpus.turns.append(
                Turn(label, name, "user", turn["text"] + picture, at, turn["speaker"])
            )
    session_of = {turn.id: turn.session for turn in corpus.turns}
    for asked in record["qa"]:
        wanted = set(_labels(" ".join(asked["evidence"]))) & session_of.keys()
        if wanted and asked["category"] != 5:
            sessions = {session_of[label] for label in wanted}
            corpus.questions.append(Question(asked["question"], sessions, wanted))
    return corpus


def _labels(text: str) -> list[str]:
    """A few have a stray colon or a leading zero."""
    return [f"{int(session)}:{int(turn)}" for session, turn in re.findall(r"(\d+):(\d+)", text)]


def _haystack(record: dict[str, Any]) -> Corpus:
    corpus, wanted, seen = Corpus(record["question_id"]), set(), set()
    parts = (record[f"haystack_{part}"] for part in ("session_ids", "dates", "sessions"))
    for session, date, turns in zip(*parts, strict=True):
        for place, turn in enumerate([] if session in seen else turns):
            if turn["content"].strip():
                at = _moment(date) + timedelta(seconds=place)
                corpus.turns.append(
                    Turn(f"{session}:{place}", session, turn["role"], turn["content"], at)
                )
                wanted |= {corpus.turns[-1].id} if turn.get("has_answer") else set()
        seen.add(session)
    if not corpus.name.endswith("_abs"):
        sessions, asked_at = set(record["answer_session_ids"]), _moment(record["question_date"])
        corpus.questions.append(Question(record["question"], sessions, wanted, asked_at))
    return corpus


def _moment(text: str) -> datetime:
    year, month, day, hour, minute = map(int, re.findall(r"\d+", text))
    return datetime(year, month, day, hour, minute, tzinfo=UTC)
