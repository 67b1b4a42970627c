"""Erase a string from the whole store, in the caller's transaction."""

from collections.abc import Sequence
from typing import NamedTuple

from teamlore.common.erased_spellings import ErasedSpelling
from teamlore.common.leaked_text import LeakedText
from teamlore.db.database import Tx
from teamlore.erasure import locks
from teamlore.erasure.text import rewriting, search
from teamlore.erasure.text.search import Hit


class Erased(NamedTuple):
    hits: list[Hit]
    # The chunks whose vectors the caller must delete from Qdrant after the commit.
    chunk_ids: list[int]


def erase(tx: Tx, leaked: LeakedText, actor: str) -> Erased:
    hits = search.find(tx, leaked) if leaked.spellings else []
    if hits:
        hits = _lock(tx, leaked, hits)
    return Erased(hits, rewriting.rewrite(tx, hits, actor))


def _lock(tx: Tx, leaked: LeakedText, hits: list[Hit]) -> list[Hit]:
    """Lock the scopes and sessions that hold the string, and return the hits under those locks."""
    scope_ids = rewriting.scopes_of(hits)
    session_ids = rewriting.sessions_of(tx, hits)
    if tx.on_sqlite:
        # It has only one writer, so the hits still hold.
        locks.stop_and_lock(tx, scope_ids, session_ids)
        return hits

    while True:
        with tx.begin_nested() as attempt:
            locks.stop_and_lock(tx, scope_ids, session_ids)
            # Other writers could change the rows until now.
            hits = search.find(tx, leaked)
            new_scope_ids = rewriting.scopes_of(hits) - scope_ids
            new_session_ids = rewriting.sessions_of(tx, hits) - session_ids
            if not new_scope_ids and not new_session_ids:
                return hits
            # Adding locks now would break their order, so release these and take them all again.
            attempt.rollback()
        scope_ids |= new_scope_ids
        session_ids |= new_session_ids


def erase_known(tx: Tx, known: Sequence[ErasedSpelling], actor: str) -> Erased:
    """Erase the strings that another store has erased, and so has only the digests of."""
    return erase(tx, search.recognise(tx, known), actor)
