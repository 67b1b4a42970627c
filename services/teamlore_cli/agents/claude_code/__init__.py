"""Claude Code."""

from typing import TYPE_CHECKING

from teamlore_cli.agents import hook_protocol
from teamlore_cli.agents.spec import AgentSpec, HookEvent, Hooks, Transcripts

if TYPE_CHECKING:
    from teamlore_cli.capture.transcripts.reader import Reader
    from teamlore_cli.setup.edits import FileEdit

_HOOKS_FILE = ".claude/settings.json"
# Started in a subfolder, Claude Code ignores the file above, but still reads this one.
# It runs a command that is in both files once.
_PERSONAL_HOOKS_FILE = ".claude/settings.local.json"
# A command that fails has an event of its own. One that passes may still hide a failure in a pipe.
_EVENTS = hook_protocol.EVENTS | {"PostToolUseFailure": HookEvent.TOOL}
_MATCHERS = {"PostToolUse": "Bash|Edit|MultiEdit|NotebookEdit|Write", "PostToolUseFailure": "Bash"}


def _edits() -> list["FileEdit"]:
    from teamlore_cli.setup import commands, guide, json_config

    hooks = json_config.hooks(_HOOKS_FILE, AGENT, timeout=commands.HOOK_TIMEOUT_SECONDS)
    return [
        hooks,
        hooks._replace(path=_PERSONAL_HOOKS_FILE, is_personal=True),
        json_config.mcp_server(".mcp.json"),
        guide.skill(".claude/skills/teamlore/SKILL.md"),
    ]


def _readers() -> list[type["Reader"]]:
    from teamlore_cli.agents.claude_code.reader import ClaudeCodeReader

    return [ClaudeCodeReader]


AGENT = AgentSpec(
    id="claude_code",
    program="claude",
    home_folder=".claude",
    home_variable="CLAUDE_CONFIG_DIR",
    repo_folder=".claude",
    edits=_edits,
    advice="Claude Code asks once whether to use the teamlore MCP server.",
    hooks=Hooks(
        file=_HOOKS_FILE,
        events=_EVENTS,
        matchers=_MATCHERS,
        read_input=hook_protocol.read_input,
        write_reply=hook_protocol.write_reply,
        add_notice=hook_protocol.add_notice,
        is_default=True,
    ),
    transcripts=Transcripts(
        folders=["projects"],
        readers=_readers,
        subagent_folders=["subagents", "tool-results"],
    ),
)
