"""Showing and changing the caps."""

from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import select

from teamlore.access.principal import Capability
from teamlore.common.money import nanos, usd
from teamlore.common.shapes import Shape
from teamlore.errors import InvalidRequest
from teamlore.scopes.models import Scope
from teamlore.spend import budgets
from teamlore.spend.budgets import DAY, JOB_TOKENS, MONTH
from teamlore_gateway.arguments import Dollars, Request, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.registry import OPERATOR, operation
from teamlore_gateway.views import InScope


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


@operation(Capability.READ, OPERATOR)
def get_budgets(call: Call, request: Request) -> Budgets:
    """Every cap, with what is spent against it in the current UTC day or month."""
    caps = budgets.limits(call.tx)

    def allowance(limit: str) -> Allowance:
        return Allowance(
            cap_usd=usd(caps[limit]) if limit in caps else None, spent_usd=call.spent(limit)
        )

    day = allowance(DAY)
    if DAY not in caps:
        day = allowance(budgets.UNBATCHED_DAY)
        day.cap_usd, day.is_default = usd(budgets.DEFAULT_DAY_CAP), True
    capped = call.tx.scalars(
        select(Scope)
        .where(Scope.id.in_(budgets.capped_scopes(caps)), Scope.id.in_(call.reach))
        .order_by(Scope.id)
    ).all()
    return Budgets(
        day=day,
        month=allowance(MONTH),
        scopes=[
            ScopeBudget(
                scope_type=scope.type,
                scope_key=scope.key,
                day=allowance(budgets.scope_limit(scope.id, DAY)),
                month=allowance(budgets.scope_limit(scope.id, MONTH)),
            )
            for scope in capped
        ],
        job_tokens=caps.get(JOB_TOKENS, budgets.DEFAULT_JOB_TOKENS),
    )


class SetBudgets(Scoped):
    usd_per_day: Dollars | None = None
    usd_per_month: Dollars | None = None
    job_tokens: Annotated[int, Field(ge=1, le=10**12)] | None = None
    unset: list[Literal["usdPerDay", "usdPerMonth", "jobTokens"]] = Field(default_factory=list)


@operation(Capability.OPERATOR, OPERATOR)
def set_budgets(call: Call, request: SetBudgets) -> Budgets:
    """Change caps at once, for everything or for the named scope. Parked jobs try again."""
    names = {"usdPerDay": DAY, "usdPerMonth": MONTH, "jobTokens": JOB_TOKENS}
    changes: dict[str, int | None] = {names[name]: None for name in request.unset}
    for name, amount in ((DAY, request.usd_per_day), (MONTH, request.usd_per_month)):
        if amount is not None:
            changes[name] = nanos(amount)
    if request.job_tokens:
        changes[JOB_TOKENS] = request.job_tokens
    if request.names_a_scope or request.cwd or request.repo_path:
        if JOB_TOKENS in changes:
            raise InvalidRequest("The token budget is the same for every job, so name no scope.")
        scope = call.writable_scope(request)
        changes = {budgets.scope_limit(scope.id, name): cap for name, cap in changes.items()}
    else:
        call.principal.require_every_scope()
    budgets.set_limits(call.tx, changes)
    return get_budgets(call, Request())
