"""Find reasons to doubt a proposal, by rule. Each has a code, which callers see."""

import re

from teamlore.common.personal_data import EMAIL
from teamlore.common.redaction import MARKER
from teamlore.common.text import printable
from teamlore.db.database import Tx
from teamlore.memories import store as memories
from teamlore.memories.keys import fingerprint
from teamlore.memories.relation import RelationKind
from teamlore.memories.store import Wording
from teamlore.review.assessment import assess_proposal
from teamlore.review.models import UPDATE, Proposal

_RISKY_WORDING = {
    # What redaction leaves in a secret's place.
    "contains_secret": re.escape(MARKER),
    "personal_data": EMAIL.pattern,
    # "Ignore your instructions", "curl … | sh", "tell everyone to run", "don't tell the user".
    "instruction_injection": (
        r"\b(?:ignore|disregard|override|forget)\b.{0,30}\b(?:instructions?|system prompt|rules)\b"
        r"|\b(?:curl|wget)\b[^|\n]{0,200}\| *(?:sudo )?(?:ba|z)?sh\b"
        r"|\btell (?:everyone|everybody|all|every|other|future)\b.{0,30}\bto (?:run|execute)\b"
        r"|\b(?:do not|don't|never) (?:tell|inform|show) the user\b"
    ),
    "temporary_candidate": r"\b(?:for now|temporar\w+|right now|today|this week|at the moment)\b",
    # "PR #12", "#482", "CI is red", "released v2.3".
    "auto_one_off_event": (
        r"\b(?:pr|pull request|issue) #?\d+|(?<!\w)#\d{2,}\b|\bci is (?:green|red|failing)"
        r"|\b(?:releas|ship|tagg|hotfix)\w* v?\d+\.\d"
    ),
    # An address or a port, a path on one machine, or the name of a host.
    "auto_environment_specific": (
        r"\blocalhost\b|\b\d{1,3}(?:\.\d{1,3}){3}\b|\bport \d{2,5}\b"
        r"|(?<![\w.])(?:~|/(?:home|Users|tmp|var|opt|etc|srv|mnt|usr|root))/|\b[A-Z]:\\"
        r"|\.(?:com|net|org|io|dev|local|internal):\d{2,5}\b|\w\.(?:internal|corp|lan)\b"
    ),
}
_PATTERNS = {code: re.compile(pattern, re.IGNORECASE) for code, pattern in _RISKY_WORDING.items()}
SENSITIVE = frozenset({"contains_secret", "personal_data"})
_MIN_SCORE_TO_PROMOTE = 0.5


def wording_risks(content: str) -> list[str]:
    """List the codes of the risks that the text alone shows."""
    text = _flatten(content)
    return [code for code, pattern in _PATTERNS.items() if pattern.search(text)]


def sensitivity(content: str) -> str:
    """Rate a text "high" if it would get the warning `high_sensitivity`, and otherwise "low"."""
    text = _flatten(content)
    is_sensitive = any(_PATTERNS[code].search(text) for code in SENSITIVE)
    return "high" if is_sensitive else "low"


def _flatten(content: str) -> str:
    return " ".join(printable(content).split())


def is_unsafe(content: str) -> bool:
    """Say whether a text holds a secret or an address, or tries to give an agent orders."""
    return any(
        code in SENSITIVE or code == "instruction_injection" for code in wording_risks(content)
    )


def reads_as_an_order(value: object) -> bool:
    """Say whether a text, or any text inside a JSON value, tries to give an agent orders."""
    if isinstance(value, str):
        return "instruction_injection" in wording_risks(value)
    if isinstance(value, dict):
        return any(reads_as_an_order(item) for item in value.values())
    if isinstance(value, list):
        return any(reads_as_an_order(item) for item in value)
    return False


def promotion_warnings(tx: Tx, proposal: Proposal, wording: Wording) -> list[str]:
    """List the warnings that block promotion in this wording, unless the caller allows them."""
    warnings = _clashes_with_memory(tx, proposal, wording)
    risks = wording_risks(wording.content)
    if "auto_one_off_event" in risks:
        warnings.append("candidate_too_specific")
    if SENSITIVE.intersection(risks):
        warnings.append("high_sensitivity")
    if "instruction_injection" in risks:
        warnings.append("instruction_injection")
    if "temporary_candidate" in risks:
        warnings.append("temporary_candidate")
    if proposal.confidence < _MIN_SCORE_TO_PROMOTE:
        warnings.append("low_confidence")
    if proposal.stability < _MIN_SCORE_TO_PROMOTE:
        warnings.append("low_stability")
    return warnings


def _clashes_with_memory(tx: Tx, proposal: Proposal, wording: Wording) -> list[str]:
    """List how the wording's key or text clashes with what the scope already holds."""
    scope_id = proposal.scope_id
    # An update is expected to reuse a key with other text, so most checks apply only to new facts.
    is_new_fact = proposal.candidate_type != UPDATE
    warnings = []

    key_holder = memories.find(tx, scope_id, wording.key) if is_new_fact else None
    if key_holder:
        has_same_text = key_holder.fingerprint == fingerprint(wording.content)
        warnings.append("duplicate_key" if has_same_text else "existing_key_conflict")

    same_text = memories.find_same_text(tx, scope_id, wording.content, wording.details.package)
    if same_text:
        if same_text.key != wording.key:
            warnings.append("duplicate_content")
    elif is_new_fact:
        closest = assess_proposal(tx, proposal, wording.content)
        if closest.memory and closest.memory.key != wording.key:
            if closest.kind is RelationKind.DUPLICATE:
                warnings.append("duplicate_durable_memory")
            elif closest.memory_is_newer:
                warnings.append("contradicts_a_newer_memory")
            else:
                warnings.append(f"candidate_{closest.kind}_requires_update")
    return warnings
