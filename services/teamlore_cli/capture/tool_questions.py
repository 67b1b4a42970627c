"""Decide, from what is cached on this machine, whether a tool call is worth asking about."""
# ruff: noqa: PTH100, PTH111, PTH118, PTH120

from __future__ import annotations

import os

from teamlore.common.file_names import names_of
from teamlore.common.home import file_name_for
from teamlore_cli.capture import cues, tool_calls, work_cues
from teamlore_cli.capture.told import Told

TYPE_CHECKING = False
if TYPE_CHECKING:
    from teamlore.common.json_types import JsonObject

# With one of these, a command's exit status may not be that of its tests, as in `pytest | tail`.
_STATUS_HIDERS = "|;\n"
# As in `signatures`, which is too slow to import here.
_OUTPUT_EDGE_CHARS = 20_000


class Question:
    """What to ask the gateway about: edited files, or else the signatures of a failed command."""

    def __init__(
        self,
        repo: str,
        told: Told,
        subjects: dict[str, str],
        command: str = "",
        other_work: work_cues.Lookup | None = None,
        output: str = "",
    ) -> None:
        self.repo = repo
        self.told = told
        self.command = command
        self.output = output
        self.other_work = other_work
        # Each path or signature, by the entry that `told` has for it once it is answered.
        self._subjects = subjects

    @property
    def edited_paths(self) -> list[str]:
        """List the files that the gateway may be asked about."""
        return self.other_work.paths if self.other_work else list(self._subjects.values())

    def unanswered(self) -> dict[str, str]:
        answered = set(self.told.entries())
        return {entry: text for entry, text in self._subjects.items() if entry not in answered}

    def is_open(self) -> bool:
        if self.other_work and self.other_work.paths_to_ask_about():
            return True
        return bool(self.unanswered())


def failure_entry(signature_digest: str) -> str:
    return f"failure {signature_digest}"


def raised_by(payload: JsonObject) -> Question | None:
    """Return the question that a tool call raises, unless there is none or it has been answered."""
    conversation = str(payload.get("session_id"))
    # A subagent has its parent's session id, but has heard nothing of what its parent was told.
    if subagent := payload.get("agent_id"):
        conversation += f" {subagent}"
    told = Told(conversation)
    folder = os.path.abspath(os.path.expanduser(payload.get("cwd") or ""))
    cues.keep_fresh(folder)

    question = _about_edit(payload, folder, told) or _about_failure(payload, folder, told)
    if question is None or not question.is_open():
        return None
    return question


def _about_edit(payload: JsonObject, folder: str, told: Told) -> Question | None:
    files = [_real_path(folder, path) for path in tool_calls.edited_paths(payload)]
    if not files:
        return None
    checkout_root = cues.root_of(os.path.dirname(files[0]))
    root = checkout_root or os.path.realpath(folder)
    known = cues.cached(root)
    if known is None:
        return None

    # The file may lie in another checkout than the conversation's.
    cues.keep_fresh(root)
    paths_by_entry = {}
    for file in files:
        path = os.path.relpath(file, root)
        if not path.startswith("../"):
            paths_by_entry[f"file {file_name_for(file)}"] = path

    other_work = None
    if checkout_root:
        session = str(payload.get("session_id"))
        other_work = work_cues.Lookup(root, list(paths_by_entry.values()), session, told)
    if other_work and other_work.is_outdated:
        return Question(known["repo"], told, paths_by_entry, other_work=other_work)

    names_with_lessons = set(known["files"])
    with_lessons = {
        entry: path
        for entry, path in paths_by_entry.items()
        if names_with_lessons.intersection(names_of(path))
    }
    return Question(known["repo"], told, with_lessons, other_work=other_work)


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
    root = cues.root_of(folder)
    known = cues.cached(root or folder)
    if known is None:
        return None
    likely_digests = _likely_digests(known["failures"], output, told)
    # Codex does not tell its hooks whether a command succeeded.
    may_be_newly_known = not succeeded and root is not None and work_cues.is_outdated(root)
    if not likely_digests and not may_be_newly_known:
        return None
    if succeeded and not _runs_a_check(command):
        # It only shows an error, as `cat build.log | head` may.
        return None

    from teamlore.common.signatures import digest_of, signatures_of

    signatures = {}
    for signature in signatures_of(output):
        digest = digest_of(signature)
        if digest in likely_digests or may_be_newly_known:
            signatures[failure_entry(digest)] = signature
    return Question(known["repo"], told, signatures, command, output=_edges_of(output))


def _likely_digests(failures: list[JsonObject], output: str, told: Told) -> set[str]:
    """Find the known failures whose words are in an output, and that have not been told yet."""
    text = _edges_of(output).lower()
    answered = set(told.entries())
    return {
        failure["digest"]
        for failure in failures
        if all(word in text for word in failure["words"])
        and failure_entry(failure["digest"]) not in answered
    }


def _edges_of(output: str) -> str:
    if len(output) <= 2 * _OUTPUT_EDGE_CHARS:
        return output
    return f"{output[:_OUTPUT_EDGE_CHARS]}\n{output[-_OUTPUT_EDGE_CHARS:]}"


def _runs_a_check(command: str) -> bool:
    from teamlore.common.shell import checks_in

    return bool(checks_in(command))
