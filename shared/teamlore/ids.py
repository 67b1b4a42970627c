"""Identifiers and digests. The first migration imports this module, so it stays at this path."""

import hashlib
import json

import uuid_utils

_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def new_id() -> str:
    """A UUIDv7, so ids sort by the time they were made."""
    return str(uuid_utils.uuid7())


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def canonical_json(value: object) -> str:
    return _CANONICAL.encode(value)
