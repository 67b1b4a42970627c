"""The event names, hook input and hook reply that several agents have in common."""

from teamlore.common.json_types import JsonObject
from teamlore.common.text import storable
from teamlore_cli.agents.spec import HookEvent, HookInput

EVENTS = {
    "SessionStart": HookEvent.SESSION_START,
    "UserPromptSubmit": HookEvent.PROMPT,
    "PostToolUse": HookEvent.TOOL,
    "Stop": HookEvent.REPLY,
    "PreCompact": HookEvent.BEFORE_COMPACTION,
    "SessionEnd": HookEvent.SESSION_END,
}


def read_input(payload: JsonObject) -> HookInput:
    return HookInput(
        event_name=text_field(payload, "hook_event_name"),
        folder=text_field(payload, "cwd"),
        session_id=text_field(payload, "session_id"),
        transcript_path=text_field(payload, "transcript_path"),
        prompt=text_field(payload, "prompt"),
        last_reply=text_field(payload, "last_assistant_message"),
        source=text_field(payload, "source"),
    )


def write_reply(event_name: str, text: str) -> JsonObject:
    return {"hookSpecificOutput": {"hookEventName": event_name, "additionalContext": text}}


def add_notice(reply: JsonObject, line: str) -> list[JsonObject]:
    return [reply | {"systemMessage": line}]


def text_field(payload: JsonObject, name: str) -> str | None:
    """Return a field of a hook's input as storable text, or None if it is not a string."""
    value = payload.get(name)
    return storable(value) if isinstance(value, str) else None
