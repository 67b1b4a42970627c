"""Reduce Codex's tool calls and their output to facts."""

import re
import shlex
from typing import NamedTuple

from teamlore.common.facts import Fact, FileAction
from teamlore_cli.capture.transcripts import tools
from teamlore_cli.capture.transcripts.records import (
    Record,
    as_object,
    as_text,
    parse_embedded_json,
    text_blocks,
)

_SHELL_TOOLS = ("shell", "shell_command", "exec_command", "container.exec", "local_shell")
# As in `bash -lc "make test"`.
_SCRIPT_FLAGS = ("-c", "-lc", "-Command")
_CHANGE_ACTIONS: dict[str, FileAction] = {"add": "created", "delete": "deleted"}

_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,9})", re.MULTILINE)
_STILL_RUNNING = re.compile(r"^Process running with session ID (\d{1,20})", re.MULTILINE)
_REFUSED = re.compile(r"(?:exec command |patch )?(?:rejected|aborted) by user")
_FAILURE_OPENINGS = ("apply_patch verification failed", "failed ")


class CallOutput(NamedTuple):
    """What a call returned."""

    text: str
    # None if the output does not say.
    succeeded: bool | None
    was_refused: bool
    # Set if the command is still running. Later calls poll it by this id.
    process_id: str | None


def arguments_of(call: Record) -> Record:
    return as_object(parse_embedded_json(call.get("arguments") or call.get("action")))


def expected_facts(call: Record, cwd: str | None) -> list[Fact]:
    """Return the facts that will hold if the call succeeds."""
    # A `local_shell_call` is the only kind of call without a name.
    name = call.get("name", "local_shell")
    arguments = arguments_of(call)
    if name == "apply_patch":
        patch = as_text(call.get("input") or arguments.get("input"))
        return tools.patch_facts(patch, cwd)
    if name == "update_plan":
        return [tools.plan_fact(arguments.get("plan"), text_field="step")]
    if name in _SHELL_TOOLS:
        return shell_facts(arguments.get("command") or arguments.get("cmd"), cwd)
    return []


def shell_facts(command: object, cwd: str | None) -> list[Fact]:
    """Return the facts of a shell command, which may be a call of `apply_patch`."""
    line = _command_line(command)
    if "*** Begin Patch" in line and "apply_patch" in line:
        return tools.patch_facts(line, cwd)
    if not line.strip():
        return []
    return [tools.command_fact(line)]


def change_facts(changes: object, cwd: str | None) -> list[Fact]:
    """Return the facts of an applied patch, whose changes are keyed by path."""
    changed_files: list[Fact] = []
    for path, value in as_object(changes).items():
        change = as_object(value)
        action = _CHANGE_ACTIONS.get(as_text(change.get("type")), "edited")
        changed_files.append(tools.file_fact(change.get("move_path") or path, cwd, action))
    return changed_files


def parse_output(result: object) -> CallOutput:
    """Parse a call's output: text under a header, or in older rollouts a JSON object."""
    envelope = as_object(parse_embedded_json(result))
    # The text is in `output`, or in `content`, or is the result itself.
    content = envelope.get("output", envelope.get("content", result))
    whole_text = "\n".join(text_blocks(content))
    header, separator, body = whole_text.partition("\nOutput:\n")

    if whole_text.startswith(_FAILURE_OPENINGS):
        succeeded: bool | None = False
    elif stated_code := _EXIT_CODE.search(header):
        succeeded = is_success(int(stated_code[1]))
    else:
        succeeded = is_success(as_object(envelope.get("metadata")).get("exit_code"))

    running = _STILL_RUNNING.search(header)
    return CallOutput(
        text=body if separator else whole_text,
        succeeded=succeeded,
        was_refused=bool(_REFUSED.match(whole_text)),
        process_id=running[1] if running else None,
    )


def is_success(exit_code: object) -> bool | None:
    """Say whether an exit code means success, or None if it is not a number."""
    if not isinstance(exit_code, int):
        return None
    return exit_code == 0


def _command_line(command: object) -> str:
    """Return a command as one string. Codex gives a string, a list of words, or a list in JSON."""
    words = parse_embedded_json(command)
    if not isinstance(words, list) or not words:
        return as_text(command)
    match words:
        case [_shell, flag, script] if flag in _SCRIPT_FLAGS:
            return as_text(script)
        case _:
            return shlex.join(as_text(word) for word in words)
