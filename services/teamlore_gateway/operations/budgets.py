"""Show and change the spending caps."""

from typing import Annotated, Literal

from pydantic import Field

from teamlore.access import audit_log
from teamlore.access.principal import Capability
from teamlore.common.money import dollars, nanos, usd
from teamlore.common.shapes import Shape
from teamlore.errors import InvalidRequest
from teamlore.scopes.models import Scope
from teamlore.spend import budgets
from teamlore.spend.budgets import DAY, JOB_TOKENS, MONTH, Caps
from teamlore_gateway.arguments import Dollars, Request, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.registry import FOR_OPERATORS, operation
from teamlore_gateway.views import InScope

_LIMITS_BY_ARGUMENT = {"usdPerDay": DAY, "usdPerMonth": MONTH, "jobTokens": JOB_TOKENS}


class Allowance(Shape):
    cap_usd: float | None
    spent_usd: float
    is_default: bool = Field(False, description="Nobody set this cap, so batches are exempt.")


class ScopeBudget(InScope):
    day: Allowance
    month: Allowance


class Budgets(Shape):
    day: Allowance
    month: Allowance
    scopes: list[ScopeBudget]
    job_tokens: int


@operation(Capability.READ, FOR_OPERATORS)
def get_budgets(call: Call, request: Request) -> Budgets:
    """Every cap, with what is spent against it in the current UTC day or month."""
    caps = budgets.limits(call.tx)
    capped_scopes = budgets.capped_scopes_among(call.tx, caps, call.visible_scope_ids)
    return Budgets(
        day=_allowance(call, caps, DAY) if DAY in caps else _default_allowance(call),
        month=_allowance(call, caps, MONTH),
        scopes=[_scope_budget(call, caps, scope) for scope in capped_scopes],
        job_tokens=budgets.job_token_cap(caps),
    )


def _allowance(call: Call, caps: Caps, limit_name: str) -> Allowance:
    return Allowance(
        cap_usd=usd(caps[limit_name]) if limit_name in caps else None,
        spent_usd=budgets.spent_usd(call.tx, call.principal, limit_name),
    )


def _default_allowance(call: Call) -> Allowance:
    """Describe the daily cap that applies if none is set. Batches do not count against it."""
    return Allowance(
        cap_usd=usd(budgets.DEFAULT_DAY_CAP),
        spent_usd=budgets.spent_usd(call.tx, call.principal, budgets.UNBATCHED_DAY),
        is_default=True,
    )


def _scope_budget(call: Call, caps: Caps, scope: Scope) -> ScopeBudget:
    return ScopeBudget(
        scope_type=scope.type,
        scope_key=scope.key,
        day=_allowance(call, caps, budgets.scope_limit(scope.id, DAY)),
        month=_allowance(call, caps, budgets.scope_limit(scope.id, MONTH)),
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
        scope_id = call.writable_scope(request).id
        changes = {budgets.scope_limit(scope_id, name): cap for name, cap in changes.items()}
    else:
        call.principal.require_every_scope()
    budgets.set_limits(call.tx, changes)
    if changes:
        audit_log.record(call.tx, call.principal, "set_budgets", scope_id=scope_id, subject=summary)
    return get_budgets(call, Request())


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
