"""A Qdrant server, through qdrant-client."""

import contextlib
from collections.abc import Collection, Iterator, Sequence

from qdrant_client import QdrantClient, models
from qdrant_client.http.exceptions import ApiException

from teamlore.errors import Unavailable, first_line
from teamlore.search.vectors.store import Point, Vector, partition, partitions


def connect(url: str) -> QdrantClient:
    return QdrantClient(url=url, timeout=5, check_compatibility=False)


class ServerStore:
    def __init__(self, client: QdrantClient, collection: str) -> None:
        self._client = client
        self._collection = collection
        self._seen = False

    def upsert(self, points: Sequence[Point]) -> None:
        if not points:
            return
        converted = [
            models.PointStruct(
                id=point.chunk_id,
                vector=point.vector.tolist(),
                payload={"partition": partition(point.scope_id, point.source)},
            )
            for point in points
        ]
        with self._reaching():
            if not self._exists():
                self._create(len(points[0].vector))
            self._client.upsert(self._collection, converted)

    def delete(self, chunk_ids: Collection[int]) -> None:
        with self._reaching():
            if chunk_ids and self._exists():
                self._client.delete(self._collection, models.PointIdsList(points=list(chunk_ids)))

    def nearest(
        self, vector: Vector, scope_ids: Collection[int], sources: Collection[int], limit: int
    ) -> dict[int, float]:
        wanted = partitions(scope_ids, sources)
        condition = models.FieldCondition(key="partition", match=models.MatchAny(any=wanted))
        with self._reaching():
            if not wanted or not self._exists():
                return {}
            found = self._client.query_points(
                self._collection,
                vector.tolist(),
                query_filter=models.Filter(must=[condition]),
                limit=limit,
                with_payload=False,
            )
        return {int(point.id): point.score for point in found.points}

    def close(self) -> None:
        self._client.close()

    def _exists(self) -> bool:
        self._seen = self._seen or self._client.collection_exists(self._collection)
        return self._seen

    def _create(self, dimensions: int) -> None:
        config = models.VectorParams(size=dimensions, distance=models.Distance.COSINE)
        try:
            self._client.create_collection(self._collection, config)
        except ApiException:
            # Another worker may have been quicker.
            if not self._exists():
                raise
        self._client.create_payload_index(
            self._collection, "partition", models.PayloadSchemaType.KEYWORD
        )

    @contextlib.contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except ApiException as error:
            self._seen = False
            raise Unavailable(
                f"Qdrant does not answer ({first_line(error)}).", code="vectors_unavailable"
            ) from error
