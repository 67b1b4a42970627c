"""Context Matters' ways to choose a scope, as they leave a client."""

import contextlib
import json
from collections.abc import Callable
from typing import Any

INFERRED = "cwd_inferred"


def as_object(given: Any) -> Any:
    """A selector may also be a path, `cwd_inferred`, or an object inside a string."""
    if not isinstance(given, str):
        return given
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(given), dict):
            return parsed
    return {"kind": INFERRED} if given == INFERRED else {"kind": "path", "path": given}


def with_repo_key(
    operation: str, given: dict[str, Any], key_of: Callable[[Any], str]
) -> dict[str, Any]:
    """Name the repo of `cwd` as the hooks do."""
    usual = INFERRED if operation == "cx_browse" else None
    selector = as_object(usual if given.get("scope") is None else given["scope"])
    if not (isinstance(selector, dict) and selector.get("kind") == INFERRED):
        return given
    key = selector.get("scopeKey") or key_of(selector.get("cwd") or ".")
    return given | {"scope": {"kind": INFERRED, "scopeKey": key}}
