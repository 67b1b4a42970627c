"""Propose memories from stated rules, corrections and decisions. None is better than junk."""

import re
from collections.abc import Iterator, Sequence

from teamlore.checkpoints.handoff import Suggestion
from teamlore.checkpoints.rules import prompts
from teamlore.checkpoints.rules.prose import lines_of
from teamlore.common.facts import Stopped, fact_in
from teamlore.common.redaction import MARKER
from teamlore.evidence.models import Event, EventRole
from teamlore.memories.keys import key_from_content

MOST_PER_WINDOW = 5

# Category, confidence and reason for each kind of statement.
_KINDS = {
    "rule": ("policy", 0.9, "A person stated this as a standing rule."),
    "correction": ("agent-guidance", 0.75, "A person corrected the agent."),
    "decision": ("decision", 0.85, "This was stated as a decision."),
    "preference": ("preference", 0.7, "A person stated this preference."),
}
# The assistant decides small things all day. Only what it records as settled is worth a review.
_SETTLED = re.compile(r"Decision: |We (?:decided|chose|agreed)\b")


def suggest(events: Sequence[Event]) -> list[Suggestion]:
    found: dict[str, Suggestion] = {}
    for event in _standing(events):
        for statement in _durable_statements(event):
            content = re.sub(r"(?i)^decision: ", "", statement.text)
            content = content[0].upper() + content[1:] if _starts_plainly(content) else content
            category, confidence, reason = _KINDS[statement.kind]
            confidence = confidence if event.role == EventRole.USER else 0.6
            suggestion = Suggestion(
                key=key_from_content(content),
                content=content,
                category=category,
                candidate_type=statement.kind,
                reason=reason,
                confidence=confidence,
                stability=confidence,
                seqs=[],
            )
            found.setdefault(content.lower(), suggestion).seqs.append(event.seq)
    surest_first = sorted(found.values(), key=lambda suggestion: -suggestion.confidence)
    return surest_first[:MOST_PER_WINDOW]


def _standing(events: Sequence[Event]) -> list[Event]:
    """Without plans that were only proposed, and prompts that were taken back."""
    kept: list[Event] = []
    for event in events:
        fact = fact_in(event.details)
        withdrawn = fact.withdrawn_requests if isinstance(fact, Stopped) else 0
        if event.role == EventRole.USER and prompts.retracts(event.content):
            withdrawn = 1
        if withdrawn and (asked := [each.seq for each in kept if each.role == EventRole.USER]):
            kept = [each for each in kept if each.seq < asked[-withdrawn:][0]]
        if not (event.details or {}).get("proposal"):
            kept.append(event)
    return kept


def _durable_statements(event: Event) -> Iterator[prompts.Statement]:
    by_person = event.role == EventRole.USER
    if not (by_person or (event.role == EventRole.ASSISTANT and _SETTLED.search(_plain(event)))):
        return
    for statement in prompts.statements(event.content, lines_of(event.content)):
        settled = by_person or _SETTLED.match(statement.text)
        if statement.durable and settled and MARKER not in statement.text:
            yield statement


def _plain(event: Event) -> str:
    return event.content.replace("**", "")


def _starts_plainly(content: str) -> bool:
    """Capitalising a name such as `pnpm` or `getUser` would change it."""
    openers = (
        "always",
        "never",
        "we",
        "use",
        "don't",
        "do",
        "in",
        "our",
        "let's",
        "i",
        "the",
        "all",
    )
    return content.split()[0] in openers
