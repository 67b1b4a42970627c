"""A hook can report a turn before its transcript holds it. The id lets the two be matched."""

import hashlib

_DIGEST_CHARS = 32
_BLOCK_CHARS = 65_536


def early_id(role: str, content: str) -> str:
    """Make an id from a turn's role and text, ignoring whitespace."""
    digest = hashlib.sha256(f"{role}:".encode())
    # In blocks, since a list of all the words of a pasted log takes ten times the log's memory.
    for start in range(0, len(content), _BLOCK_CHARS):
        words = content[start : start + _BLOCK_CHARS].split()
        digest.update("".join(words).encode())
    return f"early:{digest.hexdigest()[:_DIGEST_CHARS]}"
