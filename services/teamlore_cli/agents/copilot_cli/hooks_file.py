"""Edit Copilot's layout of hooks: `{"version": 1, "hooks": {EVENT: [{"bash": ...}]}}`."""

from teamlore.common.json_types import JsonObject
from teamlore_cli.agents.spec import AgentSpec
from teamlore_cli.capture.transcripts.records import as_object, as_text
from teamlore_cli.setup import commands, presence
from teamlore_cli.setup.edits import FileEdit
from teamlore_cli.setup.json_files import json_edit, list_in, object_in, set_or_remove


def edit(path: str, agent: AgentSpec) -> FileEdit:
    """Register a hook for each of the agent's events. The user's own hooks in the file stay."""
    commands_by_event = commands.hook_commands(agent)

    def add(settings: JsonObject) -> None:
        settings.setdefault("version", 1)
        events = object_in(settings, "hooks")
        for event, command in commands_by_event.items():
            hooks = list_in(events, event)
            # A hook that is there already keeps the user's changes, such as its timeout.
            if not any(presence.calls_our_hook(_command_of(hook)) for hook in hooks):
                events[event] = [*hooks, commands.matcher(agent, event) | _hook_for(command)]
        settings["hooks"] = events

    def remove(settings: JsonObject) -> None:
        events = object_in(settings, "hooks")
        for event in commands_by_event:
            hooks = list_in(events, event)
            others = [hook for hook in hooks if not commands.is_our_hook(_command_of(hook))]
            set_or_remove(events, event, others)
        if not events:
            settings.pop("hooks", None)
            settings.pop("version", None)

    return FileEdit(path, json_edit(add), json_edit(remove))


def _hook_for(command: str) -> JsonObject:
    return {"type": "command", "bash": command, "timeoutSec": commands.HOOK_TIMEOUT_SECONDS}


def _command_of(hook: object) -> str:
    return as_text(as_object(hook).get("bash"))
