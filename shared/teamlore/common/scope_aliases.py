"""Old names of renamed repos, from a setting."""

import json
import re
from functools import lru_cache

from teamlore.common.scope_keys import normalise_key

_LONGEST_CHAIN = 20
_TYPES = ("repo", "shared", "local")


@lru_cache(maxsize=8)
def parse_aliases(setting: str | None) -> dict[str, str]:
    """Each old `type:key`, with the end of its chain. Raises `ValueError`."""
    steps = {_typed(old): _typed(new) for old, new in _pairs((setting or "").strip())}
    if any(old.partition(":")[0] != new.partition(":")[0] for old, new in steps.items()):
        raise ValueError("an alias must keep the type of its scope")
    return {old: _end_of_chain(old, steps) for old in steps}


def _pairs(setting: str) -> list[tuple[str, str]]:
    try:
        if setting.startswith("{"):
            pairs = list(json.loads(setting).items())
        elif setting.startswith("["):
            pairs = [(each["from"], each["to"]) for each in json.loads(setting)]
        else:
            entries = filter(str.strip, re.split(r"[,;\n]", setting))
            pairs = [re.split("->|=", entry) for entry in entries]
        if all(old.strip() and new.strip() for old, new in pairs):
            return [(old, new) for old, new in pairs]
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    raise ValueError("it must be old=new pairs with commas between, or a JSON object of them")


def _typed(name: str) -> str:
    kind, _, key = name.strip().partition(":")
    return f"{kind}:{normalise_key(key)}" if kind in _TYPES else f"repo:{normalise_key(name)}"


def _end_of_chain(name: str, steps: dict[str, str]) -> str:
    for _ in range(_LONGEST_CHAIN):
        if (name := steps[name]) not in steps:
            return name
    raise ValueError(f"its aliases form a cycle, or a chain of more than {_LONGEST_CHAIN}")
