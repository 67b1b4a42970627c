"""Erase sessions or memories, and everything that was derived from them.

A purge takes its locks, makes a plan and carries it out. A preview only makes the plan.
"""

from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, delete, null, select, update

from teamlore.checkpoints.models import Checkpoint
from teamlore.db.database import Tx, in_batches
from teamlore.erasure import joined, locks, moves, planning, tombstones, turns, versions
from teamlore.erasure.deletion import Deleter, delete_where, rows_where
from teamlore.erasure.plans import Plan, Target
from teamlore.evidence.models import FEED_SESSIONS, BranchTip, Event, Session
from teamlore.graph import store as graph
from teamlore.jobs import ledger
from teamlore.jobs.models import Job
from teamlore.lessons.models import Use
from teamlore.memories import store as memories
from teamlore.memories.models import Lineage, Memory
from teamlore.providers.models import JournalledReply
from teamlore.review.models import Proposal, Sighting
from teamlore.search import index
from teamlore.sleep.models import ClaimKey
from teamlore.tiers.models import Retrieval


def source_sessions(tx: Tx, memory: Memory) -> Sequence[str]:
    """List the external ids of the sessions that a memory's versions were proposed in."""
    origins = select(Session.external_id).join(Proposal).filter_by(memory_id=memory.id)
    return tx.scalars(origins.distinct()).all()


def preview(tx: Tx, targets: Sequence[Target]) -> list[Plan]:
    """Say what `run` would erase. This only reads."""
    return [planning.plan(tx, target) for target in targets]


def run(tx: Tx, targets: Sequence[Target], author: str) -> list[Plan]:
    """Erase the targets, one for each scope. The caller deletes the vectors after the commit."""
    session_ids: set[int] = set()
    for target in targets:
        session_ids.update(target.session_ids, target.joined_session_ids)
    locks.stop_and_lock(tx, {target.scope_id for target in targets}, session_ids)

    plans = preview(tx, targets)
    for plan in plans:
        _carry_out(tx, plan, author)
        # A reply about one session can quote another, so the scope's whole journal goes.
        tx.execute_and_count(delete(JournalledReply).filter_by(scope_id=plan.scope_id))
    return plans


def run_on_expired(tx: Tx, scope_id: int, is_expired: ColumnElement[bool], limit: int) -> None:
    """Erase memories that were cold too long. They hold no secret, so running jobs go on."""
    # The lock comes first, since one of them may be being restored.
    memories.lock_scope(tx, scope_id)
    expired = select(Memory.id).where(Memory.scope_id == scope_id, is_expired).limit(limit)
    target = Target(scope_id, memory_ids=tx.scalars(expired).all())
    _carry_out(tx, planning.plan(tx, target), author="retention")


def _carry_out(tx: Tx, plan: Plan, author: str) -> None:
    target = plan.target
    if target.is_whole_scope:
        _clear_index(tx, plan)
    moves.apply(tx, plan.moves)
    for session_ids in in_batches(target.session_ids):
        _erase_sessions(tx, plan.scope_id, session_ids)
    _delete_rows(tx, plan)
    if target.person is not None:
        joined.erase(tx, target.joined_session_ids, target.person)
    versions.erase(tx, plan)
    versions.flag(tx, plan, author)
    _delete_leftovers(tx, plan.scope_id)


def _clear_index(tx: Tx, plan: Plan) -> None:
    """Empty the scope's index at once, which spares reading the terms of every chunk."""
    # A session that began while the purge waited for its locks stays, and stays searchable.
    if index.has_only(tx, plan.scope_id, plan.chunks):
        index.clear(tx, plan.scope_id)


def _erase_sessions(tx: Tx, scope_id: int, session_ids: Collection[int]) -> None:
    ledger.cancel_waiting(tx, Job.session_id.in_(session_ids), reason="Its session was purged.")
    turns.erase_sessions(tx, scope_id, session_ids)
    _reset_sessions(tx, session_ids)
    _delete_references(tx, scope_id, session_ids)


def _reset_sessions(tx: Tx, session_ids: Collection[int]) -> None:
    """Leave sessions with nothing to distill, and close those that are not feeds."""
    is_closing = Session.external_id.not_in(FEED_SESSIONS) & Session.purged_at.is_(None)
    resetting = update(Session).values(
        working_context=None,
        conversation_id=None,
        distilled_seq=Session.last_seq,
        flush_seq=Session.last_seq,
        learned_seq=Session.last_seq,
        chars=0,
        distilled_chars=0,
    )
    closing = update(Session).where(is_closing).values(purged_at=tx.now())
    for statement in (resetting, closing):
        # "fetch" brings the sessions that are loaded up to date.
        statement = statement.execution_options(synchronize_session="fetch")
        tx.execute(statement.where(Session.id.in_(session_ids)))


def _delete_references(tx: Tx, scope_id: int, session_ids: Collection[int]) -> None:
    """Delete the rows of other features that point to these sessions or their turns."""
    event_ids = select(Event.id).where(Event.session_id.in_(session_ids))
    tx.execute_and_count(delete(Retrieval).where(Retrieval.hot_id.in_(event_ids)))
    # The audit of a candidate that one of them repeated may quote the repeat.
    repeated_ids = select(Sighting.proposal_id).where(Sighting.session_id.in_(session_ids))
    tx.execute_and_count(update(Proposal).where(Proposal.id.in_(repeated_ids)).values(audit=null()))
    delete_where(tx, Sighting.session_id, session_ids)
    delete_where(tx, BranchTip.session_id, session_ids)
    names = select(Session.external_id).where(Session.id.in_(session_ids))
    tx.execute_and_count(delete(Use).where(Use.scope_id == scope_id, Use.conversation.in_(names)))


def _delete_rows(tx: Tx, plan: Plan) -> None:
    """Delete the plan's proposals, checkpoints and memories, and the links to them."""
    deleter = Deleter(tx, plan.scope_id)
    deleter.delete_proposals(rows_where(tx, Proposal, Proposal.id, plan.proposal_ids))
    deleter.delete_checkpoints(rows_where(tx, Checkpoint, Checkpoint.id, plan.checkpoint_ids))
    deleter.delete_memories(rows_where(tx, Memory, Memory.id, plan.memory_ids))
    tombstones.add(tx, plan.tombstones)

    delete_where(tx, Lineage.source, plan.source_uuids)
    delete_where(tx, Lineage.derived, plan.source_uuids)
    unlinking = update(Proposal).values(action=None, target_key=None, base_version=None)
    for proposal_ids in in_batches(plan.unlinked_proposal_ids):
        tx.execute(unlinking.where(Proposal.id.in_(proposal_ids)))


def _delete_leftovers(tx: Tx, scope_id: int) -> None:
    """Delete the entities and claim keys that could hold erased text."""
    graph.drop_unmentioned(tx, scope_id)
    remaining_ids = select(Memory.id).filter_by(scope_id=scope_id)
    claim_keys = delete(ClaimKey).filter_by(scope_id=scope_id)
    tx.execute_and_count(claim_keys.where(ClaimKey.memory_id.not_in(remaining_ids)))
