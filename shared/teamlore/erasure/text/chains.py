"""Rewrite turns so that their hash chain still verifies.

A chain that was broken before stays broken, so an erasure never hides tampering.
"""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import select, update

from teamlore.db.database import Tx
from teamlore.evidence import chain, integrity
from teamlore.evidence.models import Event, HotRow, Session
from teamlore.ids import digest


def rewrite_turns(
    tx: Tx, session: Session, changes_by_id: Mapping[int, dict[str, Any]], actor: str
) -> None:
    """Change some turns of a locked session, and link those after them again."""
    was_whole = integrity.first_fault(tx, session) is None
    old_previous = chain.START.hash
    new_previous = chain.START.hash
    events = select(Event.__table__).where(Event.session_id == session.id).order_by(Event.seq)
    for row in tx.connection().execute(events).all():
        old = row._asdict()
        changes = changes_by_id.get(old["id"], {})
        if not old["salt"]:
            # A purge may have erased the turn since it was found. Only its link is left.
            changes = {name: value for name, value in changes.items() if name == "branch"}
        new = chain.amend(old, changes, old_previous, new_previous)
        if new != old:
            changed = {name: value for name, value in new.items() if value != old[name]}
            tx.execute_and_count(update(Event).filter_by(id=old["id"]).values(changed))
        if "content" in changes:
            _note_new_content(tx, session, old["seq"], old["content"], new["content"])
        old_previous = old["hash"]
        new_previous = new["hash"]

    if session.chain_head == old_previous:
        session.chain_head = new_previous
    if was_whole and integrity.first_fault(tx, session):
        # The record of an earlier repair describes the old links, so it needs a successor.
        integrity.repair_if_broken(tx, session.scope_id, session.external_id, actor)


def _note_new_content(tx: Tx, session: Session, seq: int, old: str, new: str) -> None:
    growth = len(new) - len(old)
    session.chars += growth
    if seq <= session.distilled_seq:
        session.distilled_chars += growth
    hot_row = update(HotRow).filter_by(session_id=session.id, seq=seq)
    tx.execute_and_count(hot_row.values(content_hash=digest(new)))
