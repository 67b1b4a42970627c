"""Readable keys for memories that were given none."""

import re

from teamlore.ids import digest

_SKIPPED = frozenset("a an the we i our in this that to of is are for and let s t".split())


def fingerprint(content: str) -> str:
    """The same for two texts that differ only in case, spacing or a closing stop."""
    return digest(" ".join(content.casefold().split()).rstrip(".!"))


def key_from_content(content: str) -> str:
    words = [word for word in re.findall(r"[^\W_]+", content.lower()) if word not in _SKIPPED]
    return "-".join([*(word[:20] for word in words[:5]), fingerprint(content)[:6]])
