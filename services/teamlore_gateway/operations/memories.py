"""Writing and reading durable memory."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema
from sqlalchemy import select

from teamlore.access.principal import Capability
from teamlore.checkpoints.models import Checkpoint
from teamlore.common.cites import Cites
from teamlore.errors import NotFound
from teamlore.evidence.models import Event, Session
from teamlore.jobs.ledger import JobOptions
from teamlore.memories import store
from teamlore.memories.keys import key_from_content
from teamlore.memories.models import Memory, Trust
from teamlore.memories.store import Wording
from teamlore.review import decisions, proposals
from teamlore.review.models import Proposal
from teamlore_gateway.arguments import RARE, Integer, Name, Names, Scoped, Text
from teamlore_gateway.call import Call
from teamlore_gateway.paging import Page, Paged, paginate
from teamlore_gateway.registry import AGENT, REVIEWER, operation
from teamlore_gateway.views import CandidateView, MemoryView


class WordingArguments(Scoped):
    key: Name | None = None
    content: Text | None = None
    title: Annotated[Name | None, RARE] = None
    category: Name | None = None
    tags: Names | None = None
    importance: Integer | None = None
    # Filled in by clients, from the files of their checkout that the content names.
    cites: SkipJsonSchema[Cites | None] = None

    def over(self, base: Wording) -> Wording:
        given = self.model_dump(include=set(vars(base)), exclude_none=True, by_alias=False)
        return replace(base, **given)


class Remember(WordingArguments):
    content: Text


class Remembered(MemoryView):
    proposal: CandidateView | None = Field(
        None,
        description="Set if the memory is reviewed: it is unchanged and this waits for review.",
    )


@operation(Capability.WRITE, AGENT)
def remember(call: Call, request: Remember) -> Remembered:
    """Store a lasting fact, decision or runbook for the team; the same key updates it. Changing a
    reviewed memory files a proposal instead. Not for secrets or passing state."""
    scope = call.writable_scope(request)
    store.lock_scope(call.tx, scope.id)
    wording = request.over(Wording(key_from_content(request.content), request.content))
    memory, proposal = proposals.remember(call.tx, scope.id, wording, call.principal)
    return _outcome(call, memory, proposal)


def _outcome(call: Call, memory: Memory, proposal: Proposal | None) -> Remembered:
    return Remembered.of(call.tx, memory, proposal=proposal and CandidateView.of(call.tx, proposal))


class CorrectMemory(Remember):
    key: Name
    reason: Text | None = None


@operation(Capability.WRITE, REVIEWER)
def correct_memory(call: Call, request: CorrectMemory) -> Remembered:
    """Reword an existing memory. The old text stays in its history. Without the right to review, a
    change to a reviewed memory becomes a proposal."""
    memory, by = call.memory(request, request.key), call.principal
    wording = request.over(replace(store.wording_of(memory), cites=None))
    trust = decisions.trust_of(by)
    written = proposals.remember(
        call.tx, memory.scope_id, wording, by, trust=trust, reason=request.reason
    )
    return _outcome(call, *written)


class DeactivateMemory(Scoped):
    key: Name
    reason: Text | None = None


@operation(Capability.WRITE, REVIEWER)
def deactivate_memory(call: Call, request: DeactivateMemory) -> Remembered:
    """Take a memory that no longer holds out of search and briefings. Its history stays."""
    memory = call.memory(request, request.key)
    proposal = proposals.deactivate(call.tx, memory, call.principal, request.reason)
    return _outcome(call, memory, proposal)


class PromoteMemory(CorrectMemory):
    source_checkpoint_id: Name | None = None
    source_session_id: Name | None = None
    source_raw_event_ids: Names | None = None


@operation(Capability.WRITE, REVIEWER)
def promote_memory(call: Call, request: PromoteMemory) -> Remembered:
    """Store a memory in your own words, naming the checkpoint, session or turns that it comes
    from. It counts as reviewed only if your token may review."""
    scope, tx, by = call.writable_scope(request), call.tx, call.principal
    store.lock_scope(tx, scope.id)
    wording = request.over(Wording(request.key, request.content))
    origin, why = _origin(call, request, scope.id), request.reason or "Promoted by hand."
    current = store.find(tx, scope.id, wording.key)
    if current and not proposals.may_change(by, current):
        waiting = proposals.propose_change(tx, current, wording, by.name, why, **origin)
        return _outcome(call, current, waiting)
    # The proposal is what records where a version came from.
    about = {"author": by.name, "reason": why, "candidate_type": "manual", **origin}
    record = proposals.add(tx, scope.id, wording, JobOptions(), confidence=1, stability=1, **about)
    return _outcome(call, decisions.accept(tx, record, wording, by, request.reason), None)


def _origin(call: Call, request: PromoteMemory, scope_id: int) -> dict[str, Any]:
    event_ids = request.source_raw_event_ids or []
    origin: dict[str, Any] = {"source_event_ids": event_ids}
    if request.source_checkpoint_id:
        named = select(Checkpoint).filter_by(scope_id=scope_id, uuid=request.source_checkpoint_id)
        if (checkpoint := call.tx.scalar(named)) is None:
            raise NotFound("There is no such checkpoint here.", code="checkpoint_not_found")
        origin |= {"checkpoint_id": checkpoint.id, "session_id": checkpoint.session_id}
    if request.source_session_id:
        origin["session_id"] = call.session(request, request.source_session_id).id
    elif event_ids and not origin.get("session_id"):
        holding = select(Session.id).filter_by(scope_id=scope_id).join(Event)
        origin["session_id"] = call.tx.scalar(holding.where(Event.external_id.in_(event_ids)))
    return origin


class GetMemory(Scoped):
    key: Name


@operation(Capability.READ, AGENT)
def get_memory(call: Call, request: GetMemory) -> MemoryView | None:
    """Read one memory by its exact key. Null if there is none."""
    scope = call.find_scope(request)
    memory = store.find(call.tx, scope.id, request.key) if scope else None
    return MemoryView.of(call.tx, memory) if memory else None


class ListMemories(Paged):
    citing_files: bool = Field(False, description="Only those that cite a file.")
    category: Name | None = None
    tags: Names | None = None
    trust: Trust | None = None
    status: Literal["active", "inactive", "cold"] = "active"


@operation(Capability.READ, REVIEWER)
def list_memories(call: Call, request: ListMemories) -> list[MemoryView] | Page[MemoryView]:
    """List a scope's memories, newest first."""
    labels = store.labelled(
        request.tags, category=request.category, trust=request.trust, status=request.status
    )
    found = select(Memory).filter_by(scope_id=call.scope_id(request)).where(*labels)
    return paginate(
        call.tx,
        request,
        "memories",
        found.where(Memory.cites.is_not(None)) if request.citing_files else found,
        lambda row: MemoryView.of(call.tx, row),
        by=Memory.id,
        descending=True,
    )


class FlagMemory(GetMemory):
    reason: Text
    cites: SkipJsonSchema[Cites | None] = None


@operation(Capability.WRITE, REVIEWER)
def flag_memory(call: Call, request: FlagMemory) -> CandidateView:
    """Ask a reviewer whether a memory still holds. Promoting the proposal confirms it."""
    memory = call.memory(request, request.key)
    wording = store.wording_of(memory)
    if request.cites:
        wording = replace(wording, cites=request.cites.as_json() if request.cites.files else None)
    author = call.principal.name
    return CandidateView.of(
        call.tx, proposals.propose_change(call.tx, memory, wording, author, request.reason)
    )
