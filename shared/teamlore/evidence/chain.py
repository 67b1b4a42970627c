"""The hash chain of a session.

A link covers the event's metadata and a salted digest of its text, not the text. Erasing the text
and the salt therefore leaves a chain that still verifies, and a digest that cannot be guessed.
"""

import secrets
from collections.abc import Iterable, Mapping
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


def fingerprint(events: Iterable[Mapping[str, Any]]) -> tuple[str, set[str]]:
    """Of the links as they are, whole or not, and of each text that is not the one stored."""
    running, altered = "", set()
    for event in events:
        running = digest(running + link_hash(event, event["hash"]))
        if (found := _found_digest(event)) != event["digest"]:
            altered.add(digest(f"{event['seq']} {found}"))
    return running, altered


def _found_digest(event: Mapping[str, Any]) -> str:
    is_erased = not (event["salt"] or event["content"] or event["details"])
    return str(event["digest"]) if is_erased else text_digest(event)


def first_fault(
    events: Iterable[Mapping[str, Any]], last_seq: int, head: str, start: tuple[int, str] = (0, "")
) -> tuple[int, str] | None:
    """Where a session's events, in order, first depart from their chain, and how."""
    previous, expected = start[1], start[0] + 1
    for event in events:
        if event["seq"] != expected:
            return expected, "is missing"
        if event["hash"] != link_hash(event, previous):
            return expected, "was changed or moved"
        if event["digest"] != _found_digest(event):
            return expected, "has other text than was stored"
        previous, expected = event["hash"], expected + 1
    if expected <= last_seq:
        return expected, "is missing"
    return (
        None
        if (previous, expected - 1) == (head, last_seq)
        else (expected - 1, "is not the recorded end")
    )
