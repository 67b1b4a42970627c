"""Describe the contradictions between memories."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import select

from teamlore.db.database import Tx
from teamlore.memories import visibility
from teamlore.memories.claims import Verdict, judge
from teamlore.memories.models import Memory
from teamlore.sleep import learnings, precedence
from teamlore.sleep.models import Change, ChangeKind
from teamlore.sleep.precedence import Entry

_MAX_CHANGES_READ = 50
# These changes leave both memories active.
_UNSETTLED_KINDS = (ChangeKind.FOUND_CONTRADICTION, ChangeKind.PROPOSED)


def among(tx: Tx, memories: Sequence[Memory]) -> list[str]:
    """Describe each entry of these memories that contradicts an older one, in any of them."""
    holders: dict[int, Entry] = {}
    descriptions = []
    for entry in sorted(precedence.split_into_entries(tx, memories), key=precedence.recency):
        for rival in precedence.rivals_of(entry, holders):
            if _is_contradicted_by(rival, entry):
                descriptions.append(f'"{rival.claim.text}" against "{entry.claim.text}"')
        for key in entry.keys:
            holders[key] = entry
    return descriptions


def _is_contradicted_by(older: Entry, newer: Entry) -> bool:
    return judge(older.claim, newer.claim) in (Verdict.REPLACES, Verdict.MAY_CONTRADICT)


def still_open(tx: Tx, scope_id: int, now: datetime) -> list[str]:
    """List the contradictions that sleep left unresolved, then those in the last reflection."""
    descriptions = []
    for subject_id, other_id in _unsettled_pairs(tx, scope_id):
        subject = _find_recallable(tx, subject_id, now)
        other = _find_recallable(tx, other_id, now)
        if subject and other:
            descriptions.extend(among(tx, list({subject, other})))
    if reflection := learnings.last_reflection(tx, scope_id, now):
        descriptions.extend(reflection.details.contradictions)
    return list(dict.fromkeys(descriptions))


def _unsettled_pairs(tx: Tx, scope_id: int) -> list[tuple[int, int]]:
    """List the ids of the pairs of memories that sleep left as they were, the latest first."""
    rows = tx.execute(
        select(Change.subject_id, Change.other_id)
        .where(Change.scope_id == scope_id, Change.kind.in_(_UNSETTLED_KINDS))
        .order_by(Change.id.desc())
        .limit(_MAX_CHANGES_READ)
    )
    pairs = [(subject_id, other_id) for subject_id, other_id in rows if other_id is not None]
    return list(dict.fromkeys(pairs))


def _find_recallable(tx: Tx, memory_id: int, now: datetime) -> Memory | None:
    memory = tx.get(Memory, memory_id)
    if memory and visibility.is_recallable(memory, now):
        return memory
    return None
