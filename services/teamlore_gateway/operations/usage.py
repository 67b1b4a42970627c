"""Report the tokens and money spent on model providers."""

from datetime import date
from functools import partial
from typing import Literal, Self

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.common.money import usd
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.evidence.session_names import ids_of_sessions_named
from teamlore.scopes import namespaces, tree
from teamlore.scopes.models import Scope, ScopeIds, ScopeType
from teamlore.spend import spent, usage
from teamlore.spend.models import ProviderCall
from teamlore.spend.usage import CallFilter, Sums
from teamlore_gateway.arguments import Name, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.paging import Page, ScopedPageRequest, page_of
from teamlore_gateway.registry import FOR_OPERATORS, operation
from teamlore_gateway.views import Record, session_name


class UsageFilter(Scoped):
    since: date | None = None
    until: date | None = None
    session_id: Name | None = None
    batch_id: Name | None = None


def _call_filter(request: UsageFilter, scope_ids: ScopeIds | None) -> CallFilter:
    return CallFilter(
        scope_ids=scope_ids,
        since=request.since,
        until=request.until,
        session_ids=ids_of_sessions_named(request.session_id) if request.session_id else None,
        batch_id=request.batch_id,
    )


class UsageEvent(Record):
    provider: str
    model: str
    kind: str
    session_id: str | None
    job_id: str | None
    batch_id: str | None
    author: str | None
    outcome: str
    error_code: str | None
    input_tokens: int
    output_tokens: int
    cost_usd: float

    @classmethod
    def of(cls, tx: Tx, provider_call: ProviderCall) -> Self:
        scope = tx.get_cached(Scope, provider_call.scope_id)
        return cls(
            scope_type=scope.type,
            scope_key=scope.key,
            id=str(provider_call.id),
            created_at=provider_call.created_at,
            provider=provider_call.provider,
            model=provider_call.model,
            kind=provider_call.kind,
            session_id=session_name(tx, provider_call.session_id),
            job_id=provider_call.job_id,
            batch_id=provider_call.batch_id,
            author=provider_call.author,
            outcome=provider_call.outcome,
            error_code=provider_call.error_code,
            input_tokens=provider_call.input_tokens,
            output_tokens=provider_call.output_tokens,
            cost_usd=usd(provider_call.cost),
        )


class ListUsage(ScopedPageRequest, UsageFilter):
    pass


@operation(Capability.READ, FOR_OPERATORS)
def list_llm_usage_events(call: Call, request: ListUsage) -> list[UsageEvent] | Page[UsageEvent]:
    """Each provider call with its tokens, cost and outcome, newest first."""
    listing = usage.listing(_call_filter(request, call.named_or_visible_scope_ids(request)))
    return page_of(call.tx, request, "llm_usage_events", listing, partial(UsageEvent.of, call.tx))


class Totals(Shape):
    calls: int
    input_tokens: int
    output_tokens: int
    cost_usd: float
    assumed_usd: float = Field(description="The part that is a worst case, and not a report.")
    batch_usd: float = Field(description="The part that batches spent.")
    reserved_usd: float = Field(description="The worst case of calls in flight. Not in costUsd.")

    @staticmethod
    def of(sums: Sums) -> "Totals":
        return Totals(
            calls=sums.calls,
            input_tokens=sums.input_tokens,
            output_tokens=sums.output_tokens,
            cost_usd=usd(sums.cost),
            assumed_usd=usd(sums.assumed_cost),
            batch_usd=usd(sums.batch_cost),
            reserved_usd=usd(sums.reserved),
        )


class Group(Totals):
    key: str | None


def _group(key: str | None, sums: Sums) -> Group:
    return Group(key=key, **dict(Totals.of(sums)))


class RollupRequest(UsageFilter):
    group_by: Literal["day", "repo", "person", "model", "kind"] = "day"


class Rollup(Shape):
    group_by: str
    groups: list[Group]
    totals: Totals
    is_partial: bool = Field(description="It counts only this token's scopes.")


@operation(Capability.READ, FOR_OPERATORS)
def llm_usage_rollup(call: Call, request: RollupRequest) -> Rollup:
    """Provider usage summed by day, repo, person, model or kind of job."""
    calls = _call_filter(request, _scopes_to_sum(call, request))
    sums_by_key = usage.totals_by(call.tx, calls, request.group_by, call.visible_scope_ids)
    return Rollup(
        group_by=request.group_by,
        groups=[_group(key, sums) for key, sums in sums_by_key.items()],
        totals=Totals.of(usage.total(call.tx, calls)),
        is_partial=spent.is_partial(call.principal) and not request.names_a_scope,
    )


def _scopes_to_sum(call: Call, request: UsageFilter) -> ScopeIds | None:
    if request.session_id:
        # Otherwise the sum would show that someone has a private conversation with this id.
        return call.named_or_visible_scope_ids(request)
    if request.names_a_scope:
        return spent.with_private_parts(call.scope_ids(request) + _namespace_ids(call, request))
    return spent.scopes_counted_for(call.principal)


def _namespace_ids(call: Call, request: UsageFilter) -> list[int]:
    """List the namespaces of the repo that a request names, since its caps count them too."""
    name = call.scope_name(request)
    if name.type is not ScopeType.REPO:
        return []
    repo_key = tree.current_key(call.tx, name.key)
    return [scope.id for scope in namespaces.scopes_of(call.tx, repo_key)]
