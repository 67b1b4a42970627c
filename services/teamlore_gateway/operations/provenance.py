"""Operations that show a reviewer where memories and proposals come from."""

from collections.abc import Sequence
from datetime import datetime
from typing import Self

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.checkpoints.models import Checkpoint
from teamlore.common.shapes import Shape
from teamlore.common.text import difference, excerpt, shorten
from teamlore.db.database import Tx
from teamlore.errors import NotFound
from teamlore.evidence.models import Event
from teamlore.lessons import quotes
from teamlore.memories import lineage, listings
from teamlore.memories import store as memories
from teamlore.memories.models import ACTIVE, Memory, MemoryVersion
from teamlore.review import audit, decisions, queries, quoting, risks, rivals, said_times
from teamlore.review.models import LESSON, Action, Proposal
from teamlore_gateway.arguments import Name, Scoped, Text
from teamlore_gateway.call import Call
from teamlore_gateway.operations.memories import GetMemory
from teamlore_gateway.paging import Page, ScopedPageRequest, page_of
from teamlore_gateway.registry import FOR_REVIEWERS, ONLY_IN_ALL, operation
from teamlore_gateway.views import CandidateView, CheckpointView, EventView, MemoryView

_MAX_QUOTE_CHARS = 2_000
_MAX_SOURCES_SHOWN = 20


def _quote_turns(tx: Tx, turns: Sequence[Event]) -> list[EventView]:
    """Show the first turns, with the long ones cut short."""
    views = [EventView.of(tx, turn) for turn in turns[:_MAX_SOURCES_SHOWN]]
    for view in views:
        view.content = excerpt(view.content, _MAX_QUOTE_CHARS)
    return views


def _quote_sources(tx: Tx, proposal: Proposal) -> list[EventView]:
    """Show the turns that a proposal came from, each from about where it states it."""
    views = [EventView.of(tx, turn) for turn in audit.sources(tx, proposal)[:_MAX_SOURCES_SHOWN]]
    for view in views:
        text = view.content
        if proposal.candidate_type == LESSON:
            text = quotes.from_telling_line(text, proposal.content)
        view.content = shorten(quoting.from_statement(text, proposal.content), _MAX_QUOTE_CHARS)
    return views


class ReviewItem(Shape):
    proposal: CandidateView
    # Both are None if the proposal is for a new memory.
    action: str | None
    target: MemoryView | None
    # The proposed text, and its difference from the target's current text.
    content: str
    diff: str
    # When each of the two texts was said, which may be long before it was stored.
    said_at: datetime
    target_said_at: datetime | None
    # How the target has changed since the proposal was made, if it has.
    moved_since_proposed: str | None
    warnings: list[str]
    # For a new memory with warnings: the memory that it repeats, refines or contradicts, if any.
    similar: MemoryView | None
    evidence: list[EventView]

    @classmethod
    def of(cls, tx: Tx, proposal: Proposal, edited_text: str | None = None) -> Self:
        action = proposal.action
        target = decisions.target_of(tx, proposal) if action else None
        moved_since_proposed = None
        if target and target.version != proposal.base_version:
            moved_since_proposed = decisions.changes_since(tx, target, proposal.base_version)
        if rival := rivals.rival_of(tx, proposal):
            action = Action.CORRECT
            target = rival

        wording = memories.wording_of(proposal)
        content = decisions.changed_wording(proposal, target).content if target else wording.content
        if edited_text:
            content = edited_text
            wording = decisions.with_fitting_key(proposal, wording.with_content(edited_text))

        # A deactivation or a merge brings no new text to warn about.
        warnings = []
        if action not in (Action.DEACTIVATE, Action.MERGE):
            warnings = risks.promotion_warnings(tx, proposal, wording)
        similar = None
        if warnings and target is None:
            similar = rivals.similar_memory(tx, proposal, wording)

        text_before = target.content if target else ""
        text_after = "" if action == Action.DEACTIVATE else content
        return cls(
            proposal=CandidateView.of(tx, proposal),
            action=action,
            target=MemoryView.of(tx, target) if target else None,
            content=content,
            diff=difference(text_before, text_after),
            said_at=said_times.of_proposal(tx, proposal),
            target_said_at=said_times.of_memory(tx, target) if target else None,
            moved_since_proposed=moved_since_proposed,
            warnings=warnings,
            similar=MemoryView.of(tx, similar) if similar else None,
            evidence=_quote_sources(tx, proposal),
        )


@operation(Capability.READ, FOR_REVIEWERS)
def list_review_queue(
    call: Call, request: ScopedPageRequest
) -> list[ReviewItem] | Page[ReviewItem]:
    """Everything that waits for a reviewer, best first, with its diff and quoted evidence. With
    no scope, in every one that you may read."""
    queue = queries.review_queue(call.named_or_visible_scope_ids(request))
    return page_of(call.tx, request, "review_queue", queue, lambda row: ReviewItem.of(call.tx, row))


