"""Stored records as callers see them."""

from datetime import datetime
from typing import Any, Literal, Self

from sqlalchemy import func, select

from teamlore.checkpoints import next_steps, store
from teamlore.checkpoints.handoff import Check, FileChange, Handoff, Note
from teamlore.checkpoints.models import Checkpoint
from teamlore.common.cites import Cites
from teamlore.common.json_types import JsonObject
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.evidence.models import Event, Session
from teamlore.jobs.kinds import Audit, Distill
from teamlore.jobs.models import Job
from teamlore.memories.models import ACTIVE, Memory, MemoryRole
from teamlore.review.models import UPDATE, Proposal, ProposalStatus, Sighting
from teamlore.scopes.models import Scope

# ContextForge's names for these two kinds of job.
JOB_OPERATIONS = {Distill.kind: "distill_checkpoint", Audit.kind: "audit_memory_candidates"}


class InScope(Shape):
    scope_type: str
    scope_key: str


class Record(InScope):
    id: str
    created_at: datetime

    @classmethod
    def _from(cls, tx: Tx, row: object, scope_id: int, **fields: Any) -> Self:
        """Fields that are not given are the row's attributes of the same name."""
        scope = tx.related(Scope, scope_id)
        fields |= {"scope_type": scope.type, "scope_key": scope.key}
        for name, field in cls.model_fields.items():
            if name not in fields and field.is_required():
                fields[name] = getattr(row, name)
        return cls(**fields)


def session_name(tx: Tx, session_id: int | None) -> str | None:
    return tx.related(Session, session_id).external_id if session_id else None


class EventView(Record):
    session_id: str
    seq: int
    role: str
    content: str
    metadata: JsonObject
    author: str
    branch: str | None

    @classmethod
    def of(cls, tx: Tx, event: Event) -> Self:
        session = tx.related(Session, event.session_id)
        return cls._from(
            tx,
            event,
            session.scope_id,
            id=event.external_id,
            session_id=session.external_id,
            metadata=event.details or {},
        )


class MemoryView(Record):
    key: str
    title: str | None
    content: str
    category: str
    tags: list[str]
    importance: int
    status: str
    trust: str
    author: str
    version: int
    cites: JsonObject | None
    updated_at: datetime
    supersedes_memory_id: str | None = None
    superseded_by: str | None
    deactivated_at: datetime | None
    read_only: bool

    @classmethod
    def of(cls, tx: Tx, memory: Memory, **more: Any) -> Self:
        return cls._from(
            tx,
            memory,
            memory.scope_id,
            id=memory.uuid,
            read_only=memory.role == MemoryRole.MIRROR,
            deactivated_at=None if memory.status == ACTIVE else memory.updated_at,
            **more,
        )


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
    verification_required: bool = True
    verify_hints: list[str]


class Structured(Shape):
    """Each `seq` is the turn that the item comes from."""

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
        pr_url = handoff.pull_request.text.split()[0] if handoff.pull_request else None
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
                pr_url=pr_url,
                observed_at=at,
                verify_hints=["git status", "git log --oneline -5"],
            ),
            changes=handoff.files,
            verification=handoff.checks,
            decisions=handoff.decisions,
            open_questions=[Note(text=each.text, seq=each.seq) for each in handoff.questions],
            risks=list(next_steps.loose_ends(handoff)),
            next_actions=next_steps.open_work(handoff),
        )


class HandoffFields(Shape):
    decisions: list[str]
    todos: list[str]
    open_questions: list[str]
    structured: Structured
    cites: Cites | None

    @staticmethod
    def derived_from(structured: Structured) -> dict[str, Any]:
        return {
            "structured": structured,
            "decisions": [note.text for note in structured.decisions],
            "todos": [note.text for note in structured.next_actions],
            "open_questions": [note.text for note in structured.open_questions],
        }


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
    level: int
    source: str
    source_ref: str | None

    @classmethod
    def of(cls, tx: Tx, checkpoint: Checkpoint, **more: Any) -> Self:
        details = checkpoint.details or {}
        repo = tx.related(Scope, checkpoint.scope_id).key
        handoff = store.handoff_of(checkpoint)
        structured = Structured.of(handoff, repo, checkpoint.branch, checkpoint.covers_to)
        return cls._from(
            tx,
            checkpoint,
            checkpoint.scope_id,
            id=checkpoint.uuid,
            session_id=session_name(tx, checkpoint.session_id) or details.get("sessionId"),
            level=int("sourceCheckpointIds" in details),
            source_event_count=checkpoint.through_seq
            and checkpoint.through_seq - checkpoint.from_seq + 1,
            memory_candidate_count=candidate_count(tx, checkpoint),
            metadata={"jobId": checkpoint.job_id, **details},
            cites=handoff.cites(),
            **cls.derived_from(structured),
            **more,
        )


