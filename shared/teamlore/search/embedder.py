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

# What a provider may add around each text.
_FRAMING_TOKENS = 8
_QUERY_TIMEOUT_SECONDS = 10
_MAX_QUERY_CHARS = 2_000


class Embedder:
    def __init__(self, database: Database) -> None:
        self.model = database.settings.embedding_model
        self._database = database
        # None if the model is a local one.
        self._paid_model = catalog.embedding_model(database.settings)

    @property
    def is_paid(self) -> bool:
        return self._paid_model is not None

    def embed(self, texts: Mapping[str, str], payer: Payer) -> dict[str, Vector]:
        """Embed texts that are keyed by their content hashes, and key the vectors likewise."""
        if not texts:
            return {}
        if self._paid_model is None:
            vectors = shared_embedder(self.model).embed(list(texts.values()))
        else:
            vectors = self._embed_with_provider(self._paid_model, texts, payer)
        return dict(zip(texts, vectors, strict=True))

    def embed_query(self, query: str, payer: Payer) -> Vector:
        """Embed a query. A search is waiting, so a failure raises `Unavailable` with no retry."""
        if self._paid_model is None:
            return shared_embedder(self.model).embed_query(
                query, wait_seconds=_QUERY_TIMEOUT_SECONDS
            )
        request = _request(self._paid_model, [query[:_MAX_QUERY_CHARS]], _QUERY_TIMEOUT_SECONDS)
        try:
            vectors = self._metered_call(self._paid_model, payer).make(request, attempts=1)
        except (TeamloreError, ProviderFailure) as error:
            raise Unavailable(error.message) from None
        return vectors[0]

    def _embed_with_provider(
        self, model: catalog.Model, texts: Mapping[str, str], payer: Payer
    ) -> list[Vector]:
        with self._database.read() as tx:
            epoch = epochs.of_scope(tx, payer.scope_id)

        def keep(tx: Tx, vectors: list[Vector]) -> None:
            """Save what was paid for, even if the job fails, unless text was erased meanwhile."""
            if epochs.is_still(tx, payer.scope_id, epoch):
                embeddings.save(tx, self.model, dict(zip(texts, vectors, strict=True)))

        timeout = self._database.settings.model_timeout_seconds
        request = replace(_request(model, list(texts.values()), timeout), keep=keep)
        try:
            return self._metered_call(model, payer).make(request)
        except ProviderFailure as failure:
            raise GiveUp(
                f"{self.model} refused the request. {failure.message}", code=failure.code
            ) from None

    def _metered_call(self, model: catalog.Model, payer: Payer) -> MeteredCall:
        # The small request that tests whether a failing provider has recovered.
        probe = _request(model, ["OK"], _QUERY_TIMEOUT_SECONDS)
        return MeteredCall(self._database, payer, model, probe)


def _request(
    model: catalog.Model, texts: list[str], timeout: float
) -> ProviderRequest[list[Vector]]:
    # No token is shorter than a byte.
    max_tokens = sum(len(text.encode()) + _FRAMING_TOKENS for text in texts)
    max_usage = Usage(max_tokens, 0)
    return ProviderRequest(max_usage, lambda _: transport.embed(model, texts, timeout))
