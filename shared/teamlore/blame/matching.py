"""Decide which edit wrote each line of a file, if any did.

An edit that added an equal line is only a candidate, since people write the same lines too.
"""

import posixpath
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from teamlore.blame import store
from teamlore.blame.evidence import REACH, Candidate, Evidence, Surroundings, Writings
from teamlore.blame.store import StoredEdit
from teamlore.common.line_digests import NEIGHBOURS, LineRange, Span
from teamlore.db.database import Tx

# The weight of evidence that is needed to claim a line, by the file that the edit changed.
_NEEDED_IN_SAME_FILE = 3
_NEEDED_WITH_SAME_NAME = 20
_NEEDED_ELSEWHERE = 200
# Less is needed elsewhere if all of the edit's lines are here, or if the line is long and rare.
_NEEDED_IF_WHOLE = 20
_DISTINCTIVE_WEIGHT = 35
# Of the edits that added a very common line, only so many are candidates on its account.
_CANDIDATES_OF_COMMON_LINE = 2
_SAMPLED_LINES = 12
_MAX_STATEMENT_LINES = 40


class _Claim(NamedTuple):
    edit: StoredEdit
    evidence: Evidence
    is_of_this_file: bool


class Matcher:
    """Matches some lines of one file with a scope's edits. A position counts the given lines."""

    def __init__(self, tx: Tx, scope_ids: Sequence[int], spans: Sequence[Span]) -> None:
        self._tx = tx
        self._scope_ids = scope_ids
        self._lines = sorted((span for span in spans if span.first == span.last), key=_number)
        # By the position of each line in them.
        self._statements: defaultdict[int, list[Span]] = defaultdict(list)
        for span in spans:
            if span.first < span.last:
                for position in self._positions(span.first, span.last)[:_MAX_STATEMENT_LINES]:
                    self._statements[position].append(span)
        self._digests = {digest for span in spans for digest in span.digests}
        self._writings = Writings()
        self._candidates: dict[int, Candidate] = {}

    def count_lines(self, wanted: LineRange) -> int:
        return len(self._positions(wanted.first, wanted.last))

    def writers(self, wanted: LineRange, paths: Sequence[str]) -> dict[int, StoredEdit]:
        """Map the number of each line that an edit wrote to that edit. `paths` are the file's."""
        return self._writers(self._positions(wanted.first, wanted.last), paths)

    def sample_of_writers(self, path: str) -> list[StoredEdit]:
        """Find the writers of the most telling lines, wherever those are in the file."""
        sizes = [line.size / line.copies for line in self._lines]
        largest_first = sorted(range(len(sizes)), key=lambda position: -sizes[position])
        return list(self._writers(largest_first[:_SAMPLED_LINES], [path]).values())

    def _writers(self, positions: Sequence[int], paths: Sequence[str]) -> dict[int, StoredEdit]:
        self._read_postings(positions)
        candidate_ids = {position: self._candidate_ids(position) for position in positions}
        unread = set().union(*candidate_ids.values()) - self._candidates.keys()
        for edit_id, edit in store.load(self._tx, sorted(unread)).items():
            self._candidates[edit_id] = Candidate(edit, self._digests, self._writings)

        writers = {}
        for position, edit_ids in candidate_ids.items():
            if claims := list(self._claims(position, edit_ids, paths)):
                writers[self._lines[position].first] = max(claims, key=_rank).edit
        return writers

    def _read_postings(self, positions: Sequence[int]) -> None:
        digests = set()
        for position in positions:
            for span in self._around(position, REACH) + self._statements[position]:
                digests.update(span.digests)
        unread = sorted(digests - self._writings.by_digest.keys())
        found = store.edit_ids_by_digest(self._tx, self._scope_ids, unread)
        self._writings.by_digest.update({digest: found.get(digest, []) for digest in unread})

    def _candidate_ids(self, position: int) -> set[int]:
        """Find the edits that added a line. Those of a common one are found by its neighbours."""
        line = self._lines[position]
        spans = self._around(position, NEIGHBOURS) if self._is_common(line) else [line]
        candidate_ids = set()
        for span in spans + self._statements[position]:
            edit_ids = self._writings.of(span)
            if self._is_common(span):
                edit_ids = edit_ids[:_CANDIDATES_OF_COMMON_LINE]
            candidate_ids.update(edit_ids)
        return candidate_ids

    def _claims(self, position: int, edit_ids: set[int], paths: Sequence[str]) -> Iterator[_Claim]:
        line = self._surroundings(self._lines[position])
        statements = [self._surroundings(span) for span in self._statements[position]]
        for edit_id in edit_ids & self._candidates.keys():
            candidate = self._candidates[edit_id]
            found = list(candidate.evidence(line))
            if not found:
                # A formatter may have wrapped the edit's line.
                found = [one for statement in statements for one in candidate.evidence(statement)]
            needed = min(_needed(candidate.edit.path, path) for path in paths)
            for evidence in found:
                if _is_enough(evidence, needed):
                    yield _Claim(candidate.edit, evidence, needed < _NEEDED_ELSEWHERE)

    def _positions(self, first: int, last: int) -> range:
        start = bisect_left(self._lines, first, key=_number)
        return range(start, bisect_right(self._lines, last, key=_number))

    def _around(self, position: int, distance: int) -> list[Span]:
        return self._lines[max(position - distance, 0) : position + distance + 1]

    def _surroundings(self, span: Span) -> Surroundings:
        own = self._positions(span.first, span.last)
        before = self._lines[max(own.start - REACH, 0) : own.start]
        return Surroundings(span, before[::-1], after=self._lines[own.stop : own.stop + REACH])

    def _is_common(self, span: Span) -> bool:
        return len(self._writings.of(span)) >= store.MAX_POSTINGS


def is_same_file(one: str, other: str) -> bool:
    """Compare paths. Another machine's transcript may give one from a subfolder or a worktree."""
    shorter, longer = sorted((one, other), key=len)
    # A bare name says too little: many folders have a README.md.
    return one == other or ("/" in shorter and longer.endswith(f"/{shorter}"))


def _needed(edited_path: str, path: str) -> int:
    if is_same_file(edited_path, path):
        return _NEEDED_IN_SAME_FILE
    if posixpath.basename(edited_path) == posixpath.basename(path):
        return _NEEDED_WITH_SAME_NAME
    return _NEEDED_ELSEWHERE


def _is_enough(evidence: Evidence, needed: int) -> bool:
    if evidence.is_whole and evidence.weight >= _NEEDED_IF_WHOLE:
        return True
    return evidence.weight >= needed or evidence.own_weight >= _DISTINCTIVE_WEIGHT


def _rank(claim: _Claim) -> tuple[bool, bool, int, float, int]:
    """Prefer an edit of this file, that surely added the line, in this very place, and later."""
    turn = claim.edit.turn
    time = turn.created_at.timestamp()
    if claim.edit.written.may_repeat:
        # Of several rewrites of a file that hold a line, the first one brought it.
        return (claim.is_of_this_file, False, 0, -time, -turn.id)
    return (claim.is_of_this_file, True, claim.evidence.near_neighbours, time, turn.id)


def _number(line: Span) -> int:
    return line.first
