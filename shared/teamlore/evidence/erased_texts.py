"""Keep erased strings out of new turns, without storing those strings.

Each spelling is stored as its length, a salted digest, and a checksum of one byte. The checksum of
every stretch of a text is quick to compute, so only one stretch in 256 has to be hashed.
"""

import hashlib
import secrets
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from teamlore.common import leaked_text
from teamlore.db.database import Tx
from teamlore.evidence.models import ErasedText

_SALT_BYTES = 16
_ALL = select(ErasedText).where(ErasedText.length >= leaked_text.MIN_CHARS)


def load(tx: Tx) -> Sequence[ErasedText]:
    """List the erased strings. A transaction reads them once."""
    if ErasedText not in tx.info:
        tx.info[ErasedText] = tx.scalars(_ALL).all()
    erased: Sequence[ErasedText] = tx.info[ErasedText]
    return erased


def add(tx: Tx, spellings: Iterable[str]) -> None:
    """Record the folded spellings of a string, unless they are recorded already."""
    known = load(tx)
    for spelling in spellings:
        if any(_digest(erased.salt, spelling) == erased.digest for erased in known):
            continue
        salt = secrets.token_hex(_SALT_BYTES)
        checksum = int(_running_sums(spelling)[-1])
        digest = _digest(salt, spelling)
        tx.add(ErasedText(digest=digest, salt=salt, length=len(spelling), checksum=checksum))
    del tx.info[ErasedText]


def spans_in(text: str, erased_texts: Sequence[ErasedText]) -> list[tuple[int, int]]:
    """Find where a text holds any of these strings."""
    possible = [erased for erased in erased_texts if erased.length <= len(text)]
    if not possible:
        return []
    folded = leaked_text.fold(text)
    sums = _running_sums(folded)
    spans = []
    for erased in possible:
        checksums = sums[erased.length :] - sums[: -erased.length]
        for start in np.flatnonzero(checksums == erased.checksum).tolist():
            end = start + erased.length
            if _digest(erased.salt, folded[start:end]) == erased.digest:
                spans.append((start, end))
    return spans


def erase_from(text: str, erased_texts: Sequence[ErasedText]) -> str:
    return leaked_text.with_markers(text, spans_in(text, erased_texts))


def _running_sums(text: str) -> NDArray[np.uint8]:
    """Add up the first 0, 1, 2... characters, modulo 256."""
    characters = np.frombuffer(f"\0{text}".encode("utf-32-le", "surrogatepass"), "<u4")
    return np.cumsum(characters, dtype=np.uint8)


def _digest(salt: str, spelling: str) -> str:
    return hashlib.sha256(f"{salt}:{spelling}".encode(errors="surrogatepass")).hexdigest()
