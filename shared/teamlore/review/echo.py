"""Recognise a statement that only repeats what teamlore itself has told an agent."""

from collections.abc import Iterator, Sequence

from teamlore.checkpoints.models import Checkpoint
from teamlore.common.injection import quotes_teamlore
from teamlore.common.tokens import query_terms, terms
from teamlore.db.database import Tx
from teamlore.evidence.models import Event, EventRole
from teamlore.scopes import tree
from teamlore.scopes.models import Scope
from teamlore.search import keyword
from teamlore.search.models import Source

_SHOWN_TO_AGENTS = (Source.MEMORY, Source.CHECKPOINT, Source.CANDIDATE)
_MAX_COMPARED = 20
_MIN_REPEATED_SHARE = 0.75
# Words to ignore, which an agent adds when it repeats a fact: "According to the briefing, …".
_IGNORED_TERMS = frozenset(
    terms(
        "we decided decision chose agreed always note noted recall remember memory briefing "
        "according earlier previously previous session team already teamlore says use"
    )
)


def is_echo(tx: Tx, checkpoint: Checkpoint, content: str, turns: Sequence[Event]) -> bool:
    """Say whether a statement from these turns repeats a line that teamlore may have shown.

    A person's own words are never an echo: they may be correcting what was recalled.
    """
    if any(_is_typed_by_a_person(turn) for turn in turns):
        return False
    stated_terms = set(query_terms(content)) - _IGNORED_TERMS
    for text in _nearest_shown_texts(tx, checkpoint, content):
        for line in text.splitlines():
            repeated_terms = stated_terms.intersection(terms(line))
            if len(repeated_terms) >= _MIN_REPEATED_SHARE * len(stated_terms):
                return True
    return False


def _is_typed_by_a_person(turn: Event) -> bool:
    return turn.role == EventRole.USER and not quotes_teamlore(turn.content)


def _nearest_shown_texts(tx: Tx, checkpoint: Checkpoint, content: str) -> Iterator[str]:
    """Read the closest chunks of the scope and its ancestors, but not the session's own."""
    scope = tx.get_one(Scope, checkpoint.scope_id)
    scope_ids = [scope.id] + [ancestor.id for ancestor in tree.ancestors(tx, scope)]
    for chunk in keyword.best_chunks(tx, scope_ids, _SHOWN_TO_AGENTS, content, _MAX_COMPARED):
        is_own = chunk.source is Source.CHECKPOINT and chunk.session_id == checkpoint.session_id
        if not is_own:
            yield chunk.text
