"""Codex."""

from typing import TYPE_CHECKING

from teamlore.common.json_types import JsonObject
from teamlore_cli.agents import hook_protocol
from teamlore_cli.agents.spec import AgentSpec, Hooks, Transcripts

if TYPE_CHECKING:
    from pathlib import Path

    from teamlore_cli.capture.transcripts.reader import Reader
    from teamlore_cli.setup.edits import FileEdit

_HOOKS_FILE = ".codex/hooks.json"
# Codex warns of any longer timeout for this event.
_MAX_TIMEOUT_SECONDS = {"SessionEnd": 3}
# Codex gives an MCP server only the environment variables that its entry lists.
_PASSED_VARIABLES = ["TEAMLORE_HOME", "TEAMLORE_URL", "TEAMLORE_TOKEN", "TEAMLORE_CAPTURE"]


def _edits() -> list["FileEdit"]:
    from teamlore_cli.setup import commands, guide, json_config, toml_config

    server = commands.mcp_server() | {"env_vars": _PASSED_VARIABLES}
    return [
        json_config.hooks(
            _HOOKS_FILE,
            AGENT,
            timeout=commands.HOOK_TIMEOUT_SECONDS,
            timeouts_by_event=_MAX_TIMEOUT_SECONDS,
        ),
        toml_config.mcp_server(".codex/config.toml", server),
        guide.skill(".agents/skills/teamlore/SKILL.md"),
    ]


def _readers() -> list[type["Reader"]]:
    from teamlore_cli.agents.codex.reader import CodexReader

    return [CodexReader]


def _find_obstacle(root: "Path") -> str | None:
    from teamlore_cli.agents.codex import trust

    return trust.find_obstacle(AGENT.home / "config.toml", root, _HOOKS_FILE)


def _has_turn_id(payload: JsonObject) -> bool:
    return isinstance(payload.get("turn_id"), str)


AGENT = AgentSpec(
    id="codex",
    program="codex",
    home_folder=".codex",
    home_variable="CODEX_HOME",
    repo_folder=".codex",
    edits=_edits,
    advice="Codex skips new or changed hooks. Trust this project, and approve them in /hooks.",
    find_obstacle=_find_obstacle,
    hooks=Hooks(
        file=_HOOKS_FILE,
        events=hook_protocol.EVENTS,
        matchers={"PostToolUse": "Bash|apply_patch"},
        read_input=hook_protocol.read_input,
        write_reply=hook_protocol.write_reply,
        add_notice=hook_protocol.add_notice,
        recognises_input=_has_turn_id,
    ),
    transcripts=Transcripts(folders=["sessions", "archived_sessions"], readers=_readers),
)
