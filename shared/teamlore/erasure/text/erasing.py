"""Erase a string from the whole store, in the caller's transaction."""

from collections.abc import Sequence
from typing import NamedTuple

from teamlore.common.leaked_text import LeakedText
from teamlore.db.database import Tx
from teamlore.erasure.text import rewriting, search
from teamlore.erasure.text.search import Hit
from teamlore.evidence.models import ErasedText


class Erased(NamedTuple):
    hits: list[Hit]
    # The chunks whose vectors the caller must delete from Qdrant after the commit.
    chunk_ids: list[int]


def erase(tx: Tx, leaked: LeakedText, actor: str) -> Erased:
    hits = search.find(tx, leaked) if leaked.spellings else []
    rewriting.lock(tx, hits)
    if hits and not tx.on_sqlite:
        # Other writers could change the rows until now. SQLite has only one writer.
        hits = search.find(tx, leaked)
        rewriting.lock(tx, hits)
    return Erased(hits, rewriting.rewrite(tx, hits, actor))


def erase_known(tx: Tx, known: Sequence[ErasedText], actor: str) -> Erased:
    """Erase the strings that another store has erased, and so has only the digests of."""
    return erase(tx, search.recognise(tx, known), actor)
