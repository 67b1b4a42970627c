"""Describe a paragraph to the ranker, by features that name nothing of any one repo."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from teamlore.common import facts
from teamlore.evidence.models import Event
from teamlore.lessons.paragraphs import Paragraph, Voice

# The value of each feature that a paragraph has, by its name.
Features = dict[str, float]
# The start of the names of the features that are words, or pairs of words.
WORD_PREFIX = "word "

_CODE = re.compile(
    r"""
      `[^`]*`
    | \b\w+(?:[./_]\w+)+        # src/app.py, read_file
    | \b[A-Za-z][a-z]+[A-Z]\w*  # readFile
    | (?<!\w)--?[a-z][\w-]*     # --force
    """,
    re.VERBOSE,
)
_NUMBER = re.compile(r"\b\d[\w.]*")
_WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?|[?!]")

# Each group of words counts as one feature too, since many of the words are rare in training.
_CUES = {
    name: re.compile(rf"\b(?:{words})\b")
    for name, words in {
        "rule": "always|never|must|should|shouldn't|convention|rule|policy|standard|every|any",
        "wish": "prefer|rather|i'd like|i want|we want|please|make sure|ensure|remember|let's",
        "ban": "don't|do not|dont|stop|avoid|no need|no more",
        "limit": "doesn't|does not|can't|cannot|won't|isn't|only|requires?|ignores?|silently",
        "reason": "because|since|so that|otherwise|to avoid|to prevent|which means|that's why",
        "contrast": "instead|unlike|but|however|even if|even though|even when|actually",
        "design": "intentional(?:ly)?|deliberate(?:ly)?|by design|decided|decision|trade-?off",
        "cause": "root cause|the issue|the problem|turns out|gotcha|caveat|limitation|known",
        "tooling": (
            "lint(?:er|ing)?|ci|build|compiler|bundler|formatter|hooks?|git|shell|cache[sd]?"
            "|config|env|environment|import|dependency|library|package|api|runtime|version"
        ),
        "process": "commits?|branch|pr|prs|merge|review|release|publish|deploy|tests?|docs",
        "progress": "let me|now i|i'll|done|passed|pass|added|updated|implemented|fixed|summary",
    }.items()
}


def features_of(paragraph: Paragraph) -> Features:
    return features_of_text(paragraph.text, paragraph.voice, _place_features(paragraph))


def features_of_text(text: str, voice: Voice, place: Iterable[tuple[str, float]] = ()) -> Features:
    """Describe a text by its words, and by the features of its place if that is known."""
    masked = _NUMBER.sub(" NUMBER ", _CODE.sub(" CODE ", text))
    words = _WORD.findall(masked.lower().replace("’", "'"))
    # People and agents mean different things by the same words.
    speaker = "person" if voice == Voice.PERSON else "other"

    features = _word_features(words, speaker)
    for name, value in [(f"voice {voice}", 1), *place, *_wording_features(text, words)]:
        features[name] = value
        features[f"{speaker}: {name}"] = value
    return features


def _word_features(words: list[str], speaker: str) -> Features:
    terms = {*words, *(" ".join(pair) for pair in pairwise(["^", *words]))}
    # A long paragraph must not win by its number of words.
    value = 1 / math.sqrt(len(terms) + 10)
    features = {f"{WORD_PREFIX}{term}": value for term in terms}
    if speaker == "person":
        features |= {f"{WORD_PREFIX}by person: {term}": value for term in terms}
    return features


def _place_features(paragraph: Paragraph) -> Iterator[tuple[str, float]]:
    yield f"siblings {min(int(math.log2(paragraph.siblings)), 5)}", 1
    yield f"after {_kind_of(paragraph.before)}", 1
    yield f"before {_kind_of(paragraph.after)}", 1
    if paragraph.position == 0:
        yield "first", 1
    if paragraph.position == paragraph.siblings - 1:
        yield "last", 1


def _wording_features(text: str, words: list[str]) -> Iterator[tuple[str, float]]:
    yield f"length {int(math.log2(len(text)))}", 1
    yield "code", math.log1p(words.count("code"))
    yield "numbers", math.log1p(words.count("number"))
    yield "sentences", math.log1p(text.count(". "))
    if text.endswith((":", "?")):
        yield f"ends with {text[-1]}", 1

    plain_text = " ".join(words)
    for name, pattern in _CUES.items():
        yield f"cue {name}", math.log1p(len(pattern.findall(plain_text)))


def _kind_of(turn: Event | None) -> str:
    if turn is None:
        return "nothing"
    fact = facts.fact_in(turn.details)
    if isinstance(fact, facts.CommandRun):
        return f"command {fact.outcome}"
    return fact.type if fact else turn.role
