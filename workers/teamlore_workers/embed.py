"""Embed a scope's next chunks."""

from dataclasses import replace
from itertools import takewhile

from teamlore.errors import Unavailable
from teamlore.jobs import ledger
from teamlore.jobs.kinds import Embed
from teamlore.jobs.leases import Park
from teamlore.jobs.models import Lane
from teamlore.search import embeddings
from teamlore.search.vectors.store import Point
from teamlore.spend import batches
from teamlore_workers.run import Run

CHUNKS_PER_JOB = 64
_OUTAGES = ("embedding_model_unavailable", "vectors_unavailable")
_OUTAGE_SECONDS = 60


def embed(run: Run, job: Embed) -> None:
    services, scope_id = run.services, run.lease.scope_id
    model = services.settings.embedding_model
    with run.read() as tx:
        wanted = CHUNKS_PER_JOB + 1 if services.settings.embeds else 0
        pending = embeddings.pending(tx, model, scope_id, wanted)
        chunks, payer = pending[:CHUNKS_PER_JOB], run.payer()
        if chunks and services.embedder.is_paid:
            # One call has one payer. What a cancelled batch left goes under the usual caps.
            batch_id = chunks[0].batch_id
            chunks = list(takewhile(lambda chunk: chunk.batch_id == batch_id, chunks))
            payer = replace(
                payer, batch_id=None if batches.is_cancelled(tx, batch_id) else batch_id
            )
        vectors = embeddings.load(tx, model, {chunk.content_hash for chunk in chunks})

    texts = {each.content_hash: each.text for each in chunks if each.content_hash not in vectors}
    try:
        fresh = services.embedder.embed(texts, payer)
        vectors |= fresh
        if services.vector_server:
            # Before the fence, and harmless to repeat: a chunk's point never changes.
            services.vector_server.upsert(
                [
                    Point(each.id, scope_id, each.source, vectors[each.content_hash])
                    for each in chunks
                ]
            )
    except Unavailable as outage:
        if outage.code not in _OUTAGES:
            raise
        raise Park(outage.message, code=outage.code, seconds=_OUTAGE_SECONDS) from outage

    with run.finish() as tx:
        embeddings.save(tx, model, fresh)
        embeddings.advance(tx, model, chunks)
        if len(pending) > len(chunks):
            ledger.request(tx, Embed(), ledger.JobOptions(lane=Lane.BULK), scope_id=scope_id)
        run.result = {"embedded": len(chunks)}
