"""The one interface to Qdrant, whether in this process or on a server."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

from teamlore.errors import Unavailable
from teamlore.ids import digest
from teamlore.providers.vectors import Vector

# The only field of a point's payload.
PARTITION_FIELD = "partition"

_NOT_ALPHANUMERIC = re.compile("[^a-z0-9]+")
_MODEL_NAME_CHARS = 48
_DIGEST_CHARS = 12


class RequestRefused(Unavailable):
    """A Qdrant server answered one request with an error. It may still take others."""


class Point(NamedTuple):
    """A chunk's vector. It holds no text: every hit is looked up again in SQL."""

    chunk_id: int
    scope_id: int
    source: int
    vector: Vector


class VectorStore(Protocol):
    """One model's collection, created by the first write."""

    def upsert(self, points: Sequence[Point]) -> None: ...

    def delete(self, chunk_ids: Collection[int]) -> None: ...

    def nearest(
        self,
        vector: Vector,
        scope_ids: Collection[int],
        sources: Collection[int],
        limit: int,
        among: Collection[int] | None = None,
    ) -> dict[int, float]:
        """Return cosine similarities by chunk id, best first. An empty filter matches nothing.

        `among` narrows the search to these chunk ids.
        """

    def count(self, scope_id: int, source: int) -> int: ...

    def close(self) -> None: ...


def collection_name(store_id: str, model: str) -> str:
    """Name a model's collection. Chunk ids repeat across databases, so each has its own."""
    readable = _NOT_ALPHANUMERIC.sub("-", model.lower()).strip("-")
    unique = digest(f"{store_id} {model}")
    return f"teamlore-{readable[-_MODEL_NAME_CHARS:]}-{unique[:_DIGEST_CHARS]}"


def partition(scope_id: int, source: int) -> str:
    """Join a scope and a source into one payload value, so that a query uses a single index."""
    return f"{scope_id}:{int(source)}"


def partitions(scope_ids: Collection[int], sources: Collection[int]) -> list[str]:
    return [partition(scope_id, source) for scope_id in scope_ids for source in sources]
