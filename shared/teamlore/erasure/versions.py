"""Erase some versions of the memories that outlive a purge."""

from sqlalchemy import delete

from teamlore.db.database import Tx
from teamlore.erasure import tombstones
from teamlore.erasure.deletion import Deleter, rows_where
from teamlore.erasure.plans import Plan
from teamlore.memories import seals
from teamlore.memories import store as memories
from teamlore.memories.models import ACTIVE, Memory, MemoryVersion, Trust
from teamlore.review import proposals

_FLAG_REASON = "What this memory came from was purged. Approve to keep it, or purge it too."
_ROLLED_BACK_REASON = "Its later versions came from a forgotten conversation. Does this still hold?"
# A temporary status, which `_roll_back` overwrites before the commit.
_BEING_ROLLED_BACK = "purged"


def erase(tx: Tx, plan: Plan) -> None:
    changed = rows_where(tx, Memory, Memory.id, plan.trimmed.keys() | plan.rolled_back.keys())
    Deleter(tx, plan.scope_id).forget_usage(changed)
    for memory in changed:
        if memory.id in plan.trimmed:
            _delete_versions(tx, memory, plan.trimmed[memory.id], memory.version - 1)
        else:
            _delete_versions(tx, memory, plan.rolled_back[memory.id], memory.version)
            _roll_back(tx, memory, memories.history(tx, memory)[-1])
        seals.reseal(tx.settings, memories.history(tx, memory))


def flag(tx: Tx, plan: Plan, author: str) -> None:
    """Put each reviewed memory that stays in the review queue, as a proposal of its wording."""
    reason = _FLAG_REASON if plan.target.keeps_reviewed else _ROLLED_BACK_REASON
    for memory in rows_where(tx, Memory, Memory.id, plan.flagged):
        proposals.propose_change(tx, memory, memories.wording_of(memory), author, reason)


def _delete_versions(tx: Tx, memory: Memory, first: int, last: int) -> None:
    versions = delete(MemoryVersion).filter_by(memory_id=memory.id)
    versions = versions.where(MemoryVersion.version.between(first, last))
    times = tx.scalars(versions.returning(MemoryVersion.created_at)).all()
    tombstones.add(tx, [tombstones.of_version(memory.uuid, time) for time in times])


def _roll_back(tx: Tx, memory: Memory, version: MemoryVersion) -> None:
    """Give a memory the wording of an earlier version. An inactive one is not revived."""
    status = version.status if memory.status == ACTIVE else memory.status
    # So that the write below adds a version even if the words are the same.
    memory.status = _BEING_ROLLED_BACK
    memories.write(
        tx,
        memory.scope_id,
        memories.wording_in(memory, version),
        trust=Trust(version.trust),
        author=version.author,
        status=status,
        reason="Its later versions were purged.",
    )
