"""Read the input of a hook that runs after a tool.

One reader serves every agent, because a hook with nothing to say has no time to load their
descriptions. They all send `tool_name` and `tool_input`, and differ only in what is listed here.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from teamlore.common.json_types import JsonObject

_SHELL_TOOLS = ("Bash", "run_shell_command", "bash")
_EDIT_TOOLS = "Edit MultiEdit NotebookEdit Write replace write_file edit multiedit write".split()
_PATH_FIELDS = ("file_path", "notebook_path", "path", "filePath")
_PATCH_FIELDS = ("command", "input", "patchText")
_PATCH_OPENING = "*** Begin Patch"
_PATCH_HEADINGS = ("*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: ")


def edited_paths(payload: JsonObject) -> list[str]:
    """List the files that the call edited, as the agent spelt them."""
    arguments = payload.get("tool_input")
    if payload["tool_name"] in _EDIT_TOOLS and (path := _first_text(arguments, *_PATH_FIELDS)):
        return [path]

    # A patch may also be applied by a shell command.
    patch = arguments if isinstance(arguments, str) else _first_text(arguments, *_PATCH_FIELDS)
    if _PATCH_OPENING not in patch:
        return []
    headings = [line for line in patch.splitlines() if line.startswith(_PATCH_HEADINGS)]
    return [heading.partition(": ")[2].strip() for heading in headings]


def command(payload: JsonObject) -> str:
    """Return the shell command that the call ran, or "" if it is another kind of call."""
    if payload["tool_name"] not in _SHELL_TOOLS:
        return ""
    return _first_text(payload.get("tool_input"), "command")


def command_result(payload: JsonObject) -> tuple[bool | None, str]:
    """Return whether the command exited with 0 (None if that is unknown), and its output."""
    match payload:
        # Claude Code reports a failure with an event of its own.
        case {"error": str(error)}:
            first_line, _, output = error.partition("\n")
            return False, output if first_line.startswith("Exit code") else error
        case {"tool_response": {"stdout": str(stdout), "stderr": str(stderr)}}:
            return True, f"{stdout}\n{stderr}"
        # Codex.
        case {"tool_response": str(output)}:
            return None, output
        # Gemini CLI. The exit code follows the output, and may be left out if it is 0.
        case {"tool_response": {"llmContent": str(report)}}:
            _, _, output = report.partition("Output: ")
            before_code, has_code, code = output.rpartition("\nExit Code: ")
            if not has_code:
                return True, output
            return code.startswith("0"), before_code
        # Copilot CLI. Its last line is such as `<shellId: 1 completed with exit code 2>`.
        case {"tool_result": {"text_result_for_llm": str(report)}}:
            output, _, status = report.rpartition("\n")
            return status.endswith("exit code 0>"), output
        # OpenCode.
        case {"tool_response": {"output": str(output), "exit": exit_code}}:
            return exit_code == 0, output
    return None, ""


def _first_text(fields: object, *names: str) -> str:
    if not isinstance(fields, dict):
        return ""
    for name in names:
        value = fields.get(name)
        if isinstance(value, str):
            return value
    return ""
