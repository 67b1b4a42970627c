"""Work out what a script of the `exec` tool did, from its source and from what it printed.

A script prints what it likes, so a call's result may be missing. Its outcome is then unknown.
"""

import json
import re
from collections import deque
from typing import NamedTuple

from teamlore_cli.agents.codex import calls, javascript
from teamlore_cli.agents.codex.calls import CallOutput
from teamlore_cli.agents.codex.state import ScriptCall
from teamlore_cli.capture.transcripts.records import (
    as_object,
    as_objects,
    parse_embedded_json,
    text_blocks,
)

_COMMAND_TOOLS = (*calls.SHELL_TOOLS, calls.POLL_TOOL)
_KNOWN_TOOLS = (*_COMMAND_TOOLS, "apply_patch", "update_plan")
_MAX_CALLS = 100
_STILL_RUNNING = re.compile(r"Script running with cell ID ([\w:.-]{1,100})")
# What a patch or a plan returns when it succeeds.
_DONE = "{}"


class ScriptOutput(NamedTuple):
    is_complete: bool
    # Set if the script is still running. Later calls wait for it by this id.
    cell_id: str | None
    # One text for each time that the script printed something.
    printed: list[str]


def calls_in(source: str, script_id: str) -> list[ScriptCall]:
    """Return the script's calls of the tools that can give facts."""
    script_calls: list[ScriptCall] = []
    for position, (tool, argument) in enumerate(javascript.tool_calls(source)[:_MAX_CALLS]):
        if tool not in _KNOWN_TOOLS:
            continue
        arguments = {"input": argument} if isinstance(argument, str) else as_object(argument)
        call = ScriptCall(
            id=f"{script_id}.{position}",
            tool=tool,
            facts=calls.expected_facts(tool, arguments),
            process_id=calls.process_id_in(arguments),
            workdir=calls.workdir_in(arguments),
        )
        script_calls.append(call)
    return script_calls


def parse_output(result: object) -> ScriptOutput:
    first_block, *blocks = text_blocks(result) or [""]
    header, _, first_text = first_block.partition("\nOutput:\n")
    if first_text:
        blocks.insert(0, first_text)

    printed = []
    for block in blocks:
        printed += _split_results(block)
    running = _STILL_RUNNING.match(header)
    return ScriptOutput(
        is_complete=header.startswith("Script completed"),
        cell_id=running[1] if running else None,
        printed=printed,
    )


def count_ended(script_calls: list[ScriptCall], output: ScriptOutput) -> int:
    """Count the calls that have ended. Unless the script is complete, that needs their results."""
    if output.is_complete:
        return len(script_calls)
    results = deque(text for text in output.printed if text == _DONE or _has_status(text))
    count = 0
    for call in script_calls:
        if not results:
            break
        count += 1
        # A call whose result was not printed has ended too, since a later one has.
        is_from_command = results[0] != _DONE
        if is_from_command == _is_command(call):
            results.popleft()
    return count


def outputs_of(script_calls: list[ScriptCall], printed: list[str]) -> list[CallOutput]:
    """Return the output of each of these calls, which have ended."""
    commands = [call for call in script_calls if _is_command(call)]
    command_outputs = iter(_command_outputs(len(commands), printed))
    outputs = []
    for call in script_calls:
        if _is_command(call):
            outputs.append(next(command_outputs))
        elif call.tool == "apply_patch":
            outputs.append(_patch_output(printed))
        else:
            outputs.append(CallOutput(succeeded=True))
    return outputs


def _split_results(block: str) -> list[str]:
    """Split a printed list of results, as from `Promise.all` or `Promise.allSettled`."""
    entries = as_objects(parse_embedded_json(block))
    results = [json.dumps(entry.get("value", entry)) for entry in entries]
    if any(_has_status(result) for result in results):
        return results
    return [block]


def _command_outputs(count: int, printed: list[str]) -> list[CallOutput]:
    """Give the commands the printed texts in order, if there is one text for each."""
    texts = [text for text in printed if text != _DONE]
    outputs = [calls.parse_output(text) for text in texts]
    with_status = [output for output in outputs if output.has_status]
    if len(with_status) == count:
        return with_status
    if len(outputs) == count:
        return outputs
    if count == 1:
        return [CallOutput("\n".join(texts))]
    return [CallOutput()] * count


def _patch_output(printed: list[str]) -> CallOutput:
    # A script can catch a patch's error, print it, and go on.
    if any(calls.PATCH_FAILED in text for text in printed):
        return CallOutput(succeeded=False)
    if _DONE in printed:
        return CallOutput(succeeded=True)
    return CallOutput()


def _is_command(call: ScriptCall) -> bool:
    return call.tool in _COMMAND_TOOLS


def _has_status(text: str) -> bool:
    return calls.parse_output(text).has_status
