"""OpenCode. It has no hook commands, so a plugin in JavaScript runs them: see `plugin.js`."""

import json
import os
from typing import TYPE_CHECKING

from teamlore.common.json_types import JsonObject
from teamlore_cli.agents import hook_protocol
from teamlore_cli.agents.spec import AgentSpec, HookEvent, HookInput, Hooks, Transcripts

if TYPE_CHECKING:
    from teamlore_cli.capture.transcripts.reader import Reader
    from teamlore_cli.setup.edits import FileEdit

_DATABASE = "opencode.db"
_EVENTS = {
    "session.start": HookEvent.SESSION_START,
    "chat.message": HookEvent.PROMPT,
    "tool.execute.after": HookEvent.TOOL,
    "session.idle": HookEvent.REPLY,
    "session.compacted": HookEvent.BEFORE_COMPACTION,
    "dispose": HookEvent.SESSION_END,
}
_PLUGIN_FILE = ".opencode/plugins/teamlore.js"
_PLUGIN_SIGNATURE = "// Written by `teamlore setup`. Delete this line to keep your own edits."


def _edits() -> list["FileEdit"]:
    from teamlore_cli.setup import edits, guide

    return [
        edits.whole_file(_PLUGIN_FILE, _plugin_source(), _PLUGIN_SIGNATURE),
        guide.skill(".agents/skills/teamlore/SKILL.md"),
    ]


def _plugin_source() -> str:
    from pathlib import Path

    from teamlore_cli.program import EXTEND_PATH
    from teamlore_cli.setup import commands

    plugin_commands = {
        "find": f"{EXTEND_PATH} command -v teamlore",
        "server": commands.mcp_command(),
        "hooks": commands.hook_commands(AGENT),
    }
    template = Path(__file__).with_name("plugin.js").read_text(encoding="utf-8")
    return template.replace("__COMMANDS__", json.dumps(plugin_commands, indent=2))


def _readers() -> list[type["Reader"]]:
    from teamlore_cli.agents.opencode.reader import OpenCodeReader

    return [OpenCodeReader]


def _read_input(payload: JsonObject) -> HookInput:
    hook_input = hook_protocol.read_input(payload)
    if not hook_input.session_id:
        return hook_input
    database = AGENT.home / (os.environ.get("OPENCODE_DB") or _DATABASE)
    return hook_input._replace(transcript_path=str(database / hook_input.session_id))


def _write_reply(_event_name: str, text: str) -> JsonObject:
    return {"context": text}


def _add_notice(reply: JsonObject, line: str) -> list[JsonObject]:
    return [reply | {"notice": line}]


AGENT = AgentSpec(
    id="opencode",
    program="opencode",
    home_folder=".local/share/opencode",
    home_variable="XDG_DATA_HOME",
    home_subfolder="opencode",
    repo_folder=".opencode",
    edits=_edits,
    advice="OpenCode loads teamlore's plugin the next time it starts.",
    hooks=Hooks(
        file=_PLUGIN_FILE,
        events=_EVENTS,
        read_input=_read_input,
        write_reply=_write_reply,
        add_notice=_add_notice,
    ),
    transcripts=Transcripts(folders=[_DATABASE], readers=_readers),
)
