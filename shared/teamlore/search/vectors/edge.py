"""Qdrant Edge: a collection in a folder, searched exactly, in this process."""

import threading
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import qdrant_edge as edge

from teamlore.providers.vectors import Vector
from teamlore.search.vectors.store import PARTITION_FIELD, Point, partition, partitions


class EdgeStore:
    """A `VectorStore` in a folder. Only one process may have it open."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        # None until the first write, which tells how many dimensions the vectors have.
        self._shard: edge.EdgeShard | None = None
        if folder.is_dir() and any(folder.iterdir()):
            self._shard = edge.EdgeShard.load(str(folder))

    def upsert(self, points: Sequence[Point]) -> None:
        if not points:
            return
        converted = [
            edge.Point(
                point.chunk_id,
                point.vector.tolist(),
                {PARTITION_FIELD: partition(point.scope_id, point.source)},
            )
            for point in points
        ]
        with self._lock:
            if self._shard is None:
                self._shard = self._create(len(points[0].vector))
            self._shard.update(edge.UpdateOperation.upsert_points(converted))

    def delete(self, chunk_ids: Collection[int]) -> None:
        with self._lock:
            if self._shard and chunk_ids:
                self._shard.update(edge.UpdateOperation.delete_points(list(chunk_ids)))

    def nearest(
        self,
        vector: Vector,
        scope_ids: Collection[int],
        sources: Collection[int],
        limit: int,
        among: Collection[int] | None = None,
    ) -> dict[int, float]:
        wanted = edge.MatchAny(partitions(scope_ids, sources))
        conditions: list[Any] = [edge.FieldCondition(PARTITION_FIELD, match=wanted)]
        if among is not None:
            conditions.append(edge.HasIdCondition(set(among)))
        request = edge.QueryRequest(
            limit=limit,
            query=edge.Query.Nearest(vector.tolist()),
            filter=edge.Filter(must=conditions),
            params=edge.SearchParams(exact=True),
        )
        with self._lock:
            points = self._shard.query(request) if self._shard else []
        return {point.id: point.score for point in points if isinstance(point.id, int)}

    def count(self, scope_id: int, source: int) -> int:
        of_stream = edge.FieldCondition(
            PARTITION_FIELD, match=edge.MatchValue(partition(scope_id, source))
        )
        request = edge.CountRequest(exact=True, filter=edge.Filter(must=[of_stream]))
        with self._lock:
            return self._shard.count(request) if self._shard else 0

    def close(self) -> None:
        with self._lock:
            if self._shard:
                self._shard.close()
            self._shard = None

    def _create(self, dimensions: int) -> edge.EdgeShard:
        self._folder.mkdir(parents=True, exist_ok=True)
        config = edge.EdgeConfig(
            vectors=edge.EdgeVectorParams(size=dimensions, distance=edge.Distance.Cosine),
            # 0 turns off the HNSW index, which holds the GIL for many seconds while it is built,
            # and misses results in filtered searches.
            optimizers=edge.EdgeOptimizersConfig(indexing_threshold=0),
        )
        shard = edge.EdgeShard.create(str(self._folder), config)
        shard.update(
            edge.UpdateOperation.create_field_index(PARTITION_FIELD, edge.PayloadSchemaType.Keyword)
        )
        return shard
