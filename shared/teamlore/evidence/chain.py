"""The hash chain of a session.

A link covers the event's metadata and a salted digest of its text, not the text. Erasing the text
and the salt therefore leaves a chain that still verifies, and a digest that cannot be guessed.
"""

import secrets
from collections.abc import Mapping
from datetime import UTC
from typing import Any

from teamlore.ids import canonical_json, digest

VERSION = 1
_LINKED_FIELDS = ("uuid", "seq", "external_id", "kind", "role", "author", "branch", "digest")


def seal(event: Mapping[str, Any], previous_hash: str) -> dict[str, Any]:
    """The event's columns, with those of the chain added."""
    sealed = {**event, "chain_version": VERSION, "salt": secrets.token_hex(16)}
    sealed["digest"] = text_digest(sealed)
    sealed["hash"] = link_hash(sealed, previous_hash)
    return sealed


def text_digest(event: Mapping[str, Any]) -> str:
    return digest(canonical_json([event["salt"], event["content"], event["details"]]))


def link_hash(event: Mapping[str, Any], previous_hash: str) -> str:
    link = {name: event[name] for name in _LINKED_FIELDS}
    link |= {
        "version": event["chain_version"],
        "previous": previous_hash,
        "created_at": event["created_at"].astimezone(UTC).isoformat(timespec="microseconds"),
    }
    return digest(canonical_json(link))
