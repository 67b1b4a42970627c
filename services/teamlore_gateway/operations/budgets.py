"""Show and change the spending caps."""

from typing import Annotated, Literal

from pydantic import Field

from teamlore.access import audit_log
from teamlore.access.principal import Capability
from teamlore.common.money import dollars, nanos, usd
from teamlore.common.shapes import Shape
from teamlore.errors import InvalidRequest
from teamlore.scopes import namespaces, tree
from teamlore.scopes.models import Scope, ScopeType
from teamlore.spend import budgets, spent
from teamlore.spend.budgets import DAY, JOB_TOKENS, MONTH, Caps
from teamlore_gateway.arguments import Dollars, Request, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.registry import FOR_OPERATORS, operation
from teamlore_gateway.views import InScope

_LIMITS_BY_ARGUMENT = {"usdPerDay": DAY, "usdPerMonth": MONTH, "jobTokens": JOB_TOKENS}


class Allowance(Shape):
    cap_usd: float | None
    spent_usd: float
    reserved_usd: float = Field(description="The worst case of calls in flight. Not yet spent.")
    is_default: bool = Field(False, description="Nobody set this cap, so batches are exempt.")


class TeamAllowance(Allowance):
    batch_usd: float = Field(description="The part of spentUsd that batches spent.")


class ScopeBudget(InScope):
    day: Allowance
    month: Allowance


class Budgets(Shape):
    day: TeamAllowance
    month: TeamAllowance
    is_partial: bool = Field(description="Day and month count only this token's scopes.")
    scopes: list[ScopeBudget]
    job_tokens: int


@operation(Capability.READ, FOR_OPERATORS)
def get_budgets(call: Call, request: Request) -> Budgets:
    """Every cap, with what is spent in the current UTC day or month."""
    caps = budgets.limits(call.tx)
    capped_scopes = budgets.capped_scopes_among(call.tx, caps, call.visible_scope_ids)
    return Budgets(
        day=_team_allowance(call, caps, DAY),
        month=_team_allowance(call, caps, MONTH),
        is_partial=spent.is_partial(call.principal),
        scopes=[_scope_budget(call, caps, scope) for scope in capped_scopes],
        job_tokens=budgets.job_token_cap(caps),
    )


def _team_allowance(call: Call, caps: Caps, period: str) -> TeamAllowance:
    cap = budgets.team_cap(caps, period)
    sums = spent.in_period(call.tx, period, spent.scopes_counted_for(call.principal))
    return TeamAllowance(
        cap_usd=usd(cap.amount) if cap else None,
        spent_usd=usd(sums.cost),
        reserved_usd=usd(sums.reserved),
        batch_usd=usd(sums.batch_cost),
        is_default=cap is not None and cap.is_default,
    )


def _scope_budget(call: Call, caps: Caps, scope: Scope) -> ScopeBudget:
    return ScopeBudget(
        scope_type=scope.type,
        scope_key=scope.key,
        day=_scope_allowance(call, caps, budgets.scope_limit(scope.id, DAY)),
        month=_scope_allowance(call, caps, budgets.scope_limit(scope.id, MONTH)),
    )


def _scope_allowance(call: Call, caps: Caps, limit_name: str) -> Allowance:
    counter = budgets.period_counter(limit_name, call.tx.now())
    cost, reserved = budgets.spent_and_reserved(call.tx, counter)
    return Allowance(
        cap_usd=usd(caps[limit_name]) if limit_name in caps else None,
        spent_usd=usd(cost),
        reserved_usd=usd(reserved),
    )


class SetBudgets(Scoped):
    usd_per_day: Dollars | None = None
    usd_per_month: Dollars | None = None
    job_tokens: Annotated[int, Field(ge=1, le=10**12)] | None = None
    unset: list[Literal["usdPerDay", "usdPerMonth", "jobTokens"]] = Field(default_factory=list)


@operation(Capability.OPERATOR, FOR_OPERATORS)
def set_budgets(call: Call, request: SetBudgets) -> Budgets:
    """Change caps at once, for everything or for the named scope. Parked jobs try again."""
    changes = _requested_changes(request)
    summary = ", ".join(_describe(name, cap) for name, cap in changes.items())
    scope_id = None
    # A path with no key is an error below. It must not set the caps of the whole team.
    if request.names_a_scope or request.cwd or request.repo_path:
        if JOB_TOKENS in changes:
            raise InvalidRequest("The token budget is the same for every job, so name no scope.")
        scope = call.writable_scope(request)
        if any(cap is not None for cap in changes.values()):
            _refuse_namespace(call, scope)
        scope_id = scope.id
        changes = {budgets.scope_limit(scope_id, name): cap for name, cap in changes.items()}
    else:
        call.principal.require_every_scope()
    budgets.set_limits(call.tx, changes)
    if changes:
        audit_log.record(call.tx, call.principal, "set_budgets", scope_id=scope_id, subject=summary)
    return get_budgets(call, Request())


def _refuse_namespace(call: Call, scope: Scope) -> None:
    """Its calls are booked on its repo, so a cap of its own would hold nothing back."""
    if scope.type != ScopeType.REPO or not namespaces.is_namespace(scope.key):
        return
    if repo := tree.repo_of(call.tx, scope):
        raise InvalidRequest(f"A namespace spends under its repo's caps. Set those of {repo.key}.")


def _describe(limit_name: str, cap: int | None) -> str:
    """Word a change for the audit log, such as "day $5.00"."""
    if cap is None:
        return f"{limit_name} unset"
    if limit_name == JOB_TOKENS:
        return f"{limit_name} {cap}"
    return f"{limit_name} {dollars(usd(cap))}"


def _requested_changes(request: SetBudgets) -> dict[str, int | None]:
    """Return the new amount of each limit that is to change, or None to remove its cap."""
    changes: dict[str, int | None] = {_LIMITS_BY_ARGUMENT[name]: None for name in request.unset}
    if request.usd_per_day is not None:
        changes[DAY] = nanos(request.usd_per_day)
    if request.usd_per_month is not None:
        changes[MONTH] = nanos(request.usd_per_month)
    if request.job_tokens is not None:
        changes[JOB_TOKENS] = request.job_tokens
    return changes
