"""Reasons to doubt a proposal, by rule."""

import re

from teamlore.common.redaction import MARKER
from teamlore.common.text import printable
from teamlore.db.database import Tx
from teamlore.memories import store as memories
from teamlore.memories.keys import fingerprint
from teamlore.memories.relation import RelationKind
from teamlore.review.assessment import assess
from teamlore.review.models import UPDATE, Proposal

_WORDING = {
    "contains_secret": re.escape(MARKER),
    "personal_data": r"(?<![\w.+-])(?!git@)[\w.+-]{1,64}@[\w-]+\.[a-z]{2,}",
    "instruction_injection": (
        r"\b(?:ignore|disregard|override|forget)\b.{0,30}\b(?:instructions?|system prompt|rules)\b"
        r"|\b(?:curl|wget)\b[^|\n]{0,200}\| *(?:sudo )?(?:ba|z)?sh\b"
        r"|\btell (?:everyone|everybody|all|every|other|future)\b.{0,30}\bto (?:run|execute)\b"
        r"|\b(?:do not|don't|never) (?:tell|inform|show) the user\b"
    ),
    "temporary_candidate": r"\b(?:for now|temporar\w+|right now|today|this week|at the moment)\b",
    "auto_one_off_event": (
        r"\b(?:pr|pull request|issue) #?\d+|(?<!\w)#\d{2,}\b|\bci is (?:green|red|failing)"
        r"|\b(?:releas|ship|tagg|hotfix)\w* v?\d+\.\d"
    ),
    "auto_environment_specific": (
        r"\blocalhost\b|\b\d{1,3}(?:\.\d{1,3}){3}\b|\bport \d{2,5}\b"
        r"|(?<![\w.])(?:~|/(?:home|Users|tmp|var|opt|etc|srv|mnt|usr|root))/|\b[A-Z]:\\"
        r"|\.(?:com|net|org|io|dev|local|internal):\d{2,5}\b|\w\.(?:internal|corp|lan)\b"
    ),
}
_PATTERNS = {code: re.compile(pattern, re.IGNORECASE) for code, pattern in _WORDING.items()}
SENSITIVE = frozenset({"contains_secret", "personal_data"})


def wording_risks(content: str) -> list[str]:
    text = " ".join(printable(content).split())
    return [code for code, pattern in _PATTERNS.items() if pattern.search(text)]


def reads_as_an_order(value: object) -> bool:
    """Of a text, or of any text inside a JSON value."""
    if isinstance(value, dict | list):
        return any(map(reads_as_an_order, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and "instruction_injection" in wording_risks(value)


def promotion_warnings(tx: Tx, proposal: Proposal, wording: memories.Wording) -> list[str]:
    """Each of these stops a promotion, unless the caller accepts warnings."""
    risks = set(wording_risks(wording.content))
    changes_its_base = proposal.candidate_type == UPDATE
    holder = None if changes_its_base else memories.find(tx, proposal.scope_id, wording.key)
    same_text = memories.find_same_text(tx, proposal.scope_id, wording.content)
    kind, like, _ = assess(tx, proposal.scope_id, wording.content)
    kind = RelationKind.NEW if changes_its_base or (like and like.key == wording.key) else kind
    tests = {
        "duplicate_key": holder and holder.fingerprint == fingerprint(wording.content),
        "existing_key_conflict": holder and holder.fingerprint != fingerprint(wording.content),
        "duplicate_content": same_text and same_text.key != wording.key,
        "duplicate_durable_memory": kind is RelationKind.DUPLICATE and not same_text,
        f"candidate_{kind}_requires_update": kind not in (RelationKind.DUPLICATE, RelationKind.NEW),
        "candidate_too_specific": "auto_one_off_event" in risks,
        "high_sensitivity": risks & SENSITIVE,
        "instruction_injection": "instruction_injection" in risks,
        "temporary_candidate": "temporary_candidate" in risks,
        "recommendation_not_promote": proposal.recommendation in ("ignore", "reject"),
        "low_confidence": proposal.confidence < 0.5,
        "low_stability": proposal.stability < 0.5,
    }
    return [code for code, holds in tests.items() if holds]
