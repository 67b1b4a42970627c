"""Recognise an erased string without keeping it. The store and a laptop both do so.

Each spelling is kept as its length, a salted digest, and a checksum of one byte. The checksum of
every stretch of a text is quick to compute, so only one stretch in 256 has to be hashed.
"""

import hashlib
import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from teamlore.common import leaked_text

_SALT_BYTES = 16
_CHECKSUMS = 256


class ErasedSpelling(NamedTuple):
    digest: str
    salt: str
    length: int
    checksum: int

    def matches(self, folded: str) -> bool:
        return _digest(self.salt, folded) == self.digest


def new_among(spellings: Iterable[str], known: Sequence[ErasedSpelling]) -> list[ErasedSpelling]:
    """Make a record of each folded spelling that is not known yet."""
    records = []
    for spelling in spellings:
        if any(erased.matches(spelling) for erased in known):
            continue
        salt = secrets.token_hex(_SALT_BYTES)
        checksum = _running_sums(spelling)[-1]
        records.append(ErasedSpelling(_digest(salt, spelling), salt, len(spelling), checksum))
    return records


def spans_in(text: str, known: Sequence[ErasedSpelling]) -> list[tuple[int, int]]:
    """Find where a text holds any of these strings."""
    possible = [erased for erased in known if erased.length <= len(text)]
    if not possible:
        return []
    folded = leaked_text.fold(text)
    sums = _running_sums(folded)
    spans = []
    for erased in possible:
        for start in _starts_with_checksum(sums, erased):
            end = start + erased.length
            if erased.matches(folded[start:end]):
                spans.append((start, end))
    return spans


def erase_from(text: str, known: Sequence[ErasedSpelling]) -> str:
    return leaked_text.with_markers(text, spans_in(text, known))


def _running_sums(text: str) -> bytes:
    """Add up the first 0, 1, 2... characters, modulo 256."""
    totals = accumulate(map(ord, text), initial=0)
    return bytes(total % _CHECKSUMS for total in totals)


def _starts_with_checksum(sums: bytes, erased: ErasedSpelling) -> Iterator[int]:
    """Find the stretches over which the running sum grows by the spelling's checksum."""
    every_sum = bytes(range(_CHECKSUMS))
    plus_checksum = every_sum[erased.checksum :] + every_sum[: erased.checksum]
    expected_at_ends = sums[: -erased.length].translate(plus_checksum)
    sums_at_ends = sums[erased.length :]
    # This compares all the bytes at once, and leaves a zero where two are equal.
    differences = int.from_bytes(expected_at_ends) ^ int.from_bytes(sums_at_ends)
    for zero in re.finditer(b"\0", differences.to_bytes(len(sums_at_ends))):
        yield zero.start()


def _digest(salt: str, spelling: str) -> str:
    return hashlib.sha256(f"{salt}:{spelling}".encode(errors="surrogatepass")).hexdigest()
