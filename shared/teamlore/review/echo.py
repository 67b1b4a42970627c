"""Recognise a statement that only repeats what teamlore itself has told an agent."""

from collections.abc import Sequence

from sqlalchemy import select

from teamlore.checkpoints.models import Checkpoint
from teamlore.common.injection import quotes_teamlore
from teamlore.common.tokens import query_terms, terms
from teamlore.db.database import Tx
from teamlore.evidence.models import Event, EventRole
from teamlore.scopes import tree
from teamlore.scopes.models import Scope
from teamlore.search import keyword
from teamlore.search.models import Chunk, Source

_SHOWN_TO_AGENTS = (Source.MEMORY, Source.CHECKPOINT, Source.CANDIDATE)
_NEAREST = 20
_REPEATED_SHARE = 0.75
# What an agent wraps around a fact when it passes it on.
_FRAMING = frozenset(
    terms(
        "we decided decision chose agreed always note noted recall remember memory briefing "
        "according earlier previously previous session team already teamlore says use"
    )
)


def is_echo(tx: Tx, checkpoint: Checkpoint, content: str, sources: Sequence[Event]) -> bool:
    """A person's own words are never one: they may be correcting what was recalled."""
    if any(each.role == EventRole.USER and not quotes_teamlore(each.content) for each in sources):
        return False
    scope = tx.get_one(Scope, checkpoint.scope_id)
    scope_ids = [each.id for each in (scope, *tree.ancestors(tx, scope))]
    nearest = keyword.best_chunks(tx, scope_ids, _SHOWN_TO_AGENTS, content, _NEAREST)
    its_own = (Chunk.source == Source.CHECKPOINT) & Chunk.source_id.in_(
        select(Checkpoint.id).filter_by(session_id=checkpoint.session_id)
    )
    said = set(query_terms(content)) - _FRAMING
    return any(
        len(said.intersection(terms(line))) >= _REPEATED_SHARE * len(said)
        for text in tx.scalars(select(Chunk.text).where(Chunk.id.in_(nearest), ~its_own))
        for line in text.splitlines()
    )
