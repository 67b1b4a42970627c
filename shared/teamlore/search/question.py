"""Read a query: its words, and whom and when it is about. The cues are English."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from teamlore.common.tokens import query_terms
from teamlore.search import periods
from teamlore.search.catalog import Catalog
from teamlore.search.periods import Period

# Each has a bit in a 64-bit mask.
MOST_TERMS = 63
# A name says who spoke. As a word it mostly finds greetings, yet `admin` may be just a word.
_NAME_WEIGHT = 0.25
_BEFORE_A_NAME = frozenset("did does has had was is by from with to and what how why".split())
_ASKER = re.compile(r"\b(?:I|[Mm]y|[Mm]e|[Mm]ine)\b")
_ASSISTANT = re.compile(r"\b(?:you|your|agent|assistant|claude|codex)\b", re.I)
_NEXT_PART = re.compile(
    r"[?;？]\s*|,? (?:and|or) (?=(?:also|what|when|where|wh[oy]|which|how)\b)", re.I
)
_MOST_PARTS = 4


@dataclass(frozen=True)
class Question:
    text: str
    # Without the speakers' names, for the embedding model.
    topic: str
    weights: dict[str, float]
    # The terms of each question, if it holds several.
    parts: list[list[str]]
    # Their numbers in the catalog.
    speakers: list[int]
    periods: list[Period]
    asks_when: bool
    is_about_the_asker: bool


def read_question(text: str, catalog: Catalog, now: datetime) -> Question:
    speakers, topic = _named(text, catalog.speakers)
    topical = query_terms(topic)[:MOST_TERMS]
    weights = dict.fromkeys(query_terms(text), _NAME_WEIGHT if topical else 1.0)
    weights = dict.fromkeys(topical, 1.0) | {t: w for t, w in weights.items() if t not in topical}
    parts = [[t for t in query_terms(part) if t in topical] for part in _NEXT_PART.split(topic)]
    parts = [part for part in parts if part][:_MOST_PARTS]
    return Question(
        text,
        topic if topical else text,
        dict([*weights.items()][:MOST_TERMS]),
        parts if len(parts) > 1 else [],
        speakers,
        periods.periods_in(text, now, catalog.years),
        asks_when=bool(periods.ASKS_WHEN.search(text)),
        is_about_the_asker=bool(_ASKER.search(text)) and not _ASSISTANT.search(text),
    )


def _named(text: str, speakers: Sequence[str]) -> tuple[list[int], str]:
    """The speakers that the text names, by any part of their name, and the text without them."""
    if len(speakers) < 2:
        return [], text
    by_word: dict[str, list[int]] = {}
    for number, speaker in enumerate(speakers):
        for word in re.findall(r"[^\W\d_]{2,}", speaker.partition("@")[0].casefold()):
            by_word.setdefault(word, []).append(number)
    named, kept, previous, copied = [], [], "", 0
    for found in re.finditer(r"(?<![\w/.-])([^\W\d_]+)(['’]s)?(?![\w/-]|\.\w)", text):
        word = found[1].casefold()
        if word in by_word and (found[1][0].isupper() or found[2] or previous in _BEFORE_A_NAME):
            named += by_word[word]
            kept.append(text[copied : found.start()])
            copied = found.end()
        previous = word
    return named, " ".join("".join([*kept, text[copied:]]).split())
