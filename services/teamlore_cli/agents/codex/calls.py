"""Reduce Codex's tool calls and their output to facts. Paths stay as the call gives them."""

import re
import shlex
from pathlib import PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from teamlore.common.facts import Fact, FileAction
from teamlore.common.text import storable
from teamlore_cli.capture.transcripts import added_lines, tools
from teamlore_cli.capture.transcripts.records import (
    Record,
    as_object,
    as_text,
    parse_embedded_json,
    text_blocks,
)

SHELL_TOOLS = ("shell", "shell_command", "exec_command", "container.exec", "local_shell")
# It polls a running command.
POLL_TOOL = "write_stdin"
PATCH_FAILED = "apply_patch verification failed"

_SHELLS = ("sh", "bash", "zsh", "dash", "fish", "powershell", "pwsh", "cmd")
# As in `bash -lc "make test"`.
_SCRIPT_FLAGS = ("-c", "-lc", "-Command", "/c")
_CHANGE_ACTIONS: dict[str, FileAction] = {"add": "created", "delete": "deleted"}

_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,9})", re.MULTILINE)
_STILL_RUNNING = re.compile(r"^Process running with session ID (\d{1,20})", re.MULTILINE)
_REFUSED = re.compile(r"(?:exec command |patch )?(?:rejected|aborted) by user")
_SLASH_BEFORE_DRIVE = re.compile(r"^/(?=[A-Za-z]:)")
_FAILURE_OPENINGS = (PATCH_FAILED, "failed ")


class CallOutput(NamedTuple):
    """What a call returned."""

    text: str = ""
    # None if the output does not say.
    succeeded: bool | None = None
    was_refused: bool = False
    # Set if the command is still running. Later calls poll it by this id.
    process_id: str | None = None

    @property
    def has_status(self) -> bool:
        return self.succeeded is not None or self.process_id is not None


def arguments_of(call: Record) -> Record:
    """Return a call's arguments. A tool that takes free text has it under `input`."""
    if "input" in call:
        return {"input": call["input"]}
    return as_object(parse_embedded_json(call.get("arguments") or call.get("action")))


def expected_facts(tool: str, arguments: Record) -> list[Fact]:
    """Return the facts that will hold if the call succeeds."""
    if tool == "apply_patch":
        return tools.patch_facts(as_text(arguments.get("input")), cwd=None)
    if tool == "update_plan" and isinstance(arguments.get("plan"), list):
        return [tools.plan_fact(arguments["plan"], text_field="step")]
    if tool in SHELL_TOOLS:
        return shell_facts(arguments.get("command") or arguments.get("cmd"))
    return []


def shell_facts(command: object) -> list[Fact]:
    """Return the facts of a shell command, which may be a call of `apply_patch`."""
    line = _command_line(command)
    if "*** Begin Patch" in line and "apply_patch" in line:
        return tools.patch_facts(line, cwd=None)
    if not line.strip():
        return []
    return [tools.command_fact(line)]


def change_facts(changes: object) -> list[Fact]:
    """Return the facts of an applied patch, whose changes are keyed by path."""
    changed_files: list[Fact] = []
    for path, value in as_object(changes).items():
        change = as_object(value)
        action = _CHANGE_ACTIONS.get(as_text(change.get("type")), "edited")
        new_path = change.get("move_path") or path
        if action == "created":
            written = added_lines.of_whole_file(change.get("content"), is_new=True)
        else:
            written = added_lines.of_diff(as_text(change.get("unified_diff")))
        changed_files.append(tools.file_fact(new_path, cwd=None, action=action, written=written))
    return changed_files


def parse_output(result: object) -> CallOutput:
    """Parse a call's output: text under a header, or a JSON object."""
    envelope = as_object(parse_embedded_json(result))
    # The text is in `output`, or in `content`, or is the result itself.
    content = envelope.get("output", envelope.get("content", result))
    whole_text = "\n".join(text_blocks(content))
    if "exit_code" in envelope or process_id_in(envelope):
        # This is what a script gets from a command.
        succeeded = is_success(envelope.get("exit_code"))
        process_id = process_id_in(envelope) if succeeded is None else None
        return CallOutput(whole_text, succeeded, process_id=process_id)

    header, separator, body = whole_text.partition("\nOutput:\n")
    if whole_text.startswith(_FAILURE_OPENINGS):
        succeeded = False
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


def process_id_in(fields: Record) -> str | None:
    """Return the id of a running command, which Codex calls its `session_id`."""
    process_id = fields.get("session_id")
    return str(process_id) if isinstance(process_id, int) else None


def workdir_in(fields: Record) -> str:
    """Return the folder that a call or a command's event names, or "" if it names none."""
    folder = as_text(fields.get("workdir") or fields.get("working_directory") or fields.get("cwd"))
    if folder.startswith("file://"):
        folder = _SLASH_BEFORE_DRIVE.sub("", unquote(urlsplit(folder).path))
    return storable(folder)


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
        case [str(program), *_, flag, script] if _is_shell(program) and flag in _SCRIPT_FLAGS:
            return as_text(script)
        case _:
            return shlex.join(as_text(word) for word in words)


def _is_shell(program: str) -> bool:
    # A Windows path may use either kind of slash, so this reads `/bin/bash` too.
    return PureWindowsPath(program).stem.lower() in _SHELLS
