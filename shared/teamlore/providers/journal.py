"""The journal of replies that were paid for, so that a retry does not pay again."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from sqlalchemy import Boolean, Executable, Text, bindparam, delete, select

from teamlore.db.base import BigInt
from teamlore.db.database import Tx, upsert
from teamlore.providers.models import JournalledReply
from teamlore.providers.transport import Reply
from teamlore.scopes.models import Scope
from teamlore.spend import budgets
from teamlore.spend.budgets import Payer

_IS_THE_SCOPE = Scope.id == bindparam("scope")
_LOOK_UP = (
    select(
        Scope.erasures,
        budgets.REVISION_OF_CAPS.label("revision"),
        JournalledReply.text,
        JournalledReply.cut_off,
        JournalledReply.refused,
    )
    .outerjoin_from(Scope, JournalledReply, JournalledReply.request_hash == bindparam("hash"))
    .where(_IS_THE_SCOPE)
)


class Lookup(NamedTuple):
    """What the journal has for a request, and the state of the store at that time."""

    reply: Reply | None
    # The `Job.waiting_for` to use if a cap parks the job.
    budget_mark: str
    # The scope's purge counter. If it changes before the reply comes, the reply is not stored.
    purge_epoch: int


def look_up(tx: Tx, scope_id: int, request_hash: str) -> Lookup:
    row = tx.connection().execute(_LOOK_UP, {"scope": scope_id, "hash": request_hash}).one()
    reply = None
    if row.text is not None:
        reply = Reply(row.text, row.cut_off, row.refused)
    return Lookup(reply, budgets.mark_of_revision(row.revision), row.erasures)


def add(tx: Tx, payer: Payer, request_hash: str, reply: Reply, purge_epoch: int) -> None:
    """Store a reply, unless it may quote what a purge has erased since it was asked for."""
    tx.execute_and_count(
        _insert_unless_purged(tx.on_sqlite),
        scope=payer.scope_id,
        epoch=purge_epoch,
        hash=request_hash,
        session=payer.session_id,
        reply=reply.text,
        is_cut_off=reply.cut_off,
        is_refused=reply.refused,
    )


def remove(tx: Tx, request_hashes: Sequence[str]) -> None:
    is_listed = JournalledReply.request_hash.in_(request_hashes)
    tx.execute_and_count(delete(JournalledReply).where(is_listed))


@cache
def _insert_unless_purged(on_sqlite: bool) -> Executable:
    columns = {
        "scope_id": Scope.id,
        "request_hash": bindparam("hash", type_=Text),
        "session_id": bindparam("session", type_=BigInt),
        "text": bindparam("reply", type_=Text),
        "cut_off": bindparam("is_cut_off", type_=Boolean),
        "refused": bindparam("is_refused", type_=Boolean),
    }
    row = select(*columns.values()).where(_IS_THE_SCOPE, Scope.erasures == bindparam("epoch"))
    # The row lock waits for a running purge, and blocks the next until this transaction ends.
    locked_row = row.with_for_update(read=True)
    insert = upsert(JournalledReply, on_sqlite).from_select(list(columns), locked_row)
    return insert.on_conflict_do_nothing()
