"""Prepare an operation's arguments to leave this machine.

The gateway never opens a path, so whatever depends on a checkout is worked out here.
"""

import os
import re
from collections.abc import Callable
from pathlib import Path

from teamlore.common import cited_files, operation_names, scope_selectors
from teamlore.common.json_types import JsonObject
from teamlore.common.sanitize import sanitize
from teamlore.common.scope_keys import normalise_key
from teamlore.common.sizes import check_sizes
from teamlore.local import checkout, freshness, packages, working_directory
from teamlore.local.line_salts import SaltsOfScope

KeyOfFolder = Callable[[object], str]

_UNKNOWN_PACKAGE = re.compile(r"\bpackage: \w+ has no such argument")


def prepare_arguments(
    operation: str,
    arguments: JsonObject,
    key_of: KeyOfFolder = checkout.key_of_folder,
    salts_of: SaltsOfScope | None = None,
) -> JsonObject:
    """Redact secrets, turn folders into repo keys, and add a memory's files and its package."""
    check_sizes(arguments)
    if operation_names.is_context_matters(operation):
        resolved = scope_selectors.with_repo_key(operation, arguments, key_of)
        return sanitize(resolved)
    if operation == "blame" and salts_of and isinstance(arguments.get("path"), str | Path):
        return _with_digests(arguments, key_of, salts_of)
    prepared = sanitize(_with_scope_key(arguments, key_of))
    if operation in operation_names.WRITE_A_MEMORY and _lacks_cites(prepared):
        folder = folder_of_call(arguments, prepared)
        if folder:
            prepared["cites"] = freshness.cite(prepared["content"], folder)
    if operation in operation_names.TAKE_A_PACKAGE and "package" not in prepared:
        package = _package_of_call(arguments, prepared)
        if package:
            prepared["package"] = package
    return prepared


def is_refusal_of_package(message: str) -> bool:
    """Say whether an error comes from a gateway that is too old to know `package`."""
    return _UNKNOWN_PACKAGE.search(message) is not None


def without_package(arguments: JsonObject) -> JsonObject:
    return {name: value for name, value in arguments.items() if name != "package"}


def folder_of_call(original: JsonObject, prepared: JsonObject) -> str | None:
    """Return the folder that a call is about: the one that it names, or the working directory.

    There is none if the call is about no repo, or about a different repo than that folder's, or if
    the working directory has been removed.
    """
    if prepared.get("scope", "repo") != "repo" or not prepared.get("scopeKey"):
        return None
    folder = _named_folder(original)
    if folder is None:
        return None
    if original.get("scopeKey") and checkout.repo_key(folder) != prepared["scopeKey"]:
        return None
    return folder


def _with_digests(arguments: JsonObject, key_of: KeyOfFolder, salts_of: SaltsOfScope) -> JsonObject:
    """Give `blame` its file's path from the repo's root, and the digests of its lines."""
    # Imported here, since it loads pydantic, which would slow the start of every client.
    from teamlore.local import blamed_file

    folder = _named_folder(arguments) or str(working_directory.require())
    lines = None if arguments.get("lines") is None else str(arguments["lines"])
    file = blamed_file.locate(str(arguments["path"]), lines, folder)
    located = arguments | {"repoPath": str(file.root), "path": file.path, "lines": file.lines}
    prepared = sanitize(_with_scope_key(located, key_of))
    salts = salts_of({name: prepared.get(name) for name in ("scope", "scopeKey")})
    return prepared | {"spans": blamed_file.spans_of(file, salts)}


def _named_folder(arguments: JsonObject) -> str | None:
    named = arguments.get("repoPath") or arguments.get("cwd")
    if named == "." or not isinstance(named, str | Path):
        named = working_directory.find()
    return None if named is None else checkout.absolute_path(named)


def _package_of_call(original: JsonObject, prepared: JsonObject) -> str | None:
    folder = _named_folder(original)
    if folder is None:
        return None
    # Git is asked last, so that a call from a repo's root starts no process for this.
    parents = (Path(folder), *Path(folder).parents)
    root = next((parent for parent in parents if os.path.lexists(parent / ".git")), None)
    package = packages.package_of(folder, str(root)) if root else None
    return package if package and folder_of_call(original, prepared) else None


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
