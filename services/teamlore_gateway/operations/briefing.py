"""What an agent reads when it starts: as text, or as ContextForge's structure."""

from datetime import datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema
from sqlalchemy import func, select

from teamlore.access.principal import Capability
from teamlore.briefing import reminders
from teamlore.briefing.compose import compose
from teamlore.briefing.layout import DEFAULT_TOKENS, Briefing
from teamlore.checkpoints import latest, store
from teamlore.checkpoints.latest import SessionHandoff
from teamlore.checkpoints.models import Checkpoint
from teamlore.checkpoints.rules.distiller import headline
from teamlore.db.base import JsonObject
from teamlore.db.database import Tx
from teamlore.evidence import sessions
from teamlore.memories.models import Trust
from teamlore.review.models import Proposal, ProposalStatus
from teamlore.scopes import tree
from teamlore.scopes.models import Scope
from teamlore.search.models import Source
from teamlore.shapes import Shape
from teamlore.text import counted, one_line
from teamlore_gateway.arguments import Name, Query, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.operations.search import SearchHit, described
from teamlore_gateway.operations.status import ConnectionInfo
from teamlore_gateway.registry import AGENT, OPERATOR, operation
from teamlore_gateway.views import CheckpointView, EventView, HandoffFields, InScope, Structured

_HITS_FOR_A_BRIEFING = 20
_SHARED_HITS = 3


class GetBriefing(Scoped):
    branch: Name | None = None
    query: Query | None = None
    budget_tokens: Annotated[int, Field(ge=1, le=1_000_000)] = DEFAULT_TOKENS
    # Set by clients that are in a checkout, and fill the marks in.
    with_marks: SkipJsonSchema[bool] = False


@operation(Capability.READ, AGENT)
def get_briefing(call: Call, request: GetBriefing) -> Briefing:
    """Call this first when starting or resuming work: next steps, what was asked and done, and the
    team's memory, for a repo and branch, within a token budget. A query brings matches forward."""
    scope = call.find_scope(request)
    hits = []
    if request.query:
        above = tree.ancestors(call.tx, scope)
        hits = [
            *call.search(
                [scope, *above], [Source.MEMORY], request.query, limit=_HITS_FOR_A_BRIEFING
            ),
            *call.search([scope], [Source.CHECKPOINT], request.query, limit=5),
        ]
    key = call.scope_name(request).key
    return compose(
        call.tx,
        key,
        scope,
        request.branch,
        hits,
        request.budget_tokens,
        with_marks=request.with_marks,
    )


class GetReminders(Scoped):
    query: Query
    # Memories that this conversation was already reminded of.
    exclude_ids: Annotated[list[Name], Field(max_length=200)] = Field(default_factory=list)
    with_marks: SkipJsonSchema[bool] = False


class Reminders(Briefing):
    memory_ids: list[str]


@operation(Capability.READ, OPERATOR)
def get_reminders(call: Call, request: GetReminders) -> Reminders:
    """At most three memories that strongly match a prompt, as text. Usually none."""
    scope = call.find_scope(request)
    above = tree.ancestors(call.tx, scope)
    hits = call.search([scope, *above], [Source.MEMORY], request.query, limit=10)
    strong = reminders.strong_matches(call.tx, scope, above, hits, request.query)
    fresh = [memory for memory in strong if memory.uuid not in request.exclude_ids]
    text = reminders.as_text(fresh, scope, with_marks=request.with_marks)
    return Reminders(**vars(text), memory_ids=[memory.uuid for memory in fresh])


class Bootstrap(Scoped):
    query: Query
    consult_reason: Literal[
        "startup",
        "resume",
        "compaction_recovery",
        "agent_switch",
        "targeted_search",
        "live_state_check",
        "active_session",
        "unknown",
    ] = "unknown"
    session_id: Name | None = None
    branch: Name | None = None
    limit: Annotated[int, Field(ge=1, le=100)] = 8
    latest_checkpoint_limit: Annotated[int, Field(ge=0, le=3)] = 1
    raw_tail_limit: Annotated[int, Field(ge=0, le=100)] = 0
    include_shared: bool = False


class HandoffView(HandoffFields):
    id: str | None = Field(description="The session's last checkpoint, if it has one.")
    session_id: str
    summary_short: str
    summary_text: str
    branch: str | None
    author: str
    provider: str
    covers_to: datetime
    through_seq: int
    computed_on_read: bool
    structured_warnings: list[str] = Field(["live_state_may_be_stale", "verification_required"])

    @classmethod
    def of(cls, found: SessionHandoff, repo: str) -> Self:
        handoff, stored = found.handoff, None if found.computed_turns else found.checkpoint
        short = one_line(headline(handoff) or "", 200)
        text = handoff.state_text or short
        return cls(
            id=found.checkpoint.uuid if found.checkpoint else None,
            session_id=found.session.external_id,
            summary_short=stored.summary_short if stored else short,
            summary_text=stored.summary_text if stored else text,
            branch=found.branch,
            author=found.author,
            provider=found.provider,
            covers_to=found.at,
            through_seq=found.through_seq,
            computed_on_read=stored is None,
            cites=handoff.cites(),
            **cls.derived_from(Structured.of(handoff, repo, found.branch, found.at)),
        )


class Handoffs(Shape):
    latest_handoff: HandoffView | None = None
    latest_by_agent: dict[str, HandoffView] = Field(default_factory=dict)
    latest_checkpoints: list[CheckpointView] = Field(default_factory=list)


