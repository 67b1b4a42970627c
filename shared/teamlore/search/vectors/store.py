"""The one interface to Qdrant, whether in this process or on a server."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

from teamlore.ids import digest
from teamlore.providers.vectors import Vector


class Point(NamedTuple):
    """Holds no text: every hit is looked up again in SQL."""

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
        """Cosine similarities by chunk id, best first. An empty filter matches nothing."""

    def count(self, scope_id: int, source: int) -> int: ...

    def close(self) -> None: ...


def collection_name(store_id: str, model: str) -> str:
    """Point ids mean something only within one database, so its id is part of the name."""
    readable = re.sub("[^a-z0-9]+", "-", model.lower()).strip("-")[-48:]
    return f"teamlore-{readable}-{digest(f'{store_id} {model}')[:12]}"


def partition(scope_id: int, source: int) -> str:
    """One payload value for both filters, so a query uses a single index."""
    return f"{scope_id}:{int(source)}"


def partitions(scope_ids: Collection[int], sources: Collection[int]) -> list[str]:
    return [partition(scope_id, source) for scope_id in scope_ids for source in sources]
