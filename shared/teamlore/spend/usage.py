"""Reports on the record of provider calls."""

from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass
from datetime import date
from typing import Any, Literal

from sqlalchemy import ColumnElement, Select, case, func, select
from sqlalchemy.orm import InstrumentedAttribute

from teamlore.db.database import Tx
from teamlore.db.listing import Listing
from teamlore.scopes import namespaces
from teamlore.scopes.models import Scope, ScopeIds, ScopeType
from teamlore.spend.models import Outcome, ProviderCall

Grouping = Literal["day", "repo", "person", "model", "kind", "job"]

# The key of the group of calls whose person or scope the reader may not know.
HIDDEN = "(private)"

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
    # Of the calls that have ended, as the tokens are.
    cost: int = 0
    # The part of the cost that is a worst case, and not a provider's report.
    assumed_cost: int = 0
    # The part of the cost that batches spent.
    batch_cost: int = 0
    # The worst case of the calls in flight. It is no part of the cost.
    reserved: int = 0

    def __add__(self, other: "Sums") -> "Sums":
        pairs = zip(astuple(self), astuple(other), strict=True)
        return Sums(*map(sum, pairs))


def listing(calls: CallFilter) -> Listing[ProviderCall]:
    """List these calls, newest first."""
    statement = select(ProviderCall).where(*calls.conditions())
    return Listing(statement, by=ProviderCall.id, descending=True)


def total(tx: Tx, calls: CallFilter) -> Sums:
    """Add up these calls."""
    return _sums(tx.execute(_select_sums(calls)).one())


def totals_by(
    tx: Tx, calls: CallFilter, grouping: Grouping, visible: ScopeIds | None = None
) -> dict[str | None, Sums]:
    """Add up these calls in groups, in the order of the groups' keys.

    Calls outside the `visible` scopes are counted, but no key names their person or their scope.
    """
    key = _group_key(grouping, visible).label("group_key")
    statement = _select_sums(calls).add_columns(key)
    if grouping == "repo":
        statement = statement.join(Scope)
    rows = tx.execute(statement.group_by("group_key").order_by(key.nulls_last()))
    # Each row holds the sums, and then the group's key.
    groups = {group_key: _sums(sums) for *sums, group_key in rows}
    return _with_namespaces_in_repos(groups) if grouping == "repo" else groups


def _with_namespaces_in_repos(groups: dict[str | None, Sums]) -> dict[str | None, Sums]:
    """Add each namespace's sums to its repo's, since they count against that repo's caps."""
    by_repo: dict[str | None, Sums] = {}
    for key, sums in groups.items():
        repo_key, _ = namespaces.split(str(key))
        by_repo[repo_key] = by_repo.get(repo_key, Sums()) + sums
    return by_repo


def _group_key(
    grouping: Grouping, visible: ScopeIds | None
) -> ColumnElement[Any] | InstrumentedAttribute[Any]:
    column = _GROUP_COLUMNS[grouping]
    if visible is None or grouping in ("day", "model", "kind"):
        return column
    may_be_named: ColumnElement[bool] = ProviderCall.scope_id.in_(visible)
    if grouping == "repo":
        # A private scope has its repo's key, and counts against that repo's caps.
        may_be_named |= Scope.type == ScopeType.PRIVATE
    return case((may_be_named, column), else_=HIDDEN)


def _select_sums(calls: CallFilter) -> Select[*tuple[Any, ...]]:
    has_ended = ProviderCall.outcome != Outcome.IN_FLIGHT
    cost = func.sum(ProviderCall.cost)
    # In the order of the fields of `Sums`.
    return (
        select(
            func.count(),
            func.sum(ProviderCall.input_tokens).filter(has_ended),
            func.sum(ProviderCall.output_tokens).filter(has_ended),
            cost.filter(has_ended),
            cost.filter(ProviderCall.outcome == Outcome.UNKNOWN),
            cost.filter(has_ended, ProviderCall.batch_id.is_not(None)),
            cost.filter(~has_ended),
        )
        .select_from(ProviderCall)
        .where(*calls.conditions())
    )


def _sums(row: Sequence[Any]) -> Sums:
    # A sum of no rows is NULL, and PostgreSQL gives the others as decimals.
    return Sums(*(int(value or 0) for value in row))
