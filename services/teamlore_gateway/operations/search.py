"""Search over memories, checkpoints, candidates and evidence."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.checkpoints.models import Checkpoint
from teamlore.db.database import Tx
from teamlore.evidence.models import Event
from teamlore.memories.models import Memory
from teamlore.review.models import Proposal
from teamlore.search.hybrid import Hit, Mode
from teamlore.search.models import Source
from teamlore.search.tokens import query_terms, terms
from teamlore.shapes import Shape
from teamlore_gateway.arguments import Query, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.registry import AGENT, operation
from teamlore_gateway.views import CandidateView, CheckpointView, EventView, InScope, MemoryView

HitType = Literal["memory", "checkpoint", "candidate", "evidence"]

_RECORDS: dict[Source, tuple[Any, Any]] = {
    Source.MEMORY: (Memory, MemoryView),
    Source.CHECKPOINT: (Checkpoint, CheckpointView),
    Source.CANDIDATE: (Proposal, CandidateView),
    Source.EVIDENCE: (Event, EventView),
}


def _if_present() -> Any:
    return Field(None, exclude_if=lambda value: value is None)


class Search(Scoped):
    query: Query
    limit: Annotated[int, Field(ge=1, le=100)] = 10
    search_scopes: Literal["scope", "repo", "shared", "repo+shared", "local"] = "scope"
    types: list[HitType] = Field(["memory", "checkpoint", "candidate"], min_length=1)
    mode: Mode = "hybrid"


class Retrieval(Shape):
    method: Mode
    keyword_score: float | None
    similarity: float | None


class SearchHit(Shape):
    type: str
    score: float
    snippet: str
    why: list[str]
    retrieval: Retrieval
    source: InScope
    memory: MemoryView | None = _if_present()
    checkpoint: CheckpointView | None = _if_present()
    candidate: CandidateView | None = _if_present()
    evidence: EventView | None = _if_present()


@operation(Capability.READ, AGENT)
def search(call: Call, request: Search) -> list[SearchHit]:
    """Find past decisions, errors, files or work, by words and by meaning. Add "evidence" to types
    to search the turns themselves."""
    wanted = request.scope if request.search_scopes == "scope" else request.search_scopes
    scopes = [call.find_scope(request, scope_type) for scope_type in wanted.split("+")]
    sources = [Source[name.upper()] for name in set(request.types)]
    hits = call.search(scopes, sources, request.query, mode=request.mode, limit=request.limit)
    return described(call.tx, hits, request.query)


def described(tx: Tx, hits: Sequence[Hit], query: str) -> list[SearchHit]:
    asked = query_terms(query)
    return [_describe(tx, hit, asked) for hit in hits]


def _describe(tx: Tx, hit: Hit, asked: list[str]) -> SearchHit:
    model, view = _RECORDS[hit.source]
    record = view.of(tx, tx.get_one(model, hit.source_id))
    method: Mode = "hybrid" if hit.keyword_score else "semantic"
    why = []
    if hit.keyword_score:
        present = set(terms(hit.snippet))
        why.append(f"matches {', '.join(term for term in asked if term in present)}")
    if hit.similarity:
        why.append(f"close in meaning ({hit.similarity:.2f})")
    else:
        method = "keyword"
    return SearchHit(
        type=hit.source.name.lower(),
        score=round(hit.score, 6),
        snippet=hit.snippet,
        why=why,
        retrieval=Retrieval(
            method=method, keyword_score=hit.keyword_score, similarity=hit.similarity
        ),
        source=InScope(scope_type=record.scope_type, scope_key=record.scope_key),
        **{hit.source.name.lower(): record},
    )
