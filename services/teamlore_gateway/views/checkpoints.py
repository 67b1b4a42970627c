"""Checkpoints and handoffs as callers see them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, Self, TypedDict

from teamlore.checkpoints import next_steps, store
from teamlore.checkpoints.handoff import Check, FileChange, Handoff, Note
from teamlore.checkpoints.models import Checkpoint
from teamlore.common.cites import Cites
from teamlore.common.inert import constant
from teamlore.common.json_types import JsonObject
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.review import for_pages, queries
from teamlore.review.overruled import Overruled, overruled_behind
from teamlore.scopes.models import Scope
from teamlore_gateway.views.live_state import pull_request_url, stale_reasons, verify_hints
from teamlore_gateway.views.records import Record, session_name


class Work(Shape):
    intent: str | None
    status: str
    outcome: str | None


class LiveState(Shape):
    repo: str
    branch: str | None
    head_commit: str | None
    pr_url: str | None
    observed_at: datetime
    verification_required: Annotated[
        bool, constant("It is true. The gateway sees no checkout.")
    ] = True
    stale_reasons: list[str]
    verify_hints: list[str]


class Structured(Shape):
    """A handoff in ContextForge's structured form. Each `seq` is the turn of its item."""

    schema_version: Literal["contextforge.structured_checkpoint.v1"] = (
        "contextforge.structured_checkpoint.v1"
    )
    work: Work
    live_state: LiveState
    changes: list[FileChange]
    verification: list[Check]
    decisions: list[Note]
    open_questions: list[Note]
    risks: list[Note]
    next_actions: list[Note]

    @classmethod
    def of(cls, handoff: Handoff, repo: str, branch: str | None, at: datetime) -> Self:
        questions = [Note(text=question.text, seq=question.seq) for question in handoff.questions]
        return cls(
            work=Work(
                intent=handoff.objective.text if handoff.objective else None,
                status=next_steps.work_status(handoff),
                outcome=handoff.state_text or None,
            ),
            live_state=LiveState(
                repo=repo,
                branch=branch,
                head_commit=handoff.commit,
                pr_url=pull_request_url(handoff),
                observed_at=at,
                stale_reasons=stale_reasons(handoff),
                verify_hints=verify_hints(handoff),
            ),
            changes=handoff.files,
            verification=handoff.checks,
            decisions=handoff.decisions,
            open_questions=questions,
            risks=list(next_steps.loose_ends(handoff)),
            next_actions=next_steps.open_work(handoff),
        )


class DerivedFields(TypedDict):
    """Keyword arguments for the `HandoffFields` that are computed from the structured form."""

    structured: Structured
    decisions: list[str]
    todos: list[str]
    open_questions: list[str]


class HandoffFields(Shape):
    """The fields that the views of a checkpoint and of a handoff share."""

    decisions: list[str]
    todos: list[str]
    open_questions: list[str]
    structured: Structured
    cites: Cites | None

    @staticmethod
    def derived_from(structured: Structured) -> DerivedFields:
        """Return the structured form, and its decisions, to-dos and questions as plain texts."""
        return DerivedFields(
            structured=structured,
            decisions=[note.text for note in structured.decisions],
            todos=[note.text for note in structured.next_actions],
            open_questions=[note.text for note in structured.open_questions],
        )


class CheckpointView(HandoffFields, Record):
    session_id: str | None
    from_seq: int
    through_seq: int
    summary_short: str
    summary_text: str
    source_event_count: int
    memory_candidate_count: int
    provider: str
    covers_from: datetime
    covers_to: datetime
    branch: str | None
    author: str
    metadata: JsonObject
    # 1 for a consolidation of other checkpoints, and otherwise 0.
    level: int
    source: str
    source_ref: str | None

    @classmethod
    def of(cls, tx: Tx, checkpoint: Checkpoint, **subclass_fields: Any) -> Self:
        overruled = overruled_behind(tx, checkpoint)
        candidate_count = queries.count_from_checkpoint(tx, checkpoint)
        return cls._of(tx, checkpoint, overruled, candidate_count, **subclass_fields)

    @classmethod
    def of_each(cls, tx: Tx, checkpoints: Sequence[Checkpoint]) -> list[Self]:
        overruled = for_pages.overruled_behind_each(tx, checkpoints)
        candidate_counts = for_pages.count_proposals(tx, checkpoints)
        return [
            cls._of(tx, checkpoint, overruled[checkpoint.id], candidate_counts[checkpoint.id])
            for checkpoint in checkpoints
        ]

    @classmethod
    def _of(
        cls,
        tx: Tx,
        checkpoint: Checkpoint,
        overruled: Overruled,
        candidate_count: int,
        **subclass_fields: Any,
    ) -> Self:
        scope = tx.get_cached(Scope, checkpoint.scope_id)
        details = checkpoint.details or {}
        handoff = overruled.applied_to(store.handoff_of(checkpoint))
        structured = Structured.of(handoff, scope.key, checkpoint.branch, checkpoint.covers_to)
        return cls(
            scope_type=scope.type,
            scope_key=scope.key,
            id=checkpoint.uuid,
            created_at=checkpoint.created_at,
            session_id=session_name(tx, checkpoint.session_id) or details.get("sessionId"),
            from_seq=checkpoint.from_seq,
            through_seq=checkpoint.through_seq,
            summary_short=overruled.marked(checkpoint.summary_short),
            summary_text=overruled.marked(checkpoint.summary_text),
            source_event_count=_event_count(checkpoint),
            memory_candidate_count=candidate_count,
            provider=checkpoint.provider,
            covers_from=checkpoint.covers_from,
            covers_to=checkpoint.covers_to,
            branch=checkpoint.branch,
            author=checkpoint.author,
            metadata={"jobId": checkpoint.job_id, **details},
            level=1 if "sourceCheckpointIds" in details else 0,
            source=checkpoint.source,
            source_ref=checkpoint.source_ref,
            cites=handoff.cites(),
            **cls.derived_from(structured),
            **subclass_fields,
        )


def _event_count(checkpoint: Checkpoint) -> int:
    # A consolidation summarises other checkpoints, so it has no range of turns.
    if checkpoint.through_seq == 0:
        return 0
    return checkpoint.through_seq - checkpoint.from_seq + 1
