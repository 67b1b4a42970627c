"""A hook can report a turn before its transcript holds it. The id lets the two be matched."""

import hashlib

_DIGEST_CHARS = 32


def early_id(role: str, content: str) -> str:
    """Make an id from a turn's role and text, ignoring whitespace."""
    without_whitespace = "".join(content.split())
    digest = hashlib.sha256(f"{role}:{without_whitespace}".encode()).hexdigest()
    return f"early:{digest[:_DIGEST_CHARS]}"
