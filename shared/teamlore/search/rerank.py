"""Have a language model reorder the best hits. It is asked for, and paid for under the caps."""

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

CANDIDATES = 20
_REPLY_TOKENS = 256


class Order(BaseModel):
    best: Annotated[list[int], asking_for(maxItems=CANDIDATES)]


_QUESTION = StructuredPrompt(
    "You rank search results. Each starts with its number. Reply with one JSON object: "
    '{"best": [the numbers of the results that answer the query, the most useful first]}.',
    Order,
)


def reranker(database: Database, query: Query) -> Chat:
    if (model := chat_model(database.settings, "audit")) is None:
        raise InvalidRequest("Reranking needs a model: set TEAMLORE_MODEL.", code="no_model")
    scope_id = next(iter(query.scope_ids), 0)
    chat = Chat(database, Payer("rerank", scope_id, author=query.author), model)
    chat.max_tokens = min(chat.max_tokens, _REPLY_TOKENS)
    return chat


def reranked(chat: Chat, text: str, hits: list[Hit]) -> list[Hit]:
    """At a cap or in an outage the order stays, and the hits say so."""
    shown = hits[:CANDIDATES]
    if len(shown) < 2:
        return hits
    lines = (f"{number}: {one_line(hit.snippet, 500)}" for number, hit in enumerate(shown, 1))
    try:
        order = _QUESTION.ask(chat, "\n".join([f"Query: {one_line(text, 1_000)}", *lines]))
    except TeamloreError as error:
        for hit in hits:
            hit.why.append(f"not reranked: {error.message}")
        return hits
    chosen = [number - 1 for number in dict.fromkeys(order.best) if 1 <= number <= len(shown)]
    for place in chosen:
        hits[place].why.insert(0, f"chosen by {chat.model.name}")
    scores = [hit.score for hit in hits]
    hits = [hits[place] for place in dict.fromkeys([*chosen, *range(len(hits))])]
    for hit, score in zip(hits, scores, strict=True):
        hit.score = score
    return hits
