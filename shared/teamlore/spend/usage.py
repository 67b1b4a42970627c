"""Reports on the record of provider calls."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import InstrumentedAttribute

from teamlore.db.database import Tx
from teamlore.db.listing import Listing
from teamlore.scopes.models import Scope, ScopeIds
from teamlore.spend.models import Outcome, ProviderCall

Grouping = Literal["day", "repo", "person", "model", "kind", "job"]

_GROUP_COLUMNS: dict[Grouping, InstrumentedAttribute[Any]] = {
    "day": ProviderCall.day,
    "repo": Scope.key,
    "person": ProviderCall.author,
    "model": ProviderCall.model,
    "kind": ProviderCall.kind,
    "job": ProviderCall.job_id,
}


@dataclass(frozen=True)
class CallFilter:
    """The provider calls that match every field that is given. Both days are inclusive."""

    scope_ids: ScopeIds | None = None
    since: date | None = None
    until: date | None = None
    session_ids: Collection[int] | Select[int] | None = None
    batch_id: str | None = None
    kind: str | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        conditions: list[ColumnElement[bool]] = []
        if self.scope_ids is not None:
            conditions.append(ProviderCall.scope_id.in_(self.scope_ids))
        if self.since is not None:
            conditions.append(ProviderCall.day >= self.since.isoformat())
        if self.until is not None:
            conditions.append(ProviderCall.day <= self.until.isoformat())
        if self.session_ids is not None:
            conditions.append(ProviderCall.session_id.in_(self.session_ids))
        if self.batch_id is not None:
            conditions.append(ProviderCall.batch_id == self.batch_id)
        if self.kind is not None:
            conditions.append(ProviderCall.kind == self.kind)
        return conditions


@dataclass(frozen=True)
class Sums:
    """What some calls add up to. Money is in nano-dollars."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: int = 0
    # The part of the cost that is a worst case, and not a provider's report.
    assumed_cost: int = 0


def listing(calls: CallFilter) -> Listing[ProviderCall]:
    """List these calls, newest first."""
    statement = select(ProviderCall).where(*calls.conditions())
    return Listing(statement, by=ProviderCall.id, descending=True)


def total(tx: Tx, calls: CallFilter) -> Sums:
    """Add up these calls."""
    return _sums(tx.execute(_select_sums(calls)).one())


def totals_by(tx: Tx, calls: CallFilter, grouping: Grouping) -> dict[str | None, Sums]:
    """Add up these calls in groups, in the order of the groups' keys."""
    column = _GROUP_COLUMNS[grouping]
    statement = _select_sums(calls).add_columns(column)
    if grouping == "repo":
        statement = statement.join(Scope)
    rows = tx.execute(statement.group_by(column).order_by(column.nulls_last()))
    # Each row holds the sums, and then the group's key.
    return {key: _sums(sums) for *sums, key in rows}


def _select_sums(calls: CallFilter) -> Select[Any, Any, Any, Any, Any]:
    return (
        select(
            func.count(),
            func.sum(ProviderCall.input_tokens),
            func.sum(ProviderCall.output_tokens),
            func.sum(ProviderCall.cost),
            func.sum(ProviderCall.cost).filter(ProviderCall.outcome != Outcome.SETTLED),
        )
        .select_from(ProviderCall)
        .where(*calls.conditions())
    )


def _sums(row: Sequence[Any]) -> Sums:
    calls, input_tokens, output_tokens, cost, assumed_cost = row
    # A sum of no rows is NULL, and PostgreSQL gives the others as decimals.
    return Sums(
        calls=calls,
        input_tokens=int(input_tokens or 0),
        output_tokens=int(output_tokens or 0),
        cost=int(cost or 0),
        assumed_cost=int(assumed_cost or 0),
    )
