"""A Qdrant server, through qdrant-client."""

import contextlib
import warnings
from collections.abc import Collection, Iterator, Sequence
from urllib.parse import urlsplit

from qdrant_client import QdrantClient, models
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ApiException, UnexpectedResponse

from teamlore.db.database import in_batches
from teamlore.errors import Unavailable, first_line
from teamlore.providers.vectors import Vector
from teamlore.search.vectors.store import (
    PARTITION_FIELD,
    Point,
    RequestRefused,
    partition,
    partitions,
)
from teamlore.settings import Settings

_TIMEOUT_SECONDS = 5
_IDS_AT_ONCE = 10_000
# About 5 MB of JSON. A server refuses a request of over 32 MiB.
_NUMBERS_PER_REQUEST = 250_000
# A 429 with Retry-After is a `QdrantException`.
_CLIENT_ERRORS = (ApiException, QdrantException)
_ERROR_CODE = "vectors_unavailable"


def connect(settings: Settings) -> QdrantClient:
    key = settings.qdrant_api_key.get_secret_value() if settings.qdrant_api_key else None
    with warnings.catch_warnings():
        # Inside a private network the key travels without TLS on purpose.
        warnings.filterwarnings("ignore", "Api key is used with an insecure connection")
        return QdrantClient(
            settings.qdrant_url, api_key=key, timeout=_TIMEOUT_SECONDS, check_compatibility=False
        )


def ping(settings: Settings) -> None:
    """Raise `Unavailable` unless the server answers."""
    try:
        with contextlib.closing(connect(settings)) as client:
            client.get_collections()
    except _CLIENT_ERRORS as error:
        message = _unavailable(error).message
        if urlsplit(settings.qdrant_url or "").port is None:
            message += " Its URL has no port, so 6333 was used."
        raise Unavailable(message, code=_ERROR_CODE) from None


def _as_struct(point: Point) -> models.PointStruct:
    return models.PointStruct(
        id=point.chunk_id,
        vector=point.vector.tolist(),
        payload={PARTITION_FIELD: partition(point.scope_id, point.source)},
    )


def _in_partitions(wanted: list[str]) -> models.FieldCondition:
    return models.FieldCondition(key=PARTITION_FIELD, match=models.MatchAny(any=wanted))


def _of_stream(scope_id: int, source: int) -> models.Filter:
    return models.Filter(must=[_in_partitions([partition(scope_id, source)])])


def _unavailable(error: Exception) -> Unavailable:
    if isinstance(error, UnexpectedResponse):
        reason = f"{error.status_code}: {_stated_reason(error)}"
        return RequestRefused(f"Qdrant refused a request ({reason}).", code=_ERROR_CODE)
    if isinstance(error, QdrantException):
        return Unavailable(f"Qdrant is busy ({first_line(error)}).", code=_ERROR_CODE)
    return Unavailable(f"Qdrant does not answer ({first_line(error)}).", code=_ERROR_CODE)


def _stated_reason(response: UnexpectedResponse) -> str:
    try:
        return str(response.structured()["status"]["error"])
    except (ValueError, LookupError, TypeError):
        # A refused key, or a proxy's page, is not in Qdrant's JSON.
        return response.reason_phrase


class ServerStore:
    """A `VectorStore` on a server. Any failure to reach it is raised as `Unavailable`."""

    def __init__(self, client: QdrantClient, collection: str) -> None:
        self._client = client
        self._collection = collection
        self._known_to_exist = False
        self._known_to_be_indexed = False

    def upsert(self, points: Sequence[Point]) -> None:
        if not points:
            return
        dimensions = len(points[0].vector)
        with self._reporting_outages():
            if not self._exists():
                self._create(dimensions)
            self._ensure_index()
            for batch in in_batches(points, _NUMBERS_PER_REQUEST // dimensions):
                self._client.upsert(self._collection, [_as_struct(point) for point in batch])

    def delete(self, chunk_ids: Collection[int]) -> None:
        with self._reporting_outages():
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
        conditions: list[models.Condition] = [_in_partitions(wanted)]
        if among is not None:
            conditions.append(models.HasIdCondition(has_id=list(among)))
        with self._reporting_outages():
            if not wanted or not self._exists():
                return {}
            response = self._client.query_points(
                self._collection,
                vector.tolist(),
                query_filter=models.Filter(must=conditions),
                # As in Edge. The server's graph misses results in a filtered search.
                search_params=models.SearchParams(exact=True),
                limit=limit,
                with_payload=False,
            )
        return {int(point.id): point.score for point in response.points}

    def count(self, scope_id: int, source: int) -> int:
        of_stream = _of_stream(scope_id, source)
        with self._reporting_outages():
            # Callers count in order to learn whether the collection was lost, so look again.
            self._known_to_exist = False
            if not self._exists():
                return 0
            self._ensure_index()
            return self._client.count(self._collection, of_stream).count

    def chunk_ids(self, scope_id: int, source: int) -> set[int]:
        of_stream = _of_stream(scope_id, source)
        chunk_ids: set[int] = set()
        offset = None
        with self._reporting_outages():
            while self._exists():
                points, offset = self._client.scroll(
                    self._collection,
                    of_stream,
                    limit=_IDS_AT_ONCE,
                    offset=offset,
                    with_payload=False,
                )
                chunk_ids.update(int(point.id) for point in points)
                if offset is None:
                    break
        return chunk_ids

    def drop(self) -> None:
        """Delete the whole collection. The next write makes it again."""
        with self._reporting_outages():
            self._client.delete_collection(self._collection)
            self._known_to_exist = False

    def close(self) -> None:
        self._client.close()

    def _exists(self) -> bool:
        if not self._known_to_exist:
            self._known_to_exist = self._client.collection_exists(self._collection)
        return self._known_to_exist

    def _create(self, dimensions: int) -> None:
        self._known_to_be_indexed = False
        config = models.VectorParams(size=dimensions, distance=models.Distance.COSINE)
        try:
            self._client.create_collection(self._collection, config)
        except ApiException:
            # Another worker may have created it first.
            if not self._exists():
                raise

    def _ensure_index(self) -> None:
        """Index the partitions, which is harmless to repeat.

        Whoever made the collection may have failed to, and in strict mode no filter works then.
        """
        if not self._known_to_be_indexed:
            self._client.create_payload_index(
                self._collection, PARTITION_FIELD, models.PayloadSchemaType.KEYWORD
            )
            self._known_to_be_indexed = True

    @contextlib.contextmanager
    def _reporting_outages(self) -> Iterator[None]:
        try:
            yield
        except _CLIENT_ERRORS as error:
            self._known_to_exist = False
            self._known_to_be_indexed = False
            raise _unavailable(error) from error
