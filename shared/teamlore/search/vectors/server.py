"""A Qdrant server, through qdrant-client."""

import contextlib
import warnings
from collections.abc import Collection, Iterator, Sequence

from qdrant_client import QdrantClient, models
from qdrant_client.http.exceptions import ApiException

from teamlore.errors import Unavailable, first_line
from teamlore.providers.vectors import Vector
from teamlore.search.vectors.store import Point, partition, partitions
from teamlore.settings import Settings


def connect(settings: Settings) -> QdrantClient:
    key = settings.qdrant_api_key.get_secret_value() if settings.qdrant_api_key else None
    with warnings.catch_warnings():
        # Inside a private network the key travels without TLS on purpose.
        warnings.filterwarnings("ignore", "Api key is used with an insecure connection")
        return QdrantClient(settings.qdrant_url, api_key=key, timeout=5, check_compatibility=False)


def ping(settings: Settings) -> None:
    try:
        with contextlib.closing(connect(settings)) as client:
            client.get_collections()
    except ApiException as error:
        raise _unavailable(error) from None


def _in_any(wanted: list[str]) -> models.FieldCondition:
    return models.FieldCondition(key="partition", match=models.MatchAny(any=wanted))


def _unavailable(error: ApiException) -> Unavailable:
    return Unavailable(f"Qdrant does not answer ({first_line(error)}).", code="vectors_unavailable")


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
        self,
        vector: Vector,
        scope_ids: Collection[int],
        sources: Collection[int],
        limit: int,
        among: Collection[int] | None = None,
    ) -> dict[int, float]:
        wanted = partitions(scope_ids, sources)
        conditions: list[models.Condition] = [_in_any(wanted)]
        if among is not None:
            conditions.append(models.HasIdCondition(has_id=list(among)))
        with self._reaching():
            if not wanted or not self._exists():
                return {}
            found = self._client.query_points(
                self._collection,
                vector.tolist(),
                query_filter=models.Filter(must=conditions),
                limit=limit,
                with_payload=False,
            )
        return {int(point.id): point.score for point in found.points}

    def count(self, scope_id: int, source: int) -> int:
        of_stream = models.Filter(must=[_in_any([partition(scope_id, source)])])
        with self._reaching():
            # It is asked in order to learn whether the collection was lost.
            self._seen = False
            return self._client.count(self._collection, of_stream).count if self._exists() else 0

    def chunk_ids(self, scope_id: int, source: int) -> set[int]:
        of_stream = models.Filter(must=[_in_any([partition(scope_id, source)])])
        found: set[int] = set()
        offset = None
        with self._reaching():
            while self._exists():
                points, offset = self._client.scroll(
                    self._collection, of_stream, limit=10_000, offset=offset, with_payload=False
                )
                found.update(int(point.id) for point in points)
                if offset is None:
                    break
        return found

    def drop(self) -> None:
        with self._reaching():
            self._client.delete_collection(self._collection)
            self._seen = False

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
            raise _unavailable(error) from error
