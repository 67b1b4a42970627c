"""Have a language model reorder the best hits. This is opt-in, and counts against spending caps."""

from typing import Annotated

from pydantic import BaseModel

from teamlore.common.text import one_line
from teamlore.db.database import Database
from teamlore.errors import InvalidRequest, TeamloreError
from teamlore.providers.chat import Chat
from teamlore.providers.structured import StructuredPrompt, asking_for
from teamlore.search.query import Hit, Query
from teamlore.spend.budgets import Payer
from teamlore.spend.catalog import chat_model

# How many hits the model is shown.
CANDIDATES = 20
_MAX_QUERY_CHARS = 1_000
_MAX_SNIPPET_CHARS = 500


class Order(BaseModel):
    best: Annotated[list[int], asking_for(maxItems=CANDIDATES)]


_PROMPT = StructuredPrompt(
    "You rank search results. Each starts with its number. Reply with one JSON object: "
    '{"best": [the numbers of the results that answer the query, the most useful first]}.',
    Order,
)


def reranker(database: Database, query: Query) -> Chat:
    """Open a chat with the audit model, charged to the query's first scope."""
    model = chat_model(database.settings, "audit")
    if model is None:
        raise InvalidRequest("Reranking needs a model: set TEAMLORE_MODEL.", code="no_model")
    # With no scope there are no hits and no call, so the placeholder 0 is never charged.
    scope_id = query.scope_ids[0] if query.scope_ids else 0
    return Chat(database, Payer("rerank", scope_id, author=query.author), model)


def rerank_hits(chat: Chat, text: str, hits: list[Hit]) -> list[Hit]:
    """Put the hits that the model chooses first. If the call fails, add the error to each `why`."""
    if len(hits) < 2:
        return hits
    try:
        chosen = _ask_for_the_best(chat, text, hits[:CANDIDATES])
    except TeamloreError as error:
        return not_reranked(hits, error.message)

    for position in chosen:
        hits[position].why.insert(0, f"chosen by {chat.model.name}")
    others = [position for position in range(len(hits)) if position not in chosen]
    reordered = [hits[position] for position in chosen + others]
    # Each place keeps its score, so that scores still fall from the first hit to the last.
    scores = [hit.score for hit in hits]
    for hit, score in zip(reordered, scores, strict=True):
        hit.score = score
    return reordered


def not_reranked(hits: list[Hit], reason: str) -> list[Hit]:
    """Leave the hits in their order, and add the reason to each `why`."""
    for hit in hits:
        hit.why.append(f"not reranked: {reason}")
    return hits


def _ask_for_the_best(chat: Chat, text: str, hits: list[Hit]) -> list[int]:
    """Return the positions of the hits that the model chooses, without repeats or made-up ones."""
    lines = [f"Query: {one_line(text, _MAX_QUERY_CHARS)}"]
    for number, hit in enumerate(hits, start=1):
        lines.append(f"{number}: {one_line(hit.snippet, _MAX_SNIPPET_CHARS)}")
    order = _PROMPT.ask(chat, "\n".join(lines))
    return [number - 1 for number in dict.fromkeys(order.best) if 1 <= number <= len(hits)]
