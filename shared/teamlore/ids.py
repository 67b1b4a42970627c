"""Identifiers and digests. The first migration imports this module, so it stays at this path."""

import hashlib
import json

import uuid_utils

_CANONICAL_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def new_id() -> str:
    """Return a new UUIDv7. These ids sort by the time they were made."""
    return str(uuid_utils.uuid7())


def digest(text: str) -> str:
    """Return the SHA-256 of the text, in hex."""
    return hashlib.sha256(text.encode()).hexdigest()


def canonical_json(value: object) -> str:
    """Write compact JSON with sorted keys, so that equal values give the same text."""
    return _CANONICAL_ENCODER.encode(value)
