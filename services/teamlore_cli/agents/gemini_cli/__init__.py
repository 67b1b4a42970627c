"""Gemini CLI."""

from typing import TYPE_CHECKING

from teamlore.common.json_types import JsonObject
from teamlore_cli.agents import hook_protocol
from teamlore_cli.agents.spec import AgentSpec, HookEvent, HookInput, Hooks, Transcripts

if TYPE_CHECKING:
    from pathlib import Path

    from teamlore_cli.capture.transcripts.reader import Reader
    from teamlore_cli.setup.edits import FileEdit

_SETTINGS_FILE = ".gemini/settings.json"
# `PreCompress` is left out, because it fires before every request to the model.
_EVENTS = {
    "SessionStart": HookEvent.SESSION_START,
    "BeforeAgent": HookEvent.PROMPT,
    "AfterTool": HookEvent.TOOL,
    "AfterAgent": HookEvent.REPLY,
    "SessionEnd": HookEvent.SESSION_END,
}


def _edits() -> list["FileEdit"]:
    from teamlore_cli.setup import commands, guide, json_config

    timeout_milliseconds = commands.HOOK_TIMEOUT_SECONDS * 1000
    return [
        json_config.hooks(_SETTINGS_FILE, AGENT, timeout=timeout_milliseconds),
        json_config.mcp_server(_SETTINGS_FILE),
        guide.skill(".agents/skills/teamlore/SKILL.md"),
    ]


def _readers() -> list[type["Reader"]]:
    from teamlore_cli.agents.gemini_cli.reader import GeminiDocumentReader, GeminiLineReader

    return [GeminiLineReader, GeminiDocumentReader]


def _read_input(payload: JsonObject) -> HookInput:
    """Read a hook's input, except `prompt_response`, which runs all of a turn's replies together.

    The transcript already holds each of them when the hook runs.
    """
    hook_input = hook_protocol.read_input(payload)
    # With `gemini -p`, the briefing comes back in front of the prompt.
    _, _, typed = (hook_input.prompt or "").rpartition("</hook_context>")
    return hook_input._replace(prompt=typed.strip())


def _find_obstacle(root: "Path") -> str | None:
    from teamlore_cli.agents.gemini_cli.obstacles import find_obstacle

    return find_obstacle(AGENT.home, root)


AGENT = AgentSpec(
    id="gemini_cli",
    program="gemini",
    home_folder=".gemini",
    home_variable="GEMINI_CLI_HOME",
    home_subfolder=".gemini",
    repo_folder=".gemini",
    edits=_edits,
    advice="Gemini CLI runs the hooks only if you trust this folder, and start it in the root.",
    hooks=Hooks(
        file=_SETTINGS_FILE,
        events=_EVENTS,
        matchers={"AfterTool": "^(run_shell_command|replace|write_file)$"},
        read_input=_read_input,
        write_reply=hook_protocol.write_reply,
        add_notice=hook_protocol.add_notice,
    ),
    transcripts=Transcripts(folders=["tmp"], readers=_readers),
    find_obstacle=_find_obstacle,
)
