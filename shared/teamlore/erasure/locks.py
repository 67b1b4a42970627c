"""Take the locks of an erasure, in the one order: running jobs, sessions, scopes.

Before them comes each scope's gate, which keeps its jobs out until the erasure commits. A job that
was claimed before the gate closed loses its lease. One that is claimed later finds the gate closed
before it reads anything. So no job stores what it made from the erased text.
"""

from collections.abc import Collection

from sqlalchemy import select

from teamlore.db.database import Tx, in_batches
from teamlore.evidence.models import Session
from teamlore.jobs import ledger, scope_gates
from teamlore.jobs.models import Job
from teamlore.memories import store as memories
from teamlore.scopes import epochs
from teamlore.scopes.models import Scope


def stop_and_lock(tx: Tx, scope_ids: Collection[int], session_ids: Collection[int]) -> None:
    """Stop the scopes' jobs, and keep other writers out of these sessions and of the memories."""
    stop_jobs(tx, scope_ids)
    lock_sessions(tx, session_ids)
    lock_scopes(tx, scope_ids)
    # Tells work that is under way, such as a model call, that a purge has happened.
    for batch in in_batches(scope_ids):
        epochs.advance(tx, Scope.id.in_(batch))


def stop_jobs(tx: Tx, scope_ids: Collection[int]) -> None:
    """Close the scopes' gates, and queue their running jobs again.

    It waits for the jobs that are committing, so call it before locking a session or a scope.
    Calling it again later is safe, since no job has got past the gate.
    """
    scope_gates.close(tx, scope_ids)
    for batch in in_batches(scope_ids):
        ledger.take_back_running(tx, Job.scope_id.in_(batch))


def lock_sessions(tx: Tx, session_ids: Collection[int]) -> None:
    """Lock the sessions' rows, and reload them."""
    # The reload would overwrite changes that are not flushed yet.
    tx.flush()
    # An upload locks a conversation's private part before its public one.
    for is_in_turn in (Scope.owner.is_not(None), Scope.owner.is_(None)):
        locking = (
            select(Session)
            .join(Scope)
            .where(is_in_turn)
            .order_by(Session.id)
            .with_for_update(key_share=True, of=Session)
            .execution_options(populate_existing=True)
        )
        for batch in in_batches(sorted(session_ids)):
            tx.scalars(locking.where(Session.id.in_(batch))).all()


def lock_scopes(tx: Tx, scope_ids: Collection[int]) -> None:
    for scope_id in sorted(scope_ids):
        memories.lock_scope(tx, scope_id)
