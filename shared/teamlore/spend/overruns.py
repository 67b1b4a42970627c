"""Calls that cost more than their worst case, and the allowance that later calls reserve.

A provider can bill for more than a request's limits allow, such as reasoning on top of the reply.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from teamlore.db.database import Tx
from teamlore.spend.models import OVERRAN, ProviderCall

# Without an end, one huge overrun would keep a model's jobs parked for good.
REMEMBERED_DAYS = 7
# The next overrun may be larger than any so far.
_MARGIN = 2

_IS_RECENT = ProviderCall.created_at > bindparam("since")
_LARGEST = select(func.max(ProviderCall.overrun)).where(
    OVERRAN, _IS_RECENT, ProviderCall.model == bindparam("model")
)


class Overruns(NamedTuple):
    """One model's recent overruns. Amounts are in nano-dollars."""

    model: str
    calls: int
    total: int
    allowance: int


def allowance(tx: Tx, model_name: str, now: datetime) -> int:
    """Return what a call to this model must reserve on top of its worst case."""
    largest = tx.connection().scalar(_LARGEST, {"model": model_name, "since": _since(now)})
    return _MARGIN * (largest or 0)


def recent(tx: Tx) -> Sequence[Overruns]:
    """List the models that have an allowance now."""
    overrun = ProviderCall.overrun
    by_model = (
        select(ProviderCall.model, func.count(), func.sum(overrun), func.max(overrun))
        .where(OVERRAN, _IS_RECENT)
        .group_by(ProviderCall.model)
        .order_by(ProviderCall.model)
    )
    rows = tx.connection().execute(by_model, {"since": _since(tx.now())})
    return [
        Overruns(model, calls, int(total or 0), _MARGIN * (largest or 0))
        for model, calls, total, largest in rows
    ]


def _since(now: datetime) -> datetime:
    return now - timedelta(days=REMEMBERED_DAYS)
