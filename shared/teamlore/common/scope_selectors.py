"""Parse the `scope` argument of Context Matters' tools, and resolve it on the client."""

import contextlib
import json
from collections.abc import Callable
from typing import Any

from teamlore.common.json_types import JsonObject

INFERRED = "cwd_inferred"


def as_object(selector: Any) -> Any:
    """Turn a selector that is a string into the object that it stands for.

    The string may be a path, `cwd_inferred`, or an object in JSON.
    """
    if not isinstance(selector, str):
        return selector
    with contextlib.suppress(ValueError, RecursionError):
        parsed = json.loads(selector)
        if isinstance(parsed, dict):
            return parsed
    if selector == INFERRED:
        return {"kind": INFERRED}
    return {"kind": "path", "path": selector}


def with_repo_key(
    operation: str, arguments: JsonObject, key_of: Callable[[Any], str]
) -> JsonObject:
    """Replace the folder in a `cwd_inferred` selector by its repo's key, which `key_of` gives."""
    selector = as_object(arguments.get("scope"))
    if selector is None and operation == "cx_browse":
        # Only this tool infers its scope by default.
        selector = {"kind": INFERRED}
    if not isinstance(selector, dict) or selector.get("kind") != INFERRED:
        return arguments
    folder = selector.get("cwd") or "."
    key = selector.get("scopeKey") or key_of(folder)
    return arguments | {"scope": {"kind": INFERRED, "scopeKey": key}}
