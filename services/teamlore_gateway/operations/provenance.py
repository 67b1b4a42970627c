"""Where memories and proposals come from, for those who review them."""

from datetime import datetime
from typing import Self

from sqlalchemy import select

from teamlore.access.principal import Capability
from teamlore.checkpoints.models import Checkpoint
from teamlore.common.shapes import Shape
from teamlore.common.text import difference, excerpt
from teamlore.db.database import Tx
from teamlore.evidence.models import IS_KEPT, Event
from teamlore.memories import lineage
from teamlore.memories import store as memories
from teamlore.memories.models import ACTIVE, Memory, MemoryVersion
from teamlore.review import audit, decisions, risks
from teamlore.review.models import UPDATE, Action, Proposal, ProposalStatus
from teamlore_gateway.arguments import Name
from teamlore_gateway.call import Call
from teamlore_gateway.operations.memories import GetMemory
from teamlore_gateway.paging import Page, Paged, paginate
from teamlore_gateway.registry import REVIEWER, operation
from teamlore_gateway.views import CandidateView, CheckpointView, EventView, MemoryView

_QUOTED_CHARS = 2_000
_TURNS_QUOTED = 20


def _quoted(tx: Tx, events: list[Event]) -> list[EventView]:
    views = [EventView.of(tx, event) for event in events[:_TURNS_QUOTED]]
    for view in views:
        view.content = excerpt(view.content, _QUOTED_CHARS)
    return views


class ReviewItem(Shape):
    proposal: CandidateView
    action: str | None
    target: MemoryView | None
    # What the memory would say, and how that differs from what it says.
    content: str
    diff: str
    moved_since_proposed: str | None
    warnings: list[str]
    evidence: list[EventView]

    @classmethod
    def of(cls, tx: Tx, proposal: Proposal) -> Self:
        target = decisions.target_of(tx, proposal) if proposal.action else None
        wording = memories.wording_of(proposal)
        warnings = risks.promotion_warnings(tx, proposal, wording)
        content = decisions.changed_wording(proposal, target).content if target else wording.content
        after = "" if proposal.action == Action.DEACTIVATE else content
        moved = None
        if target and target.version != proposal.base_version:
            moved = decisions.moved_since(tx, target, proposal.base_version)
        is_about_its_target = proposal.action in (Action.DEACTIVATE, Action.MERGE)
        return cls(
            proposal=CandidateView.of(tx, proposal),
            action=proposal.action,
            target=MemoryView.of(tx, target) if target else None,
            content=content,
            diff=difference(target.content if target else "", after),
            moved_since_proposed=moved,
            warnings=[] if is_about_its_target else warnings,
            evidence=_quoted(tx, audit.sources(tx, proposal)),
        )


@operation(Capability.READ, REVIEWER)
def list_review_queue(call: Call, request: Paged) -> list[ReviewItem] | Page[ReviewItem]:
    """Everything that waits for a reviewer, oldest first, with its diff and quoted evidence. With
    no scope, in every one that you may read."""
    waiting = select(Proposal).filter_by(status=ProposalStatus.PENDING)
    return paginate(
        call.tx,
        request,
        "review_queue",
        waiting.where(call.in_reach(Proposal.scope_id, request)),
        lambda row: ReviewItem.of(call.tx, row),
        by=Proposal.id,
    )


class MemoryEvent(Shape):
    key: str
    version: int
    event_type: str
    content: str
    previous_content: str | None
    status: str
    trust: str
    author: str
    reason: str | None
    created_at: datetime
    valid_until: datetime | None
    candidate_id: str | None


def _events(memory: Memory, versions: list[MemoryVersion]) -> list[MemoryEvent]:
    events = []
    for before, version in zip([None, *versions], versions, strict=False):
        kind = "correct" if before else "promote" if version.proposal_uuid else "remember"
        shown = MemoryEvent.model_fields.keys() & vars(version).keys()
        event = MemoryEvent(
            **{name: getattr(version, name) for name in shown},
            key=memory.key,
            event_type=kind if version.status == ACTIVE else "deactivate",
            previous_content=before.content if before else None,
            candidate_id=version.proposal_uuid,
        )
        events.append(event)
    return events


class ListMemoryEvents(Paged, GetMemory):
    pass


@operation(Capability.READ, REVIEWER)
def list_memory_events(
    call: Call, request: ListMemoryEvents
) -> list[MemoryEvent] | Page[MemoryEvent]:
    """A memory's versions, oldest first, each with the time that it stopped holding."""
    memory = call.memory(request, request.key)
    events = {each.version: each for each in _events(memory, memories.history(call.tx, memory))}
    versions = select(MemoryVersion).filter_by(memory_id=memory.id)
    return paginate(
        call.tx,
        request,
        "memory_events",
        versions,
        lambda row: events[row.version],
        by=MemoryVersion.version,
    )


class Step(MemoryEvent):
    proposal: CandidateView | None = None
    checkpoint: CheckpointView | None = None
    evidence: list[EventView] | None = None
    source_purged: bool = False


class Provenance(Shape):
    memory: MemoryView
    versions: list[Step]
    derived_from_keys: list[str]


@operation(Capability.READ, REVIEWER)
def get_provenance(call: Call, request: GetMemory) -> Provenance:
    """Why a memory says what it does: each version, newest first, with its reviewer, audit,
    checkpoint and turns."""
    memory, tx, steps = call.memory(request, request.key), call.tx, []
    for event in _events(memory, memories.history(tx, memory)):
        steps.append(step := Step(**vars(event)))
        proposal = tx.scalar(select(Proposal).where(Proposal.uuid == step.candidate_id))
        step.source_purged = bool(step.candidate_id) and proposal is None
        if proposal:
            step.proposal = CandidateView.of(tx, proposal)
            step.evidence = _quoted(tx, audit.sources(tx, proposal))
        if proposal and proposal.checkpoint_id:
            step.checkpoint = CheckpointView.of(tx, tx.related(Checkpoint, proposal.checkpoint_id))
    sources = lineage.sources_of(tx, memory.uuid)[:_TURNS_QUOTED]
    if turns := list(tx.scalars(select(Event).where(Event.uuid.in_(sources), IS_KEPT))):
        steps[0].evidence = _quoted(tx, turns)
    keys = tx.scalars(select(Memory.key).where(Memory.uuid.in_(sources)).order_by(Memory.id))
    return Provenance(
        memory=MemoryView.of(tx, memory), versions=steps[::-1], derived_from_keys=list(keys)
    )


class ListOccurrences(Paged):
    status: Name | None = None


@operation(Capability.READ, REVIEWER)
def list_preference_occurrences(
    call: Call, request: ListOccurrences
) -> list[CandidateView] | Page[CandidateView]:
    """Stated preferences, newest first, each with the number of sessions that it came up in."""
    found = select(Proposal).where(Proposal.scope_id.in_(call.scope_ids(request)))
    found = found.where(Proposal.category == "preference", Proposal.candidate_type != UPDATE)
    return paginate(
        call.tx,
        request,
        "preference_occurrences",
        found.filter_by(status=request.status) if request.status else found,
        lambda row: CandidateView.of(call.tx, row),
        by=Proposal.id,
        descending=True,
    )
