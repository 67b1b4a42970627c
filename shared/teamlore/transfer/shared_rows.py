"""Reconcile the sessions and memories that both stores of a merge hold."""

import itertools
from collections.abc import Sequence
from operator import itemgetter

from sqlalchemy import exists, select

from teamlore.checkpoints import scheduling
from teamlore.db.database import Tx
from teamlore.erasure import tombstones
from teamlore.errors import InvalidRequest
from teamlore.evidence import integrity, sessions
from teamlore.evidence.models import EventRole, Session
from teamlore.evidence.repeats import without_repeats
from teamlore.evidence.sessions import NewEvent
from teamlore.memories import store as memories
from teamlore.memories import visibility
from teamlore.memories.models import ACTIVE, Memory, MemoryVersion
from teamlore.review import proposals
from teamlore.transfer.format import Row


def require_whole_chain(source: Tx, session_id: int) -> None:
    """Refuse an exported session whose hash chain is broken.

    Its turns get new hashes when they are appended here, which would hide the damage.
    """
    session = source.get_one(Session, session_id)
    fault = integrity.first_fault(source, session)
    if fault:
        raise InvalidRequest(
            f"In the export, event {fault.seq} of {session.external_id} {fault.problem}. "
            "Repair it where it came from.",
            code="invalid_export",
        )


def append_missing_turns(tx: Tx, rows: Sequence[Row]) -> int:
    """Append the exported events that their sessions here lack, and count them."""
    count = 0
    # Each run of consecutive events with one session, author and branch is appended together.
    runs = itertools.groupby(rows, key=itemgetter("session_id", "author", "branch"))
    for (session_id, author, branch), run in runs:
        session = sessions.lock(tx, session_id)
        # An event has no salt once it is erased.
        events = [_as_new_event(row) for row in run if row["salt"]]
        unseen = sessions.unseen(tx, session, events)
        missing = without_repeats(tx, session, unseen, parents=[], author=author)
        if missing:
            sessions.append(tx, session, missing, author=author, branch=branch)
            # Have the new turns distilled now, however few they are.
            session.flush_seq = session.last_seq
            scheduling.schedule_next_window(tx, session)
            count += len(missing)
    return count


def _as_new_event(row: Row) -> NewEvent:
    return NewEvent(
        role=EventRole(row["role"]),
        content=row["content"],
        external_id=row["external_id"],
        created_at=row["created_at"],
        details=row["details"],
    )


def propose_difference(tx: Tx, memory_id: int, exported: Row) -> bool:
    """Propose the exported text of a memory, if the memory here never had that text.

    Returns whether a new proposal was made.
    """
    memories.lock_scope(tx, exported["scope_id"])
    memory = tx.get_one(Memory, memory_id)
    if exported["status"] != ACTIVE or not visibility.is_editable(memory):
        return False
    its_version = tombstones.of_version(exported["uuid"], exported["updated_at"])
    is_purged = tombstones.has(tx, exported["uuid"]) or tombstones.has(tx, its_version)
    if is_purged or _ever_had_content(tx, memory, exported["content"]):
        return False
    wording = memories.wording_of(Memory(**exported))
    is_new = proposals.earlier_change(tx, memory, wording) is None
    reason = "An imported store words this memory differently."
    proposals.propose_change(tx, memory, wording, exported["author"], reason)
    return is_new


def _ever_had_content(tx: Tx, memory: Memory, content: str) -> bool:
    same_text = (MemoryVersion.memory_id == memory.id) & (MemoryVersion.content == content)
    return bool(tx.scalar(select(exists().where(same_text))))
