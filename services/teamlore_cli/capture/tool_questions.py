"""Decide, from what is cached on this machine, whether a tool call is worth asking about."""
# ruff: noqa: PTH100, PTH111, PTH118, PTH120

from __future__ import annotations

import os

from teamlore.common.file_names import names_of
from teamlore.common.home import file_name_for
from teamlore_cli.capture import cues, tool_calls
from teamlore_cli.capture.told import Told

TYPE_CHECKING = False
if TYPE_CHECKING:
    from teamlore.common.json_types import JsonObject

# With one of these, a command's exit status may not be that of its tests, as in `pytest | tail`.
_STATUS_HIDERS = "|;\n"


class Question:
    """What to ask the gateway about: edited files, or else a command and its signatures."""

    def __init__(self, repo: str, told: Told) -> None:
        self.repo = repo
        self.told = told
        # From the repo's root.
        self.paths: list[str] = []
        self.command = ""
        self.signatures: list[str] = []
        # What `told` holds once the gateway has answered.
        self.entries: list[str] = []

    def is_answered(self) -> bool:
        return set(self.entries) <= set(self.told.entries())


def raised_by(payload: JsonObject) -> Question | None:
    """Return the question that a tool call raises, unless there is none or it has been answered."""
    conversation = str(payload.get("session_id"))
    # A subagent has its parent's session id, but has heard nothing of what its parent was told.
    if subagent := payload.get("agent_id"):
        conversation += f" {subagent}"
    told = Told(conversation)
    folder = os.path.abspath(os.path.expanduser(payload.get("cwd") or ""))

    question = _about_edit(payload, folder, told) or _about_failure(payload, folder, told)
    if question is None or question.is_answered():
        return None
    return question


def _about_edit(payload: JsonObject, folder: str, told: Told) -> Question | None:
    files = [_real_path(folder, path) for path in tool_calls.edited_paths(payload)]
    if not files:
        return None
    root = cues.root_of(os.path.dirname(files[0])) or os.path.realpath(folder)
    known = cues.cached(root)
    if known is None:
        return None

    question = Question(known["repo"], told)
    names_with_lessons = set(known["files"])
    answered = told.entries()
    for file in files:
        path = os.path.relpath(file, root)
        if path.startswith("../") or names_with_lessons.isdisjoint(names_of(path)):
            continue
        entry = f"file {file_name_for(file)}"
        if entry not in answered:
            question.paths.append(path)
            question.entries.append(entry)
    return question if question.paths else None


def _real_path(folder: str, path: str) -> str:
    """Resolve the links among a file's folders. A file that is a link keeps its own name."""
    parent, name = os.path.split(os.path.join(folder, path))
    return os.path.join(os.path.realpath(parent), name)


def _about_failure(payload: JsonObject, folder: str, told: Told) -> Question | None:
    command = tool_calls.command(payload)
    if not command:
        return None
    succeeded, output = tool_calls.command_result(payload)
    if succeeded and not any(hider in command for hider in _STATUS_HIDERS):
        return None
    known = cues.cached(cues.root_of(folder) or folder)
    if known is None or not known["signatureDigests"]:
        return None

    from teamlore.common.signatures import digest_of, signatures_of

    signatures = signatures_of(output)
    digests = [digest_of(signature) for signature in signatures]
    known_digests = [digest for digest in digests if digest in known["signatureDigests"]]
    if not known_digests:
        return None
    if succeeded and not _runs_a_check(command):
        # It only shows an error, as `git log | head` may.
        return None

    question = Question(known["repo"], told)
    question.command = command
    question.signatures = signatures
    question.entries = [f"failure {digest}" for digest in known_digests]
    return question


def _runs_a_check(command: str) -> bool:
    from teamlore.common.shell import checks_in

    return bool(checks_in(command))
