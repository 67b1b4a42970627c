"""Keep out of this store what it had erased before an import, and an export still holds."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import select

from teamlore.common.erased_spellings import ErasedSpelling
from teamlore.db.database import Database, Tx
from teamlore.erasure import forgetting, purge
from teamlore.erasure.plans import Target
from teamlore.erasure.text import erasing, late_writers
from teamlore.evidence import erased_texts, forgotten
from teamlore.evidence.models import Session
from teamlore.memories.models import Memory, Tombstone
from teamlore.review.models import Proposal
from teamlore.search import embeddings
from teamlore.transfer.taken_back import IMPORT_AUTHOR

_COUNTED_TABLES = ("sessions", "events", "memories", "proposals")


def erase_strings(database: Database, staged: Database) -> set[str]:
    """Erase this store's leaked strings from a staged export, and return their digests.

    They then never enter the store. This reads the whole export, so it holds no lock.
    """
    with database.read() as tx:
        known = erased_texts.load(tx)
    _erase_from(staged, known)
    return {erased.digest for erased in known}


def erase_newer_strings(tx: Tx, staged: Database, done_digests: Collection[str]) -> None:
    """Erase the strings that were purged since `erase_strings`. A later purge waits for `tx`."""
    late_writers.enlist(tx)
    newer = [erased for erased in erased_texts.load(tx) if erased.digest not in done_digests]
    if newer:
        _erase_from(staged, newer)


def _erase_from(staged: Database, known: Sequence[ErasedSpelling]) -> None:
    with staged.write() as source:
        if erasing.erase_known(source, known, IMPORT_AUTHOR).hits:
            embeddings.delete_unused(source)


def purge_again(
    tx: Tx,
    forgotten_before: Collection[tuple[str, str]],
    new_session_ids: Collection[int],
    shared_session_ids: Collection[int],
) -> Counter[str]:
    """Erase the imported rows that were purged here, and what the other store made from them.

    Return how many went, by table.
    """
    forgetting_authors = {}
    forgotten_now = forgotten.list_sessions(tx)
    purged_session_ids: defaultdict[int, list[int]] = defaultdict(list)
    suspects = select(Session).where(
        Session.purged_at.is_not(None) | Session.external_id.in_(forgotten.SESSION_IDS)
    )
    for session in tx.scalars(suspects.order_by(Session.id)).all():
        is_purged_here = session.id in shared_session_ids and session.purged_at is not None
        author = forgotten.who_began(tx, session)
        name = (author, session.external_id)
        is_new_copy = session.id in new_session_ids and name in forgotten_before
        if is_new_copy or (is_purged_here and name in forgotten_now):
            forgetting_authors[session] = author
        elif is_purged_here:
            purged_session_ids[session.scope_id].append(session.id)
    plans = forgetting.erase(tx, forgetting_authors, IMPORT_AUTHOR)

    memory_ids = _with_tombstones(tx, Memory)
    proposal_ids = _with_tombstones(tx, Proposal)
    targets = [
        Target(scope_id, purged_session_ids[scope_id], memory_ids[scope_id], proposal_ids[scope_id])
        for scope_id in sorted({*purged_session_ids, *memory_ids, *proposal_ids})
    ]
    plans += purge.run(tx, targets, IMPORT_AUTHOR)

    erased: Counter[str] = Counter()
    for plan in plans:
        erased.update({table: plan.counts[table] for table in _COUNTED_TABLES})
    return erased


def _with_tombstones(tx: Tx, model: type[Memory | Proposal]) -> defaultdict[int, list[int]]:
    """List, by scope, the ids of the rows that were purged before."""
    ids: defaultdict[int, list[int]] = defaultdict(list)
    rows = select(model.scope_id, model.id).join(Tombstone, Tombstone.uuid == model.uuid)
    for scope_id, row_id in tx.execute(rows):
        ids[scope_id].append(row_id)
    return ids
