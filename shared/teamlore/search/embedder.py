"""Embeddings from whichever model is set: a local one, or a provider's under the budget."""

import time
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

from teamlore.db.database import Database, Tx
from teamlore.errors import TeamloreError, Unavailable
from teamlore.jobs.leases import GiveUp
from teamlore.logs import log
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
# A refusal may have had another cause than the number of texts, so its lesson expires.
_REMEMBERED_SECONDS = 3_600
# litellm sends a request for each text to Amazon's own models. If one failed, the others would be
# billed and lost.
_ONE_TEXT_AT_A_TIME = "amazon."


class Embedder:
    def __init__(self, database: Database) -> None:
        self.model = database.settings.embedding_model
        self._database = database
        # None if the model is a local one.
        self._paid_model = catalog.embedding_model(database.settings)
        # The most texts to send at once since a refusal, and until when by the monotonic clock.
        self._reduced_size = 0
        self._reduced_until = 0.0

    @property
    def is_paid(self) -> bool:
        return self._paid_model is not None

    def embed(self, texts: Mapping[str, str], payer: Payer) -> dict[str, Vector]:
        """Embed texts that are keyed by their content hashes, and key the vectors likewise."""
        if not texts:
            return {}
        if self._paid_model is not None:
            return self._embed_in_parts(self._paid_model, texts, payer)
        vectors = shared_embedder(self.model).embed(list(texts.values()))
        return dict(zip(texts, vectors, strict=True))

    def embed_query(self, query: str, payer: Payer) -> Vector:
        """Embed a query. A search is waiting, so a failure raises `Unavailable` with no retry."""
        if self._paid_model is None:
            return shared_embedder(self.model).embed_query(
                query, wait_seconds=_QUERY_TIMEOUT_SECONDS
            )
        request = _request(
            self._paid_model, [query[:_MAX_QUERY_CHARS]], _QUERY_TIMEOUT_SECONDS, is_query=True
        )
        try:
            vectors = self._metered_call(self._paid_model, payer).make(request, attempts=1)
        except (TeamloreError, ProviderFailure) as error:
            raise Unavailable(error.message) from None
        return vectors[0]

    def _embed_in_parts(
        self, model: catalog.Model, texts: Mapping[str, str], payer: Payer
    ) -> dict[str, Vector]:
        """Send as many texts at once as the provider takes, halving the number when it refuses."""
        with self._database.read() as tx:
            epoch = epochs.of_scope(tx, payer.scope_id)
        size = self._first_size(len(texts))
        vectors: dict[str, Vector] = {}
        while len(vectors) < len(texts):
            part = dict(islice(texts.items(), len(vectors), len(vectors) + size))
            try:
                vectors |= self._embed_part(model, part, payer, epoch)
            except ProviderFailure as failure:
                if len(part) == 1:
                    # This text was the cause, and not the number of texts.
                    self._reduced_until = 0
                    raise GiveUp(
                        f"{self.model} refused the request. {failure.message}", code=failure.code
                    ) from None
                size = len(part) // 2
                self._reduce_size(size)
        return vectors

    def _first_size(self, text_count: int) -> int:
        if _ONE_TEXT_AT_A_TIME in self.model:
            return 1
        if time.monotonic() < self._reduced_until:
            return self._reduced_size
        return text_count

    def _reduce_size(self, size: int) -> None:
        log.warning("embedding_request_halved", model=self.model, texts=size)
        self._reduced_size = size
        self._reduced_until = time.monotonic() + _REMEMBERED_SECONDS

    def _embed_part(
        self, model: catalog.Model, texts: Mapping[str, str], payer: Payer, epoch: int
    ) -> dict[str, Vector]:
        def keep(tx: Tx, vectors: list[Vector]) -> None:
            """Save what was paid for, even if the job fails, unless text was erased meanwhile."""
            if epochs.is_still(tx, payer.scope_id, epoch):
                embeddings.save(tx, self.model, dict(zip(texts, vectors, strict=True)))

        timeout = self._database.settings.model_timeout_seconds
        request = replace(_request(model, list(texts.values()), timeout), keep=keep)
        vectors = self._metered_call(model, payer).make(request)
        return dict(zip(texts, vectors, strict=True))

    def _metered_call(self, model: catalog.Model, payer: Payer) -> MeteredCall:
        # The small request that tests whether a failing provider has recovered.
        probe = _request(model, ["OK"], _QUERY_TIMEOUT_SECONDS)
        return MeteredCall(self._database, payer, model, probe)


def _request(
    model: catalog.Model, texts: list[str], timeout: float, *, is_query: bool = False
) -> ProviderRequest[list[Vector]]:
    # No token is shorter than a byte.
    max_tokens = sum(len(text.encode()) + _FRAMING_TOKENS for text in texts)
    max_usage = Usage(max_tokens, 0)
    return ProviderRequest(
        max_usage, lambda _: transport.embed(model, texts, timeout, is_query=is_query)
    )
