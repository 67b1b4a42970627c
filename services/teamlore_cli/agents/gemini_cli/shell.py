"""Read a shell command's outcome from the text in which Gemini CLI reports it to the model."""

import re

from teamlore.common.facts import Fact
from teamlore_cli.capture.transcripts import outcomes, tools

_WRAPPER = re.compile(r"\A<untrusted_context[^>]*>\n|\n</untrusted_context>\s*\Z")
# What a hook adds after the result.
_HOOK_CONTEXT = "\n\n<hook_context>"
# The lines after the output. Older versions wrote them all, and newer ones only those that apply.
_FOOTER_FIELDS = ("Exit Code", "Signal", "Background PIDs", "Process Group PGID")
_NO_FAILURE = ("0", "(none)")

_TYPED_COMMAND = re.compile(
    r"I ran the following shell command:\n```sh\n(?P<command>.*?)\n```\n\n"
    r"This produced the following result:\n```\n(?P<output>.*)\n```",
    re.DOTALL,
)
# Backticks and backslashes are escaped in it.
_ESCAPE = re.compile(r"\\([\\`])")
_TYPED_FAILURE = re.compile(r"^Command (?:exited with code|terminated by signal)", re.MULTILINE)
_TYPED_UNFINISHED = ("Command was cancelled.", "Command moved to background")


def split_result(result: str) -> tuple[bool | None, str]:
    """Return whether a command of the model's succeeded, and its output.

    A command that was cancelled, or moved to the background, has no footer and no known outcome.
    """
    if result.endswith("</hook_context>"):
        result, _, _ = result.rpartition(_HOOK_CONTEXT)
    lines = _WRAPPER.sub("", result).splitlines()
    footer: dict[str, str] = {}
    while lines:
        name, _, value = lines[-1].partition(": ")
        if name not in _FOOTER_FIELDS or name in footer:
            break
        footer[name] = value
        lines.pop()
    if not footer:
        return None, ""

    _, _, output = "\n".join(lines).partition("Output: ")
    output = output.removesuffix("\nError: (none)").removeprefix("(empty)")
    exit_code = footer.get("Exit Code", "0")
    signal = footer.get("Signal", "0")
    return exit_code in _NO_FAILURE and signal in _NO_FAILURE, output


def typed_command_facts(text: str) -> list[Fact]:
    """Return the facts of a command that the person ran with `!`, if the text reports one."""
    report = _TYPED_COMMAND.match(text)
    if report is None:
        return []
    command = tools.command_fact(_ESCAPE.sub(r"\1", report["command"]))
    output = report["output"]
    if output.startswith(_TYPED_UNFINISHED):
        return [command]
    succeeded = not _TYPED_FAILURE.search(output)
    return outcomes.settle([command], succeeded, output)
