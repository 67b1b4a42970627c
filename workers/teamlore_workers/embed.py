"""Embed a scope's next chunks."""

from teamlore.errors import Unavailable
from teamlore.jobs import ledger
from teamlore.jobs.kinds import Embed
from teamlore.jobs.leases import Park
from teamlore.jobs.models import Lane
from teamlore.search import embeddings
from teamlore.search.vectors.store import Point
from teamlore_workers.run import Run

CHUNKS_PER_JOB = 64
_OUTAGE_SECONDS = 60


def embed(run: Run, job: Embed) -> None:
    services, scope_id = run.services, run.lease.scope_id
    model = services.settings.embedding_model
    with run.read() as tx:
        wanted = CHUNKS_PER_JOB + 1 if services.settings.embeds else 0
        pending = embeddings.pending(tx, model, scope_id, wanted)
        chunks = pending[:CHUNKS_PER_JOB]
        vectors = embeddings.load(tx, model, {chunk.content_hash for chunk in chunks})

    texts = {
        chunk.content_hash: chunk.text for chunk in chunks if chunk.content_hash not in vectors
    }
    try:
        fresh = dict(
            zip(texts, services.embedder.embed([*texts.values()]) if texts else [], strict=True)
        )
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
        raise Park(outage.message, code=outage.code, seconds=_OUTAGE_SECONDS) from outage

    with run.finish() as tx:
        embeddings.save(tx, model, fresh)
        embeddings.advance(tx, model, chunks)
        if len(pending) > len(chunks):
            ledger.request(tx, Embed(), ledger.Terms(lane=Lane.BULK), scope_id=scope_id)
        run.result = {"embedded": len(chunks)}
