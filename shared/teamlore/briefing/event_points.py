"""Score typed events by their relevance to the work that an agent resumes."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from teamlore.common.tokens import query_terms
from teamlore.continuity.log import DECISION_KINDS, Logged

# The newest event gets this many points for recency, and each older one gets a point less.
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
    # The points for each reason, such as {"recent": 28}.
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
    recency_points = {
        event.seq: max(_NEWEST_POINTS - position, 0) for position, event in enumerate(recent)
    }
    matching_seqs = {event.seq for event in matching}
    events = {event.seq: event for event in (*recent, *matching)}

    scored = []
    for seq, event in events.items():
        points = {
            "recent": recency_points.get(seq, 0),
            "status": _STATUS_POINTS.get(event.status, 0),
            "kind": _KIND_POINTS.get(event.kind, 0),
            "words": _POINTS_PER_WORD * len(topic_terms & _terms_of(event)),
            "task": _TASK_POINTS if event.task in task_names else 0,
            "query": _QUERY_POINTS if seq in matching_seqs else 0,
        }
        scored.append(ScoredEvent(event, points))
    return sorted(
        scored, key=lambda candidate: (candidate.total, candidate.event.seq), reverse=True
    )


def _terms_of(event: Logged) -> set[str]:
    summary = event.summary[:_SUMMARY_CHARS_COMPARED]
    text = " ".join([summary, event.task or "", *event.paths, *event.symbols])
    return set(query_terms(text))
