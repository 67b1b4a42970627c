"""Store, index, read and erase the digests of edits."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from sqlalchemy import Executable, bindparam, delete, exists, func, insert, select, union_all

from teamlore.blame.models import LineEdit, LinePosting
from teamlore.common import facts
from teamlore.common.line_digests import Written
from teamlore.db.database import Tx, in_batches
from teamlore.evidence.edits import normal_path
from teamlore.evidence.models import IS_KEPT, Event, Session

# No more edits are read for one digest, so a look-up does not slow down as the history grows.
MAX_POSTINGS = 24
_DIGESTS_AT_ONCE = 16
_DIGEST_SLOTS = [f"digest{number}" for number in range(_DIGESTS_AT_ONCE)]
# It matches nothing, since no digest is negative.
_NO_DIGEST = -1
_MAX_SALTS = 20

_IS_ITS_TURN = (
    (Event.session_id == LineEdit.session_id)
    & (Event.external_id == LineEdit.external_id)
    & IS_KEPT
)


class StoredEdit(NamedTuple):
    turn: Event
    path: str
    written: Written


def record(
    tx: Tx, session: Session, salt: str, by_turn_id: Mapping[str, Written], author: str | None
) -> int:
    """Add digests to the edits of a locked session that have none, and count those edits.

    With an `author`, only that person's turns get any. A turn that was erased gets none, nor does
    one that a fork copied, which is stored with the parent.
    """
    has_digests = exists().where(_IS_ITS_TURN)
    turns = select(Event.external_id, Event.details).where(
        Event.session_id == session.id, Event.external_id.in_(by_turn_id), IS_KEPT, ~has_digests
    )
    if author is not None:
        turns = turns.where(Event.author == author)
    edits = [
        LineEdit(
            scope_id=session.scope_id,
            session_id=session.id,
            external_id=turn.external_id,
            salt=salt,
            written=by_turn_id[turn.external_id].as_json(),
        )
        for turn in tx.execute(turns.order_by(Event.seq))
        if isinstance(facts.fact_in(turn.details), facts.FileChanged)
    ]
    tx.add_all(edits)
    tx.flush()
    index(tx, edits)
    return len(edits)


def index(tx: Tx, edits: Iterable[LineEdit]) -> None:
    rows = []
    for edit in edits:
        hunks = Written.model_validate(edit.written).hunks
        digests = {digest for hunk in hunks for digest in hunk.added + hunk.statements}
        rows += [
            {"scope_id": edit.scope_id, "digest": digest, "edit_id": edit.id} for digest in digests
        ]
    if rows:
        tx.connection().execute(insert(LinePosting), rows)


def drop_orphans(tx: Tx, *session_ids: int) -> int:
    """Delete the digests of these sessions' edits whose turns are gone, and count those edits."""
    is_orphan = LineEdit.session_id.in_(session_ids) & ~exists().where(_IS_ITS_TURN)
    orphan_ids = tx.scalars(select(LineEdit.id).where(is_orphan)).all()
    for edit_ids in in_batches(orphan_ids):
        tx.execute_and_count(delete(LinePosting).where(LinePosting.edit_id.in_(edit_ids)))
        tx.execute_and_count(delete(LineEdit).where(LineEdit.id.in_(edit_ids)))
    return len(orphan_ids)


def salts(tx: Tx, scope_id: int) -> list[str]:
    """List the salts of a scope's digests: one for each key under which edits were sent to it."""
    found: list[str] = []
    # Each step is one look into the index, where DISTINCT would read all of it.
    lowest = select(func.min(LineEdit.salt)).where(LineEdit.scope_id == scope_id)
    salt = tx.scalar(lowest)
    while salt and len(found) < _MAX_SALTS:
        found.append(salt)
        salt = tx.scalar(lowest.where(LineEdit.salt > salt))
    return found


def edit_ids_by_digest(
    tx: Tx, scope_ids: Sequence[int], digests: Collection[int]
) -> dict[int, list[int]]:
    """Find the edits that added each digest, the last stored first."""
    edit_ids = defaultdict(list)
    for batch in in_batches(digests, _DIGESTS_AT_ONCE):
        # The statement is built once, so a short batch leaves some of its slots unused.
        values = dict.fromkeys(_DIGEST_SLOTS, _NO_DIGEST)
        values.update(zip(_DIGEST_SLOTS, batch, strict=False))
        for scope_id in scope_ids:
            rows = tx.connection().execute(_postings_statement(), {"scope": scope_id, **values})
            for digest, edit_id in rows:
                edit_ids[digest].append(edit_id)
    return {digest: sorted(ids, reverse=True) for digest, ids in edit_ids.items()}


@cache
def _postings_statement() -> Executable:
    newest = (
        select(LinePosting.digest, LinePosting.edit_id)
        .where(LinePosting.scope_id == bindparam("scope"))
        .order_by(LinePosting.edit_id.desc())
        .limit(MAX_POSTINGS)
    )
    parts = [
        newest.where(LinePosting.digest == bindparam(slot)).subquery().select()
        for slot in _DIGEST_SLOTS
    ]
    return union_all(*parts)


def load(tx: Tx, edit_ids: Sequence[int]) -> dict[int, StoredEdit]:
    edits = {}
    with_turns = select(LineEdit.id, LineEdit.written, Event).join(Event, _IS_ITS_TURN)
    for batch in in_batches(edit_ids):
        for edit_id, written, turn in tx.execute(with_turns.where(LineEdit.id.in_(batch))):
            fact = facts.fact_in(turn.details)
            if isinstance(fact, facts.FileChanged):
                edits[edit_id] = StoredEdit(
                    turn, normal_path(fact.path), Written.model_validate(written)
                )
    return edits