class GetReviewItem(Scoped):
    candidate_id: Name
    content: Text | None = Field(None, description="An edited text, to see its diff and warnings.")


@operation(Capability.READ, ONLY_IN_ALL)
def get_review_item(call: Call, request: GetReviewItem) -> ReviewItem:
    """One proposal as the review queue shows it, whether it waits or was decided."""
    proposal = queries.get(call.tx, call.named_or_visible_scope_ids(request), request.candidate_id)
    return ReviewItem.of(call.tx, proposal, request.content)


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

    @classmethod
    def history_of(cls, tx: Tx, memory: Memory) -> list[Self]:
        """Show each of the memory's versions, oldest first."""
        events = []
        previous = None
        for version in memories.history(tx, memory):
            event = cls(
                key=memory.key,
                version=version.version,
                event_type=_event_type(version, is_first=previous is None),
                content=version.content,
                previous_content=previous.content if previous else None,
                status=version.status,
                trust=version.trust,
                author=version.author,
                reason=version.reason,
                created_at=version.created_at,
                valid_until=version.valid_until,
                candidate_id=version.proposal_uuid,
            )
            events.append(event)
            previous = version
        return events


def _event_type(version: MemoryVersion, *, is_first: bool) -> str:
    if version.status != ACTIVE:
        return "deactivate"
    if not is_first:
        return "correct"
    return "promote" if version.proposal_uuid else "remember"


class ListMemoryEvents(ScopedPageRequest, GetMemory):
    pass


@operation(Capability.READ, FOR_REVIEWERS)
def list_memory_events(
    call: Call, request: ListMemoryEvents
) -> list[MemoryEvent] | Page[MemoryEvent]:
    """A memory's versions, oldest first, each with the time that it stopped holding."""
    memory = call.memory(request, request.key)
    # Build the whole history, because each event needs the previous version, from any page.
    events = {event.version: event for event in MemoryEvent.history_of(call.tx, memory)}
    versions = listings.versions_of(memory)
    return page_of(call.tx, request, "memory_events", versions, lambda row: events[row.version])


class VersionProvenance(MemoryEvent):
    proposal: CandidateView | None = None
    checkpoint: CheckpointView | None = None
    evidence: list[EventView] | None = None
    source_purged: bool = False


class Provenance(Shape):
    memory: MemoryView
    versions: list[VersionProvenance]
    derived_from_keys: list[str]


@operation(Capability.READ, FOR_REVIEWERS)
def get_provenance(call: Call, request: GetMemory) -> Provenance:
    """Why a memory says what it does: each version, newest first, with its reviewer, audit,
    checkpoint and turns. A shared memory that the repo inherits has only its current version."""
    tx = call.tx
    try:
        memory = call.memory(request, request.key)
    except NotFound:
        return _inherited_provenance(call, request)
    versions = VersionProvenance.history_of(tx, memory)
    for version in versions:
        _add_proposal(tx, version)

    # A memory that a worker derived has no proposal. Its sources are those of its first version.
    sources = lineage.sources_of(tx, memory.uuid)[:_MAX_SOURCES_SHOWN]
    if turns := lineage.turns_among(tx, sources):
        versions[0].evidence = _quote_turns(tx, turns)
    return Provenance(
        memory=MemoryView.of(tx, memory),
        versions=list(reversed(versions)),
        derived_from_keys=lineage.memory_keys_among(tx, sources),
    )


def _inherited_provenance(call: Call, request: GetMemory) -> Provenance:
    """Show what a briefing shows of an ancestor's memory. The rest takes a grant for its scope."""
    ancestor_ids = [scope.id for scope in call.reach(request).ancestors]
    memory = memories.find_inherited(call.tx, ancestor_ids, request.key)
    if memory is None:
        raise memories.unknown_memory(request.key)
    view = MemoryView.of(call.tx, memory)
    view.cites = None
    current = VersionProvenance.history_of(call.tx, memory)[-1]
    current.previous_content = None
    current.reason = None
    current.candidate_id = None
    return Provenance(memory=view, versions=[current], derived_from_keys=[])


def _add_proposal(tx: Tx, version: VersionProvenance) -> None:
    """Fill in the proposal that a version came from, with its checkpoint and turns."""
    if version.candidate_id is None:
        return
    proposal = queries.find(tx, version.candidate_id)
    if proposal is None:
        version.source_purged = True
        return
    version.proposal = CandidateView.of(tx, proposal)
    version.evidence = _quote_sources(tx, proposal)
    if proposal.checkpoint_id:
        checkpoint = tx.get_cached(Checkpoint, proposal.checkpoint_id)
        version.checkpoint = CheckpointView.of(tx, checkpoint)