class Lifecycle(Shape):
    pending_review_count: int
    candidates_last_7d: int = Field(alias="candidatesLast7d")
    latest_candidate_at: datetime | None
    latest_promoted_at: datetime | None


class BootstrapHit(Shape):
    group: Literal["primary", "shared"]
    type: str
    key: str
    content: str
    trust: Literal["reviewed_durable", "asserted", "credible_recent_handoff", "review_material"]
    verification_required: bool
    cites: JsonObject | None


class Storage(Shape):
    mode: str
    authority: Literal["canonical"] = "canonical"
    vector_state: Literal["ready", "degraded", "disabled"]
    connection: ConnectionInfo


class Consult(Shape):
    reason: str


class Context(Shape):
    scope: InScope
    storage: Storage
    consult: Consult
    handoff: Handoffs
    memory_lifecycle: Lifecycle
    summary: str
    results: list[BootstrapHit]
    next_actions: list[str]
    raw_tail: list[EventView]


@operation(Capability.READ, AGENT)
def bootstrap_context(call: Call, request: Bootstrap) -> Context:
    """The latest handoff as structured data, with what matches your task. Read
    handoff.latestHandoff first and verify its live state. Creates no session."""
    name, scope = call.scope_name(request), call.find_scope(request)
    results = _results(call, request, scope)
    handoffs = _handoffs(call.tx, scope, request) if scope else Handoffs()
    lead, semantic = handoffs.latest_handoff, call.backend.searcher.semantic
    session = call.find_session(request, request.session_id) if request.session_id else None
    tail = []
    if session:
        after_seq = session.last_seq - request.raw_tail_limit
        tail = sessions.window(call.tx, session.id, after_seq, session.last_seq)
    return Context(
        scope=InScope(scope_type=name.type, scope_key=name.key),
        storage=Storage(
            mode=call.backend.database.engine.name,
            vector_state=("degraded" if semantic.problem else "ready") if semantic else "disabled",
            connection=ConnectionInfo.of(call),
        ),
        consult=Consult(reason=request.consult_reason),
        handoff=handoffs,
        memory_lifecycle=_lifecycle(call.tx, scope),
        summary=f"{counted(len(results), 'result')}. "
        + (f"Latest handoff: {lead.summary_short}" if lead else "No handoff yet."),
        results=results,
        next_actions=lead.todos if lead else [],
        raw_tail=[EventView.of(call.tx, event) for event in tail],
    )


def _handoffs(tx: Tx, scope: Scope, request: Bootstrap) -> Handoffs:
    recent = latest.recent(tx, scope.id, request.branch) or latest.recent(tx, scope.id)
    views = [HandoffView.of(found, scope.key) for found in recent]
    checkpoints = tx.scalars(
        select(Checkpoint)
        .filter_by(scope_id=scope.id)
        .order_by(*store.LATEST_FIRST)
        .limit(request.latest_checkpoint_limit)
    )
    return Handoffs(
        latest_handoff=views[0] if views else None,
        latest_by_agent={
            view.session_id.partition(":")[0]: view
            for view in reversed(views)
            if ":" in view.session_id
        },
        latest_checkpoints=[CheckpointView.of(tx, each) for each in checkpoints.all()],
    )


def _results(call: Call, request: Bootstrap, scope: Scope | None) -> list[BootstrapHit]:
    sources = [Source.MEMORY, Source.CHECKPOINT, Source.CANDIDATE]
    hits = call.search([scope], sources, request.query, limit=request.limit)
    results = [_brief(hit, "primary") for hit in described(call.tx, hits)]
    if request.include_shared and request.scope != "shared":
        shared = call.find_scope(request, "shared")
        hits = call.search([shared], [Source.MEMORY], request.query, limit=_SHARED_HITS)
        results += [_brief(hit, "shared") for hit in described(call.tx, hits)]
    return results


def _brief(hit: SearchHit, group: Literal["primary", "shared"]) -> BootstrapHit:
    trust, key, content = "review_material", "", hit.snippet
    if hit.memory:
        trust = "reviewed_durable" if hit.memory.trust == Trust.REVIEWED else "asserted"
        key, content = hit.memory.key, hit.memory.content
    elif hit.checkpoint:
        trust, key = "credible_recent_handoff", hit.checkpoint.id
    elif hit.candidate:
        key, content = hit.candidate.candidate.key, hit.candidate.candidate.content
    return BootstrapHit(
        group=group,
        type=hit.type,
        key=key,
        content=one_line(content, 280),
        trust=trust,
        verification_required=trust != "reviewed_durable",
        cites=hit.memory.cites if hit.memory else None,
    )


def _lifecycle(tx: Tx, scope: Scope | None) -> Lifecycle:
    pending, recent, newest, promoted = tx.execute(
        select(
            func.count().filter(Proposal.status == ProposalStatus.PENDING),
            func.count().filter(Proposal.created_at > tx.now() - timedelta(days=7)),
            func.max(Proposal.created_at),
            func.max(Proposal.reviewed_at).filter(Proposal.status == ProposalStatus.PROMOTED),
        ).where(Proposal.scope_id.in_([scope.id] if scope else []))
    ).one()
    return Lifecycle(
        pending_review_count=pending,
        candidates_last_7d=recent,
        latest_candidate_at=newest,
        latest_promoted_at=promoted,
    )
