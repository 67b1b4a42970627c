"""Score typed events by how much they bear on the work that an agent resumes."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from teamlore.common.tokens import query_terms
from teamlore.continuity.log import DECISION_KINDS, Logged

# The newest event has this many, and each older one has a point less.
_NEWEST_POINTS = 28
_QUERY_POINTS = _NEWEST_POINTS
_POINTS_PER_WORD = 5
_TASK_POINTS = 9
_STATUS_POINTS = {"failure": 22, "warning": 14, "success": 7}
_KIND_POINTS = {
    **dict.fromkeys(("risk", "incident", "failure"), 12),
    **dict.fromkeys(DECISION_KINDS, 8),
    **dict.fromkeys(("test", "verify", "benchmark"), 7),
}
_SUMMARY_CHARS_COMPARED = 2_000


class ScoredEvent(NamedTuple):
    event: Logged
    # By what earned them, such as "recent".
    points: dict[str, int]

    @property
    def total(self) -> int:
        return sum(self.points.values())

    @property
    def why(self) -> str:
        """The points as the trace shows them: `recent +28, status +22`."""
        return ", ".join(f"{name} +{points}" for name, points in self.points.items() if points)


def score_events(
    recent: Sequence[Logged], matching: Sequence[Logged], topic: str, task_names: Collection[str]
) -> list[ScoredEvent]:
    """Score the recent events, given newest first, and those that match the query. Best first."""
    topic_terms = set(query_terms(topic))
    ages = {event.seq: age for age, event in enumerate(recent)}
    matching_seqs = {event.seq for event in matching}
    events = {event.seq: event for event in (*recent, *matching)}

    scored = []
    for seq, event in events.items():
        points = {
            "recent": max(_NEWEST_POINTS - ages[seq], 0) if seq in ages else 0,
            "status": _STATUS_POINTS.get(event.status, 0),
            "kind": _KIND_POINTS.get(event.kind, 0),
            "words": _POINTS_PER_WORD * len(topic_terms & _terms_of(event)),
            "task": _TASK_POINTS if event.task in task_names else 0,
            "query": _QUERY_POINTS if seq in matching_seqs else 0,
        }
        scored.append(ScoredEvent(event, points))
    return sorted(scored, key=lambda scored: (scored.total, scored.event.seq), reverse=True)


def _terms_of(event: Logged) -> set[str]:
    summary = event.summary[:_SUMMARY_CHARS_COMPARED]
    return set(query_terms(" ".join([summary, event.task or "", *event.paths, *event.symbols])))
