"""Prepare an operation's arguments to leave this machine.

The gateway never opens a path, so whatever depends on a checkout is worked out here.
"""

from collections.abc import Callable
from pathlib import Path

from teamlore.common import cited_files, operation_names, scope_selectors
from teamlore.common.json_types import JsonObject
from teamlore.common.sanitize import sanitize
from teamlore.common.scope_keys import normalise_key
from teamlore.local import checkout, freshness, working_directory

KeyOfFolder = Callable[[object], str]


def prepare_arguments(
    operation: str, arguments: JsonObject, key_of: KeyOfFolder = checkout.key_of_folder
) -> JsonObject:
    """Redact secrets, turn folders into repo keys, and record the files that a memory names."""
    if operation_names.is_context_matters(operation):
        resolved = scope_selectors.with_repo_key(operation, arguments, key_of)
        return sanitize(resolved)
    prepared = sanitize(_with_scope_key(arguments, key_of))
    if operation in operation_names.WRITE_A_MEMORY and _lacks_cites(prepared):
        folder = folder_of_call(arguments, prepared)
        if folder:
            prepared["cites"] = freshness.cite(prepared["content"], folder)
    return prepared


def folder_of_call(original: JsonObject, prepared: JsonObject) -> str | None:
    """Return the folder that a call is about: the one that it names, or the working directory.

    There is none if the call is about no repo, or about a different repo than that folder's, or if
    the working directory has been removed.
    """
    if prepared.get("scope", "repo") != "repo" or not prepared.get("scopeKey"):
        return None
    named = original.get("repoPath") or original.get("cwd")
    if named == "." or not isinstance(named, str | Path):
        named = working_directory.find()
    if named is None:
        return None
    folder = checkout.absolute_path(named)
    if original.get("scopeKey") and checkout.repo_key(folder) != prepared["scopeKey"]:
        return None
    return folder


def _with_scope_key(arguments: JsonObject, key_of: KeyOfFolder) -> JsonObject:
    """Replace `repoPath` and `cwd` with the `scopeKey` that they stand for."""
    resolved = dict(arguments)
    repo_path = resolved.pop("repoPath", None)
    cwd = resolved.pop("cwd", None)
    folder = repo_path or cwd
    key = resolved.get("scopeKey")
    if key and isinstance(key, str):
        # The key may be a remote URL. Normalising removes any password from it.
        resolved["scopeKey"] = normalise_key(key)
    elif folder and not key and resolved.get("scope") != "shared":
        resolved["scopeKey"] = key_of(folder)
    return resolved


def _lacks_cites(arguments: JsonObject) -> bool:
    """Tell whether the content seems to name files, and the caller has not cited any."""
    content = arguments.get("content")
    if "cites" in arguments or not isinstance(content, str):
        return False
    return bool(cited_files.mentioned_paths(content))
