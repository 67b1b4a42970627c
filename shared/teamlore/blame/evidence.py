"""Weigh the evidence that an edit wrote a line, given that it added an equal one.

The unit is one letter of a line that only this edit added, and that the file holds once.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from teamlore.blame.store import StoredEdit
from teamlore.common.line_digests import NEIGHBOURS, Span

# How many lines on each side can speak for a line.
REACH = 16
# A line of less weight says little by itself, as `return nil` does.
_TELLING_WEIGHT = 12
# An edit may add thousands of equal lines.
_MAX_PLACES = 200


class Surroundings(NamedTuple):
    """A span of the file, and the lines on each side of it, nearest first."""

    span: Span
    before: Sequence[Span]
    after: Sequence[Span]


class Evidence(NamedTuple):
    # The weight of the line, and of the neighbours that the edit had in the same places.
    weight: float
    own_weight: float
    # How many of the nearest neighbours agree.
    near_neighbours: int
    # True if the file has all of the lines that the edit added there, between the same two lines.
    is_whole: bool


class _Place(NamedTuple):
    """Where an edit added a digest, among a hunk's digests."""

    digests: Sequence[int]
    position: int
    added: range


class Writings:
    """The ids of the edits that added each digest, the last stored first."""

    def __init__(self) -> None:
        self.by_digest: dict[int, list[int]] = {}

    def of(self, span: Span) -> list[int]:
        return [edit_id for digest in span.digests for edit_id in self.by_digest.get(digest, [])]


class Candidate:
    """An edit that added some of a file's lines."""

    def __init__(self, edit: StoredEdit, wanted: set[int], writings: Writings) -> None:
        self.edit = edit
        self._writings = writings
        self._places: defaultdict[int, list[_Place]] = defaultdict(list)
        for hunk in edit.written.hunks:
            digests = hunk.before + hunk.added + hunk.after
            added = range(len(hunk.before), len(hunk.before) + len(hunk.added))
            for position in added:
                if digests[position] in wanted:
                    self._places[digests[position]].append(_Place(digests, position, added))
            for digest in wanted.intersection(hunk.statements):
                self._places[digest].append(_Place([digest], position=0, added=range(1)))

    def evidence(self, surroundings: Surroundings) -> Iterator[Evidence]:
        """Weigh each place at which the edit added the span."""
        span, before, after = surroundings
        places = self._places_of(span)[:_MAX_PLACES]
        own_weight = self._weight(span) if places else 0
        may_skip = own_weight >= _TELLING_WEIGHT
        for digests, position, added in places:
            added_before = digests[max(position - REACH, 0) : position][::-1]
            added_after = digests[position + 1 : position + 1 + REACH]
            same_before = _agreeing(before, added_before, may_skip=may_skip)
            same_after = _agreeing(after, added_after, may_skip=may_skip)
            first = position - len(same_before)
            last = position + len(same_after)
            yield Evidence(
                weight=own_weight + sum(map(self._weight, same_before + same_after)),
                own_weight=own_weight,
                near_neighbours=len(same_before[:NEIGHBOURS] + same_after[:NEIGHBOURS]),
                is_whole=first <= max(added.start - 1, 0)
                and last >= min(added.stop, len(digests) - 1),
            )

    def _places_of(self, span: Span) -> list[_Place]:
        return [place for digest in span.digests for place in self._places.get(digest, [])]

    def _weight(self, span: Span) -> float:
        # If the file has more copies than the edit added, this may be one of the others.
        if span.copies > max(len(self._places_of(span)), 1):
            return 0
        return span.size / (span.copies * math.sqrt(max(len(self._writings.of(span)), 1)))


def _agreeing(lines: Sequence[Span], digests: Sequence[int], *, may_skip: bool) -> list[Span]:
    """List the neighbours on one side that the edit had too, up to the first that differs.

    With `may_skip`, the nearest ones may have been joined by others since.
    """
    run = []
    for line, digest in zip(lines, digests, strict=False):
        if digest not in line.digests:
            break
        run.append(line)
    if may_skip:
        run += [line for line in lines[len(run) : NEIGHBOURS] if _is_in(line, digests[:NEIGHBOURS])]
    return run


def _is_in(line: Span, digests: Collection[int]) -> bool:
    return any(digest in digests for digest in line.digests)
