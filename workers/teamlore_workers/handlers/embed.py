"""Embed a scope's next chunks, and periodically look for missing vectors."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from teamlore.db.database import Database, Tx
from teamlore.errors import Unavailable
from teamlore.jobs import ledger
from teamlore.jobs.leases import Park, Snooze
from teamlore.jobs.models import Lane
from teamlore.jobs.payloads import Embed
from teamlore.providers.vectors import Vector
from teamlore.scopes import epochs
from teamlore.search import embeddings
from teamlore.search.models import Chunk
from teamlore.search.semantic import server_store
from teamlore.search.vectors.repair import refill
from teamlore.search.vectors.store import Point
from teamlore.spend import batches
from teamlore.spend.budgets import Payer
from teamlore_workers.registry import handler, periodic
from teamlore_workers.run import Run

CHUNKS_PER_JOB = 64
_OUTAGE_CODES = ("embedding_model_unavailable", "vectors_unavailable")
_OUTAGE_RETRY_SECONDS = 60
_SWEEP_SECONDS = 300


@handler(Embed)
def embed(run: Run, job: Embed) -> None:
    settings = run.services.settings
    model = settings.embedding_model
    scope_id = run.lease.scope_id

    with run.read() as tx:
        epoch = epochs.of_scope(tx, scope_id)
        # Read one extra chunk, to learn whether another job is needed.
        limit = CHUNKS_PER_JOB + 1 if settings.embeds else 0
        pending = embeddings.pending(tx, model, scope_id, limit)
        chunks = pending[:CHUNKS_PER_JOB]
        payer = run.payer()
        if chunks and run.services.embedder.is_paid:
            # A call is charged to one batch, so stop at the first chunk of another batch.
            batch_id = chunks[0].batch_id
            chunks = list(takewhile(lambda chunk: chunk.batch_id == batch_id, chunks))
            payer = _payer_for_batch(tx, payer, batch_id)
        stored_vectors = embeddings.load(tx, model, {chunk.content_hash for chunk in chunks})

    missing_texts = {
        chunk.content_hash: chunk.text
        for chunk in chunks
        if chunk.content_hash not in stored_vectors
    }
    try:
        new_vectors = run.services.embedder.embed(missing_texts, payer)
        # This is safe before the lease is checked: sending a chunk's point twice changes nothing.
        _send_to_vector_server(run, chunks, stored_vectors | new_vectors)
    except Unavailable as outage:
        if outage.code not in _OUTAGE_CODES:
            raise
        raise Park(outage.message, code=outage.code, seconds=_OUTAGE_RETRY_SECONDS) from outage

    with run.finish() as tx:
        # A job that started while the vectors were being discarded would mark the gap as embedded.
        if not epochs.is_still(tx, scope_id, epoch):
            raise Snooze("The stored vectors were discarded meanwhile.", seconds=0)
        embeddings.save(tx, model, new_vectors)
        embeddings.advance(tx, model, chunks)
        if len(pending) > len(chunks):
            ledger.request(tx, Embed(), ledger.JobOptions(lane=Lane.BULK), scope_id=scope_id)
        run.result = {"embedded": len(chunks)}


# At startup too, since the model may have changed.
@periodic(seconds=_SWEEP_SECONDS, at_start=True)
def request_missing_vectors(database: Database) -> None:
    if database.settings.embeds:
        with database.write() as tx:
            embeddings.request_missing(tx, database.settings.embedding_model)


@periodic(seconds=_SWEEP_SECONDS)
def refill_vector_server(database: Database) -> None:
    """Send Qdrant the points that it has lost, from the vectors in SQL."""
    if database.settings.embeds and database.settings.qdrant_url:
        with contextlib.closing(server_store(database)) as store:
            refill(database, store)


def _payer_for_batch(tx: Tx, payer: Payer, batch_id: str | None) -> Payer:
    # The remaining chunks of a cancelled batch are charged to the ordinary caps.
    if batches.is_cancelled(tx, batch_id):
        return replace(payer, batch_id=None)
    return replace(payer, batch_id=batch_id)


def _send_to_vector_server(run: Run, chunks: Sequence[Chunk], vectors: dict[str, Vector]) -> None:
    if run.services.vector_server is None:
        return
    points = [
        Point(chunk.id, run.lease.scope_id, chunk.source, vectors[chunk.content_hash])
        for chunk in chunks
    ]
    run.services.vector_server.upsert(points)
