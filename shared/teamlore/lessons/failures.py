"""Link a failed command to what made it pass, and tell that when it fails again."""

import itertools
from collections.abc import Sequence
from datetime import tzinfo
from typing import NamedTuple

from sqlalchemy import delete, select

from teamlore.common.signatures import digest_of
from teamlore.db.database import Tx
from teamlore.evidence import sessions, withdrawals
from teamlore.evidence.models import IS_KEPT, Event, Session
from teamlore.lessons.fixes import choice, finding, recurrence, wording
from teamlore.lessons.models import Fix
from teamlore.memories import store as memories
from teamlore.memories.models import Memory, Trust
from teamlore.scopes.reach import PRIVATE_MARK, Reach


class Hint(NamedTuple):
    text: str
    signature_digest: str
    # The lesson that says the same, if there is one.
    memory: Memory | None


def record(tx: Tx, session: Session, turns: Sequence[Event]) -> None:
    """Follow the failures in a locked session's next turns."""
    if not turns:
        return
    if any(withdrawals.requests_taken_back(turn) for turn in turns):
        _forget_taken_back(tx, session, through_seq=turns[-1].seq)

    earlier = _turns_before(tx, session, turns[0])
    # The last earlier turn counts again, because the reply that explains a pass follows it.
    first_seq = earlier[-1].seq if earlier else turns[0].seq
    for fix in finding.fixes_in([*earlier, *turns]):
        if fix.seq >= first_seq:
            memories.lock_scope(tx, session.scope_id)
            fix.scope_id = session.scope_id
            tx.merge(fix)
            tx.flush()
            recurrence.learn(tx, session, fix)


def hint(
    tx: Tx,
    reach: Reach,
    command: str,
    signatures: Sequence[str],
    asker: Session | None,
    zone: tzinfo,
) -> Hint | None:
    """Tell the fix of the first of these errors that has one, unless the asker itself made it."""
    for signature, scope_id in itertools.product(signatures, reach.own_ids):
        digest = digest_of(signature)
        mark = f" ({PRIVATE_MARK})" if reach.is_private(scope_id) else ""
        lesson = recurrence.lesson_of(tx, scope_id, digest)
        if _is_silenced(reach, lesson):
            continue
        memory = lesson.memory if lesson else None
        fixes = choice.newest(tx, scope_id, digest)
        others = [fix for fix in fixes if asker is None or fix.session_id != asker.id]
        fix = choice.best(others, command)
        # A person's wording comes first. A lesson also outlives turns that were erased for age.
        if memory and (memory.trust != Trust.DERIVED or not fixes):
            return Hint(wording.lesson_hint(memory, zone) + mark, digest, memory)
        if fix:
            text = wording.hint(
                fix,
                choice.other_way(others, fix),
                lambda session_id: tx.get_one(Session, session_id).external_id,
                zone,
            )
            return Hint(text + mark, digest, memory)
    return None


def digests_with_hints(tx: Tx, reach: Reach, scope_id: int) -> list[str]:
    """List the digests of a scope's signatures for which `hint` may have something to say."""
    digests: set[str] = set()
    if not reach.reviewed_only:
        fixed = select(Fix.signature_digest).filter_by(scope_id=scope_id)
        digests.update(tx.scalars(fixed.distinct()))
    for digest, lesson in recurrence.lessons_by_digest(tx, scope_id).items():
        if _is_silenced(reach, lesson):
            digests.discard(digest)
        elif lesson.memory:
            digests.add(digest)
    return sorted(digests)


def _is_silenced(reach: Reach, lesson: recurrence.StoredLesson | None) -> bool:
    if lesson and lesson.is_dismissed:
        return True
    memory = lesson.memory if lesson else None
    is_reviewed = memory is not None and memory.trust == Trust.REVIEWED
    return reach.reviewed_only and not is_reviewed


def _turns_before(tx: Tx, session: Session, first: Event) -> list[Event]:
    """Read the turns before `first` that a fix may reach back to, without those taken back."""
    before = select(Event).where(Event.session_id == session.id, Event.seq < first.seq, IS_KEPT)
    newest = tx.scalars(before.order_by(Event.seq.desc()).limit(finding.SPAN + 1)).all()
    # If the new turns start with a rewind, it reaches into these.
    return withdrawals.standing([*reversed(newest), first])[:-1]


def _forget_taken_back(tx: Tx, session: Session, through_seq: int) -> None:
    memories.lock_scope(tx, session.scope_id)
    turns = sessions.window(tx, session.id, 0, through_seq)
    standing_seqs = {turn.seq for turn in withdrawals.standing(turns)}
    taken_back_ids = {turn.external_id for turn in turns if turn.seq not in standing_seqs}
    for fix in tx.scalars(select(Fix).filter_by(session_id=session.id)).all():
        if fix.seq not in standing_seqs:
            recurrence.withdraw(tx, session, fix, taken_back_ids)
            tx.execute(delete(Fix).filter_by(session_id=session.id, seq=fix.seq))
