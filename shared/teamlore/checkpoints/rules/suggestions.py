"""Suggest memories from stated rules, corrections and decisions. When in doubt, suggest nothing."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from teamlore.checkpoints.handoff import Suggestion
from teamlore.checkpoints.rules import prompts
from teamlore.checkpoints.rules.prompts import Statement, StatementKind
from teamlore.checkpoints.rules.prose import lines_of
from teamlore.common.redaction import MARKER
from teamlore.evidence import withdrawals
from teamlore.evidence.models import Event, EventRole
from teamlore.memories.keys import key_from_content

MAX_SUGGESTIONS = 5


class _Rating(NamedTuple):
    category: str
    confidence: float
    reason: str


_RATINGS: dict[StatementKind, _Rating] = {
    "rule": _Rating("policy", 0.9, "A person stated this as a standing rule."),
    "correction": _Rating("agent-guidance", 0.75, "A person corrected the agent."),
    "decision": _Rating("decision", 0.85, "This was stated as a decision."),
    "preference": _Rating("preference", 0.7, "A person stated this preference."),
}
_ASSISTANT_CONFIDENCE = 0.6
# Too low for an audit to approve, so a person reads the sentences that came with the statement.
_UNCLEAR_CONFIDENCE = 0.65

# The assistant makes many small decisions. Only those that it words as settled are suggested.
# Example: "We agreed to keep the old route."
_SETTLED = re.compile(r"Decision: |We (?:decided|chose|agreed)\b")
# Example: "Decision: money is stored in cents."
_DECISION_LABEL = re.compile(r"^decision: ", re.IGNORECASE)
# Only these first words are capitalised, since that would change a name like `pnpm` or `getUser`.
_WORDS_TO_CAPITALISE = frozenset("always never we use don't do in our let's i the all".split())


def suggest(events: Sequence[Event]) -> list[Suggestion]:
    """Suggest memories from a window's turns, sorted by falling confidence."""
    suggestions: dict[str, Suggestion] = {}
    for event in still_meant(events):
        for statement in _durable_statements(event):
            suggestion = _as_suggestion(statement, event)
            text = suggestion.content.lower()
            if text in suggestions:
                suggestions[text].seqs.append(event.seq)
            else:
                suggestions[text] = suggestion
    ranked = sorted(suggestions.values(), key=lambda item: item.confidence, reverse=True)
    return ranked[:MAX_SUGGESTIONS]


def still_meant(events: Sequence[Event]) -> list[Event]:
    """Leave out plans that were only proposed, and all that followed a withdrawn prompt."""
    kept: list[Event] = []
    for event in withdrawals.standing(events):
        if event.role == EventRole.USER and prompts.retracts(event.content):
            kept = withdrawals.before_last_requests(kept, 1)
        details = event.details or {}
        if not details.get("proposal"):
            kept.append(event)
    return kept


def _durable_statements(event: Event) -> Iterator[Statement]:
    by_person = event.role == EventRole.USER
    if not by_person and not _may_record_a_decision(event):
        return
    for statement in prompts.statements(event.content, lines_of(event.content)):
        is_settled = by_person or _SETTLED.match(statement.text)
        has_redacted_secret = MARKER in statement.quote
        if is_settled and statement.durable and not has_redacted_secret:
            yield statement


def _may_record_a_decision(event: Event) -> bool:
    """Check cheaply whether a reply is worth parsing, since parsing every reply would be slow."""
    if event.role != EventRole.ASSISTANT:
        return False
    without_bold = event.content.replace("**", "")
    return bool(_SETTLED.search(without_bold))


def _as_suggestion(statement: Statement, event: Event) -> Suggestion:
    content = _DECISION_LABEL.sub("", statement.quote)
    if content.split()[0] in _WORDS_TO_CAPITALISE:
        content = content[0].upper() + content[1:]
    rating = _RATINGS[statement.kind]
    confidence = rating.confidence if event.role == EventRole.USER else _ASSISTANT_CONFIDENCE
    if not statement.is_clear:
        confidence = min(confidence, _UNCLEAR_CONFIDENCE)
    return Suggestion(
        key=key_from_content(content),
        content=content,
        category=rating.category,
        candidate_type=statement.kind,
        reason=rating.reason,
        confidence=confidence,
        stability=confidence,
        seqs=[event.seq],
    )
