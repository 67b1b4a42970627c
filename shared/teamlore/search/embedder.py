"""Embeddings from whichever model is set: a local one, or a provider's under the budget."""

from collections.abc import Mapping
from dataclasses import replace

from teamlore.db.database import Database, Tx
from teamlore.errors import TeamloreError, Unavailable
from teamlore.jobs.leases import GiveUp
from teamlore.providers import transport
from teamlore.providers.failures import ProviderFailure
from teamlore.providers.metered import MeteredCall, ProviderRequest
from teamlore.providers.vectors import Vector
from teamlore.scopes import epochs
from teamlore.search import embeddings
from teamlore.search.local_embedder import shared_embedder
from teamlore.spend import catalog
from teamlore.spend.budgets import Payer
from teamlore.spend.meter import Usage

_FRAMING_TOKENS = 8
_QUERY_SECONDS = 10
_QUERY_CHARS = 2_000


class Embedder:
    def __init__(self, database: Database) -> None:
        self.model = database.settings.embedding_model
        self._database = database
        self._paid = catalog.embedding_model(database.settings)

    @property
    def is_paid(self) -> bool:
        return self._paid is not None

    def embed(self, texts: Mapping[str, str], payer: Payer) -> dict[str, Vector]:
        """Vectors by the content hashes that `texts` is keyed by."""
        if not texts:
            return {}
        if self._paid is None:
            vectors = shared_embedder(self.model).embed([*texts.values()])
            return dict(zip(texts, vectors, strict=True))

        with self._database.read() as tx:
            epoch = epochs.of_scope(tx, payer.scope_id)

        def keep(tx: Tx, vectors: list[Vector]) -> None:
            if epochs.is_still(tx, payer.scope_id, epoch):
                embeddings.save(tx, self.model, dict(zip(texts, vectors, strict=True)))

        timeout = self._database.settings.model_timeout_seconds
        request = replace(_request(self._paid, [*texts.values()], timeout), keep=keep)
        try:
            return dict(zip(texts, self._call(self._paid, payer).make(request), strict=True))
        except ProviderFailure as failure:
            raise GiveUp(
                f"{self.model} refused the request. {failure.message}", code=failure.code
            ) from None

    def embed_query(self, query: str, payer: Payer) -> Vector:
        """Raises `Unavailable` soon, whatever the reason, since a search is waiting."""
        if self._paid is None:
            return shared_embedder(self.model).embed_query(query, wait_seconds=_QUERY_SECONDS)
        request = _request(self._paid, [query[:_QUERY_CHARS]], _QUERY_SECONDS)
        try:
            return self._call(self._paid, payer).make(request, attempts=1)[0]
        except (TeamloreError, ProviderFailure) as error:
            raise Unavailable(error.message) from None

    def _call(self, model: catalog.Model, payer: Payer) -> MeteredCall:
        return MeteredCall(self._database, payer, model, _request(model, ["OK"], _QUERY_SECONDS))


def _request(
    model: catalog.Model, texts: list[str], timeout: float
) -> ProviderRequest[list[Vector]]:
    worst = Usage(sum(len(text.encode()) + _FRAMING_TOKENS for text in texts), 0)
    return ProviderRequest(worst, lambda _: transport.embed(model, texts, timeout))
