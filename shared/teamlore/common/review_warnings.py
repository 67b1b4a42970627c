"""The warnings of a proposal, in plain words."""

from collections.abc import Mapping
from typing import Any

_SENTENCES = {
    "temporary_candidate": "It reads as true only for now, as with “today” or “this week”.",
    "candidate_too_specific": "It names a single event, such as a pull request or a release.",
    "high_sensitivity": "It holds a redacted secret or an email address.",
    "instruction_injection": "It tries to give orders to the agents that read it.",
    "low_confidence": "It may not be true.",
    "low_stability": "It may not stay true for long.",
    "duplicate_key": "A memory has this key and this text already.",
    "existing_key_conflict": "A memory has this key already, and its text would be replaced.",
    "duplicate_content": "A memory has this text already.",
    "duplicate_durable_memory": "A memory says this already.",
    "contradicts_a_newer_memory": "It contradicts a memory that was said later.",
    "candidate_supersedes_requires_update": "It gives another value than a memory does.",
    "candidate_conflict_requires_update": "It may contradict a memory.",
    "candidate_refinement_requires_update": "It is close to a memory.",
}


def of_item(item: Mapping[str, Any]) -> dict[str, str]:
    """Map the code of each warning that a reviewer should see to its sentence."""
    codes = item["warnings"]
    if item["target"]:
        # These say "this updates a memory", which the diff shows already.
        codes = [code for code in codes if not code.endswith("requires_update")]
    return {code: _SENTENCES.get(code, code) for code in codes}
