"""The hash chain of a session.

A link covers the event's metadata and a salted digest of its text, not the text. Erasing the text
and the salt therefore leaves a chain that still verifies, and a digest that cannot be guessed.
"""

import secrets
from collections.abc import Iterable
from datetime import UTC
from typing import NamedTuple

from teamlore.evidence.models import EventColumns
from teamlore.ids import canonical_json, digest

VERSION = 1
_SALT_BYTES = 16


class Link(NamedTuple):
    """An event's place in its chain."""

    seq: int
    hash: str


# What the first event of a session follows.
START = Link(seq=0, hash="")


class Fault(NamedTuple):
    """Where a chain is broken. The problem completes a sentence: "Event 3 is missing"."""

    seq: int
    problem: str


class Fingerprint(NamedTuple):
    """Digests of a run of events in their current state, whether or not their chain is intact."""

    # One digest over all the links.
    links: str
    # A digest for each event whose text no longer matches its stored digest.
    altered_texts: set[str]


def seal(event: EventColumns, previous_hash: str) -> EventColumns:
    """Return the event's columns, with those of the chain added."""
    sealed = dict(event)
    sealed["chain_version"] = VERSION
    sealed["salt"] = secrets.token_hex(_SALT_BYTES)
    sealed["digest"] = text_digest(sealed)
    sealed["hash"] = link_hash(sealed, previous_hash)
    return sealed


def amend(
    event: EventColumns, changes: EventColumns, old_previous: str, new_previous: str
) -> EventColumns:
    """Return a sealed event with changes, linked to a new hash. A fault that it had stays."""
    amended = {**event, **changes}
    if changes and event["salt"]:
        # With the old salt, the old digest would confirm a guess of the old text.
        amended["salt"] = secrets.token_hex(_SALT_BYTES)
        if event["digest"] == text_digest(event):
            amended["digest"] = text_digest(amended)
    if event["hash"] == link_hash(event, old_previous):
        amended["hash"] = link_hash(amended, new_previous)
    return amended


def text_digest(event: EventColumns) -> str:
    """Hash the parts of an event that erasure removes."""
    return digest(canonical_json([event["salt"], event["content"], event["details"]]))


def link_hash(event: EventColumns, previous_hash: str) -> str:
    """Hash the parts of an event that outlive erasure, together with the link before it."""
    created_at = event["created_at"].astimezone(UTC)
    # Stored hashes depend on these names and values. To change them, add a version.
    link = {
        "uuid": event["uuid"],
        "seq": event["seq"],
        "external_id": event["external_id"],
        "kind": event["kind"],
        "role": event["role"],
        "author": event["author"],
        "branch": event["branch"],
        "digest": event["digest"],
        "version": event["chain_version"],
        "previous": previous_hash,
        "created_at": created_at.isoformat(timespec="microseconds"),
    }
    return digest(canonical_json(link))


def fingerprint(events: Iterable[EventColumns]) -> Fingerprint:
    """Fingerprint events as they are, so that a later change to a damaged chain still shows."""
    links = ""
    altered_texts = set()
    for event in events:
        links = digest(links + link_hash(event, event["hash"]))
        current_digest = _current_digest(event)
        if current_digest != event["digest"]:
            altered_texts.add(digest(f"{event['seq']} {current_digest}"))
    return Fingerprint(links, altered_texts)


def first_fault(events: Iterable[EventColumns], start: Link, end: Link) -> Fault | None:
    """Find where the events, given in order, first fail to lead from `start` to `end`."""
    previous = start
    for event in events:
        seq = previous.seq + 1
        if event["seq"] != seq:
            return Fault(seq, "is missing")
        if event["hash"] != link_hash(event, previous.hash):
            return Fault(seq, "was changed or moved")
        if event["digest"] != _current_digest(event):
            return Fault(seq, "has other text than was stored")
        previous = Link(seq, event["hash"])

    if previous.seq < end.seq:
        return Fault(previous.seq + 1, "is missing")
    if previous != end:
        return Fault(previous.seq, "is not the recorded end")
    return None


def _current_digest(event: EventColumns) -> str:
    """Hash the event's current text. For an erased event, return the stored digest."""
    if event["salt"] or event["content"] or event["details"]:
        return text_digest(event)
    return str(event["digest"])
