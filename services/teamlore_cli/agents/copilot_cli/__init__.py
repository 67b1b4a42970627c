"""Copilot CLI.

It also runs the hooks in Claude Code's settings, with the same input as its own. Those calls are
recognised as Copilot's, and `capture/repeats.py` acts on only one call for each event.
"""

from typing import TYPE_CHECKING

from teamlore.common.json_types import JsonObject
from teamlore_cli.agents import hook_protocol
from teamlore_cli.agents.spec import AgentSpec, HookInput, Hooks, Transcripts

if TYPE_CHECKING:
    from teamlore_cli.capture.transcripts.reader import Reader
    from teamlore_cli.setup.edits import FileEdit

_HOOKS_FILE = ".github/hooks/teamlore.json"
_SESSIONS_FOLDER = "session-state"
_TRANSCRIPT_NAME = "events.jsonl"


def _edits() -> list["FileEdit"]:
    from teamlore_cli.agents.copilot_cli import hooks_file
    from teamlore_cli.setup import guide, json_config

    return [
        hooks_file.edit(_HOOKS_FILE, AGENT),
        json_config.mcp_server(".mcp.json"),
        guide.skill(".agents/skills/teamlore/SKILL.md"),
    ]


def _readers() -> list[type["Reader"]]:
    from teamlore_cli.agents.copilot_cli.reader import CopilotReader

    return [CopilotReader]


def _recognises_input(payload: JsonObject) -> bool:
    # Claude Code gives no time, and always names its own transcript.
    path = hook_protocol.text_field(payload, "transcript_path")
    return "timestamp" in payload and (path is None or path.endswith(_TRANSCRIPT_NAME))


def _read_input(payload: JsonObject) -> HookInput | None:
    if payload.get("agent_id"):
        # What a subagent is asked was not typed. Its work is in its parent's transcript.
        return None
    hook_input = hook_protocol.read_input(payload)
    if hook_input.transcript_path or not hook_input.session_id:
        return hook_input
    transcript = AGENT.home / _SESSIONS_FOLDER / hook_input.session_id / _TRANSCRIPT_NAME
    return hook_input._replace(transcript_path=str(transcript))


def _write_reply(_event_name: str, text: str) -> JsonObject:
    return {"additionalContext": text}


def _add_notice(reply: JsonObject, line: str) -> list[JsonObject]:
    # Copilot puts a progress message on its screen, and reads the rest as the reply.
    return [{"type": "progress", "message": line}, reply]


AGENT = AgentSpec(
    id="copilot_cli",
    program="copilot",
    home_folder=".copilot",
    home_variable="COPILOT_HOME",
    # Most repos have `.github`, but only Copilot reads hooks from it.
    repo_folder=".github/hooks",
    edits=_edits,
    advice="Copilot CLI runs the hooks and the MCP server once you trust this folder.",
    hooks=Hooks(
        file=_HOOKS_FILE,
        events=hook_protocol.EVENTS,
        # Hooks with Claude Code's names for the events also get its names for the tools.
        matchers={"PostToolUse": "Bash|Edit|Write|apply_patch"},
        read_input=_read_input,
        write_reply=_write_reply,
        add_notice=_add_notice,
        recognises_input=_recognises_input,
    ),
    transcripts=Transcripts(folders=[_SESSIONS_FOLDER], readers=_readers),
)
