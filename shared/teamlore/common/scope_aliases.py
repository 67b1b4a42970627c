"""Parse the setting SCOPE_ALIASES, which maps the old names of renamed repos to new ones."""

import json
import re
from collections.abc import Sequence
from functools import lru_cache

from teamlore.common.scope_keys import canonical_name, normalise_key

_MAX_CHAIN_LENGTH = 20
_TYPES = ("repo", "shared", "local")


@lru_cache(maxsize=8)
def parse_aliases(setting: str | None) -> dict[str, str]:
    """Map each old `type:key` to its newest name. It raises `ValueError` for a bad setting."""
    renames = {}
    for old, new in _pairs((setting or "").strip()):
        renames[_with_type(old)] = _with_type(new)
    for old, new in renames.items():
        if _type_of(old) != _type_of(new):
            raise ValueError("an alias must keep the type of its scope")
    newest_names = {old: _newest_name(old, renames) for old in renames}
    for old, new in list(newest_names.items()):
        # The setting may name a repo by a key that its checkouts no longer send.
        if canonical_name(old) != new:
            newest_names.setdefault(canonical_name(old), new)
    return newest_names


def _pairs(setting: str) -> list[tuple[str, str]]:
    """Split the setting into old and new names."""
    malformed = ValueError("it must be old=new pairs with commas between, or a JSON object of them")
    try:
        pairs = [(old.strip(), new.strip()) for old, new in _entries(setting)]
    # JSON of the wrong shape raises any of these.
    except (ValueError, KeyError, TypeError, AttributeError):
        raise malformed from None
    if not all(old and new for old, new in pairs):
        raise malformed
    return pairs


def _entries(setting: str) -> list[Sequence[str]]:
    """Read any of the three forms: a JSON object, a JSON list, or `old=new, old->new`."""
    if setting.startswith("{"):
        return list(json.loads(setting).items())
    if setting.startswith("["):
        return [(entry["from"], entry["to"]) for entry in json.loads(setting)]
    entries = re.split(r"[,;\n]", setting)
    return [re.split("->|=", entry) for entry in entries if entry.strip()]


def _with_type(name: str) -> str:
    """Spell a name as `type:key`. A name with no type is a repo's."""
    scope_type, _, key = name.partition(":")
    if scope_type in _TYPES:
        return f"{scope_type}:{normalise_key(key)}"
    return f"repo:{normalise_key(name)}"


def _type_of(name: str) -> str:
    scope_type, _, _ = name.partition(":")
    return scope_type


def _newest_name(name: str, renames: dict[str, str]) -> str:
    """Follow a chain of renames, such as a=b and b=c, to its end."""
    for _ in range(_MAX_CHAIN_LENGTH):
        name = renames[name]
        if name not in renames:
            return name
    raise ValueError(f"its aliases form a cycle, or a chain of more than {_MAX_CHAIN_LENGTH}")
