"""Score each passage by how likely it is to answer the question."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from teamlore.checkpoints.rules.prose import phrase
from teamlore.common import tokens
from teamlore.db.database import Tx
from teamlore.evidence.models import Event, EventRole
from teamlore.lessons import ranker
from teamlore.lessons.paragraphs import Voice
from teamlore.memories.models import Memory, Trust
from teamlore.recall.passages import Passage, passages_of
from teamlore.recall.statements import Statement, author_of
from teamlore.recall.topic import Terms, Topic

# In log odds of holding the answer. docs/benchmarks.md says where they come from.
WEIGHTS = {
    "hit": 1.0,
    "conversation": 0.9,
    "meaning": 1.2,
    "words": 3.2,
    "feedback": 2.0,
    "code": -1.0,
    "position": -0.4,
    "tool": -2.0,
    "asks": -0.8,
    "cause": 0.2,
    "cause asked for": 1.6,
    "change": 0.7,
    "fault": 0.4,
    "insight": 0.7,
    "trust": 1.0,
}
# Reading a passage's wording is slow, so it is done only for the best matches.
_MAX_CANDIDATES = 36
_REQUEST_CHARS = 1_000
# A passage is part of the chunk that the search found if that has this share of its terms.
_SHARE_IN_CHUNK = 0.9
# Below this, a hit with none of the question's words is only there for want of better.
_MIN_SIMILARITY = 0.3

_CUES = {
    "cause": phrase(
        r"\b(?:root cause|the (?:issue|problem|bug|cause|reason|fix)\b|found (?:it|the)|because"
        r"|turns out|caused|that's why|which means|so that|instead of|rather than|otherwise)"
    ),
    "change": phrase(
        r"\b(?:added|removed|replaced|changed|fixed|now|no longer|switched|moved|reverted)\b"
    ),
    "fault": phrase(
        r"\b(?:bug|fail\w*|wrong\w*|incorrect\w*|silently|broken|breaks?|lost|stale)\b"
    ),
}

Features = dict[str, float]


@dataclass(eq=False)
class Candidate:
    """A passage that may be quoted."""

    statement: Statement
    # Its place among the passages of its statement.
    position: int
    passage: Passage
    terms: Terms
    # The value of each feature that `WEIGHTS` names.
    features: Features

    @property
    def score(self) -> float:
        return sum(WEIGHTS[name] * value for name, value in self.features.items())


def best_first(
    tx: Tx, scope_ids: Sequence[int], question: str, statements: Sequence[Statement]
) -> list[Candidate]:
    """List the best passages, or none if even the best match may be chance."""
    hits = sorted((each.hit for each in statements if each.is_found), key=lambda hit: -hit.score)
    if not hits:
        return []
    authors = {author_of(each.row) for each in statements if isinstance(each.row, Event)}
    topic = Topic(tx, scope_ids, question, hits, authors)
    conversations = _weigh_conversations(topic, statements)
    candidates: list[Candidate] = []
    for statement in statements:
        # A reply that was not found itself ranks like the last of those that were.
        lag = topic.lag_of(statement.hit if statement.is_found else hits[-1])
        shared = {"hit": lag, "conversation": conversations[statement.conversation]}
        candidates += _candidates_of(topic, statement, shared)
    best_share = max((candidate.features["words"] for candidate in candidates), default=0)
    if not candidates or not topic.is_more_than_chance(best_share):
        return []

    candidates.sort(key=lambda candidate: -candidate.score)
    del candidates[_MAX_CANDIDATES:]
    for candidate in candidates:
        candidate.features |= _wording_features(topic, candidate)
    return sorted(candidates, key=lambda candidate: -candidate.score)


def unscored(statement: Statement) -> Iterator[Candidate]:
    """Cut a statement into candidates that have no features yet."""
    chunk = statement.hit.snippet if statement.is_found else ""
    for position, passage in enumerate(passages_of(statement.text, chunk)):
        if terms := tokens.term_set(passage.text):
            yield Candidate(statement, position, passage, terms, features={})


def _weigh_conversations(topic: Topic, statements: Sequence[Statement]) -> dict[object, float]:
    """Add up the hits of each conversation, on a scale where the best has 1."""
    totals: defaultdict[object, float] = defaultdict(float)
    for statement in statements:
        weight = topic.weight_of(statement.hit) if statement.is_found else 0
        totals[statement.conversation] += weight
    highest = max(totals.values())
    return {conversation: total / highest for conversation, total in totals.items()}


def _candidates_of(topic: Topic, statement: Statement, shared: Features) -> Iterator[Candidate]:
    hit = statement.hit
    request_terms: Terms = frozenset()
    for turn in filter(None, (statement.request, statement.failure)):
        request_terms |= tokens.term_set(turn.content[:_REQUEST_CHARS])
    is_similar = (hit.similarity or 0) >= _MIN_SIMILARITY
    if not (hit.keyword_score or is_similar or topic.share_asked(request_terms)):
        return

    chunk_terms = tokens.term_set(hit.snippet if statement.is_found else "")
    meaning = hit.similarity / topic.best_similarity if hit.similarity else 0
    for candidate in unscored(statement):
        terms = candidate.terms
        is_in_chunk = len(terms & chunk_terms) >= _SHARE_IN_CHUNK * len(terms)
        candidate.features = shared | {
            "meaning": meaning if is_in_chunk else 0,
            "words": topic.share_asked(terms | request_terms),
            "feedback": topic.share_of_feedback(terms),
            "code": candidate.passage.code_share,
            "position": math.log1p(candidate.position),
            "tool": statement.role == EventRole.TOOL,
            "asks": "?" in candidate.passage.text,
            "trust": isinstance(statement.row, Memory) and statement.row.trust != Trust.DERIVED,
        }
        yield candidate


def _wording_features(topic: Topic, candidate: Candidate) -> Features:
    text = candidate.passage.text
    features = {name: math.log1p(len(cue.findall(text))) for name, cue in _CUES.items()}
    features["cause asked for"] = features["cause"] if topic.asks_why else 0
    voice = Voice.PERSON if candidate.statement.role == EventRole.USER else Voice.AGENT
    features["insight"] = ranker.log_odds_by_words(text, voice)
    return features