def candidate_count(tx: Tx, checkpoint: Checkpoint) -> int:
    return tx.scalar(select(func.count()).where(Proposal.checkpoint_id == checkpoint.id)) or 0


class Proposed(Shape):
    key: str
    content: str
    reason: str
    category: str
    tags: list[str]
    importance: int
    candidate_type: str
    confidence: float
    stability: float
    sensitivity: str
    promotion_recommendation: str
    source_event_ids: list[str]


class ReviewMetadata(Shape):
    audit: JsonObject | None
    reviewer: str | None
    reason: str | None
    reviewed_at: datetime | None


class CandidateView(Record):
    checkpoint_id: str | None
    session_id: str | None
    index: int
    status: str
    author: str
    occurrences: int
    target_memory_key: str | None
    base_version: int | None
    candidate: Proposed
    review_metadata: ReviewMetadata
    promoted_memory_id: str | None

    @classmethod
    def of(cls, tx: Tx, proposal: Proposal) -> Self:
        checkpoint_id, memory_id = proposal.checkpoint_id, proposal.memory_id
        repeats = select(func.count()).where(Sighting.proposal_id == proposal.id)
        own = Proposed.model_fields.keys() - {"promotion_recommendation"}
        return cls._from(
            tx,
            proposal,
            proposal.scope_id,
            id=proposal.uuid,
            checkpoint_id=tx.related(Checkpoint, checkpoint_id).uuid if checkpoint_id else None,
            session_id=session_name(tx, proposal.session_id),
            index=proposal.position,
            occurrences=1 + (tx.scalar(repeats) or 0),
            target_memory_key=proposal.target_key,
            candidate=Proposed(
                **{name: getattr(proposal, name) for name in own},
                promotion_recommendation=proposal.recommendation,
            ),
            review_metadata=ReviewMetadata(
                audit=proposal.audit,
                reviewer=proposal.reviewer,
                reason=proposal.review_reason,
                reviewed_at=proposal.reviewed_at,
            ),
            promoted_memory_id=tx.related(Memory, memory_id).uuid if memory_id else None,
        )


class UpdateView(Record):
    action: str
    status: str
    target_memory_key: str
    base_version: int
    proposed_key: str
    proposed_content: str
    reason: str
    author: str
    reviewer: str | None
    review_reason: str | None

    @classmethod
    def of(cls, tx: Tx, proposal: Proposal) -> Self:
        is_applied = proposal.status == ProposalStatus.PROMOTED
        return cls._from(
            tx,
            proposal,
            proposal.scope_id,
            id=proposal.uuid,
            status="applied" if is_applied else proposal.status,
            target_memory_key=proposal.target_key,
            proposed_key=proposal.key if proposal.candidate_type == UPDATE else proposal.target_key,
            proposed_content=proposal.content,
        )


class UnsavedUpdate(Shape):
    id: None = None
    action: str
    status: Literal["proposed"] = "proposed"
    target_memory_key: str
    proposed_key: str
    proposed_content: str
    reason: str


class JobView(Record):
    operation: str
    kind: str
    queue: str
    status: str
    session_id: str | None
    checkpoint_id: str | None
    batch_id: str | None
    priority: int
    attempts: int
    failures: int
    max_attempts: int
    submitted_by: str | None
    payload: JsonObject
    result: JsonObject | None
    error: JsonObject | None
    run_at: datetime
    started_at: datetime | None
    lease_expires_at: datetime | None
    finished_at: datetime | None

    @classmethod
    def of(cls, tx: Tx, job: Job) -> Self:
        return cls._from(
            tx,
            job,
            job.scope_id,
            operation=JOB_OPERATIONS.get(job.kind, job.kind),
            queue=f"{job.kind}.{job.lane}",
            session_id=session_name(tx, job.session_id),
            attempts=job.fence,
        )
