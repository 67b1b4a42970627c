"""Memories and proposals as callers see them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field

from teamlore.checkpoints.models import Checkpoint
from teamlore.common.json_types import JsonObject
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.memories import visibility
from teamlore.memories.models import ACTIVE, Memory
from teamlore.review import for_pages, queries, risks
from teamlore.review.models import UPDATE, Proposal, ProposalStatus
from teamlore.scopes.models import Scope
from teamlore_gateway.views.preloading import preload
from teamlore_gateway.views.records import Record, session_name


def _package_field() -> Any:
    description = "The monorepo's package that it is about. Absent if it is about the whole repo."
    return Field(None, description=description, exclude_if=lambda package: package is None)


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
    supersedes_memory_id: str | None
    superseded_by: str | None
    deactivated_at: datetime | None
    read_only: bool
    package: str | None = _package_field()

    @classmethod
    def of(cls, tx: Tx, memory: Memory) -> Self:
        scope = tx.get_cached(Scope, memory.scope_id)
        return cls(
            scope_type=scope.type,
            scope_key=scope.key,
            id=memory.uuid,
            created_at=memory.created_at,
            key=memory.key,
            title=memory.title,
            content=memory.content,
            category=memory.category,
            tags=memory.tags,
            importance=memory.importance,
            status=memory.status,
            trust=memory.trust,
            author=memory.author,
            version=memory.version,
            cites=memory.cites,
            updated_at=memory.updated_at,
            supersedes_memory_id=memory.details.supersedes,
            superseded_by=memory.superseded_by,
            deactivated_at=None if memory.status == ACTIVE else memory.updated_at,
            read_only=not visibility.is_editable(memory),
            package=memory.details.package,
        )


# What a proposal says, without the state of its review.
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
    package: str | None = _package_field()

    @classmethod
    def of(cls, proposal: Proposal) -> Self:
        return cls(
            key=proposal.key,
            content=proposal.content,
            reason=proposal.reason,
            category=proposal.category,
            tags=proposal.tags,
            importance=proposal.importance,
            candidate_type=proposal.candidate_type,
            confidence=proposal.confidence,
            stability=proposal.stability,
            # Not the stored rating, since erasing a string may have changed the text.
            sensitivity=risks.sensitivity(proposal.content),
            promotion_recommendation=proposal.recommendation,
            source_event_ids=proposal.source_event_ids,
            package=proposal.details.package,
        )


class ReviewMetadata(Shape):
    audit: JsonObject | None
    reviewer: str | None
    reason: str | None
    reviewed_at: datetime | None


class CandidateView(Record):
    """A proposal, seen as a new fact."""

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
        return cls._of(tx, proposal, queries.count_occurrences(tx, proposal))

    @classmethod
    def of_each(cls, tx: Tx, proposals: Sequence[Proposal]) -> list[Self]:
        preload(tx, Checkpoint, [proposal.checkpoint_id for proposal in proposals])
        preload(tx, Memory, [proposal.memory_id for proposal in proposals])
        occurrences = for_pages.count_occurrences(tx, proposals)
        return [cls._of(tx, proposal, occurrences[proposal.id]) for proposal in proposals]

    @classmethod
    def _of(cls, tx: Tx, proposal: Proposal, occurrences: int) -> Self:
        scope = tx.get_cached(Scope, proposal.scope_id)
        checkpoint_uuid = None
        if proposal.checkpoint_id:
            checkpoint_uuid = tx.get_cached(Checkpoint, proposal.checkpoint_id).uuid
        memory = queries.promoted_memory(tx, proposal)
        return cls(
            scope_type=scope.type,
            scope_key=scope.key,
            id=proposal.uuid,
            created_at=proposal.created_at,
            checkpoint_id=checkpoint_uuid,
            session_id=session_name(tx, proposal.session_id),
            index=proposal.position,
            status=proposal.status,
            author=proposal.author,
            occurrences=occurrences,
            target_memory_key=proposal.target_key,
            base_version=proposal.base_version,
            candidate=Proposed.of(proposal),
            review_metadata=ReviewMetadata(
                audit=proposal.audit,
                reviewer=proposal.reviewer,
                reason=proposal.review_reason,
                reviewed_at=proposal.reviewed_at,
            ),
            promoted_memory_id=memory.uuid if memory else None,
        )


class UpdateView(Record):
    """A proposal, seen as a change to the memory that it targets."""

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
        scope = tx.get_cached(Scope, proposal.scope_id)
        # A new fact takes over the key of the memory that it replaces.
        is_new_fact = proposal.candidate_type != UPDATE
        proposed_key = proposal.target_key if is_new_fact else proposal.key
        return cls(
            scope_type=scope.type,
            scope_key=scope.key,
            id=proposal.uuid,
            created_at=proposal.created_at,
            action=proposal.action,
            status="applied" if proposal.status == ProposalStatus.PROMOTED else proposal.status,
            target_memory_key=proposal.target_key,
            base_version=proposal.base_version,
            proposed_key=proposed_key,
            proposed_content=proposal.content,
            reason=proposal.reason,
            author=proposal.author,
            reviewer=proposal.reviewer,
            review_reason=proposal.review_reason,
        )


class UnsavedUpdate(Shape):
    """A change that could be proposed, and has not been."""

    id: None = None
    action: str
    status: Literal["proposed"] = "proposed"
    target_memory_key: str
    proposed_key: str
    proposed_content: str
    reason: str
