"""The store's record of erased strings, which keeps them out of new turns and imports."""

from collections.abc import Iterable, Sequence

from sqlalchemy import select

from teamlore.common import erased_spellings, leaked_text
from teamlore.common.erased_spellings import ErasedSpelling
from teamlore.db.database import Tx
from teamlore.evidence.models import ErasedText

_ALL = select(ErasedText.digest, ErasedText.salt, ErasedText.length, ErasedText.checksum).where(
    ErasedText.length >= leaked_text.MIN_CHARS
)


def load(tx: Tx) -> Sequence[ErasedSpelling]:
    """List the erased strings. A transaction reads them once."""
    if ErasedText not in tx.info:
        tx.info[ErasedText] = [ErasedSpelling(*row) for row in tx.execute(_ALL)]
    erased: Sequence[ErasedSpelling] = tx.info[ErasedText]
    return erased


def add(tx: Tx, spellings: Iterable[str]) -> None:
    """Record the folded spellings of a string, unless they are recorded already."""
    for erased in erased_spellings.new_among(spellings, load(tx)):
        tx.add(ErasedText(**erased._asdict()))
    del tx.info[ErasedText]
