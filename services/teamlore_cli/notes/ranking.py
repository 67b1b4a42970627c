"""Rank the notes' sections against a query: by BM25, with a boost for the current work."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from teamlore.common import bm25, sections, tokens
from teamlore.common.overlap import overlap
from teamlore.common.sections import Passage
from teamlore.local import uncommitted
from teamlore_cli.notes.paths import Category, category_of

_MAX_MATCHES = 50
# A match whose terms overlap more than this with a better match is dropped as a duplicate.
_MAX_OVERLAP = 0.85

_IN_SCOPE_WEIGHT = 2.0
_NAMES_A_CHANGED_FILE_WEIGHT = 1.4
_NAMES_THE_BRANCH_WEIGHT = 1.3
_LOW_CONFIDENCE_WEIGHT = 0.8
_ARCHIVED_WEIGHT = 0.4

# These branch names say nothing about the work, so they earn no boost.
_COMMON_BRANCHES = ("main", "master", "trunk", "develop", "dev")
_LOW_CONFIDENCES = ("inferred", "stale", "unknown")


class Focus(NamedTuple):
    """What the agent is working on."""

    # A file whose path holds one of these is favoured.
    path_parts: list[str]
    branch: str | None
    changed_files: list[str]


class Match(NamedTuple):
    path: str
    passage: Passage
    terms: frozenset[str]
    score: float


class _Candidate(NamedTuple):
    path: str
    passage: Passage
    term_counts: Counter[str]


def changed_files(root: Path) -> list[str]:
    """Return the names, without their directories, of the files that differ from HEAD."""
    return [PurePosixPath(path).name for path in uncommitted.paths(str(root))]


def best_matches(texts: Mapping[str, str], query: str, focus: Focus) -> list[Match]:
    """Return the sections of these files that match the query, best first, without repeats."""
    candidates = _candidates(texts)
    matches = []
    for candidate, relevance in zip(candidates, _bm25_scores(candidates, query), strict=True):
        if not relevance:
            continue
        score = relevance * _weight(candidate, focus)
        terms = frozenset(candidate.term_counts)
        matches.append(Match(candidate.path, candidate.passage, terms, score))
    matches.sort(key=lambda match: match.score, reverse=True)
    return _without_duplicates(matches[:_MAX_MATCHES])


def _candidates(texts: Mapping[str, str]) -> list[_Candidate]:
    candidates = []
    for path, text in texts.items():
        for passage in sections.passages(text):
            terms = tokens.terms(f"{passage.heading} {passage.body}")
            candidates.append(_Candidate(path, passage, Counter(terms)))
    return candidates


def _bm25_scores(candidates: list[_Candidate], query: str) -> list[float]:
    documents = [candidate.term_counts for candidate in candidates]
    total_length = sum(document.total() for document in documents)
    if total_length == 0:
        return [0.0] * len(documents)
    mean_length = total_length / len(documents)

    idf_by_term = {}
    for term in tokens.query_terms(query):
        with_term = [document for document in documents if term in document]
        idf_by_term[term] = bm25.idf(len(documents), len(with_term))

    scores = []
    for document in documents:
        relative_length = document.total() / mean_length
        term_scores = [
            idf * bm25.term_frequency_factor(document[term], relative_length)
            for term, idf in idf_by_term.items()
        ]
        scores.append(math.fsum(term_scores))
    return scores


def _weight(candidate: _Candidate, focus: Focus) -> float:
    category = category_of(candidate.path)
    text = candidate.passage.text
    names_a_changed_file = any(name in text for name in focus.changed_files)

    weight = 1.0
    if any(part in candidate.path for part in focus.path_parts):
        weight *= _IN_SCOPE_WEIGHT
    if names_a_changed_file and category in (Category.DECISIONS, Category.PITFALLS):
        weight *= _NAMES_A_CHANGED_FILE_WEIGHT
    if _names_the_branch(text, focus.branch):
        weight *= _NAMES_THE_BRANCH_WEIGHT
    if sections.field(text, "Confidence") in _LOW_CONFIDENCES:
        weight *= _LOW_CONFIDENCE_WEIGHT
    if category is Category.ARCHIVE:
        weight *= _ARCHIVED_WEIGHT
    return weight


def _names_the_branch(text: str, branch: str | None) -> bool:
    if not branch or branch in _COMMON_BRANCHES:
        return False
    return re.search(re.escape(branch), text, re.IGNORECASE) is not None


def _without_duplicates(matches: list[Match]) -> list[Match]:
    kept: list[Match] = []
    for match in matches:
        if all(overlap(match.terms, better.terms) <= _MAX_OVERLAP for better in kept):
            kept.append(match)
    return kept
