"""The records of a rollout, in one shape for all of Codex's formats.

- Paginated: events are wrapped in `item_completed`, and have names like `UserMessage`.
- Legacy: events have names like `user_message`.
- Early: a header, and then response items with no `payload` around them and no times.
"""

import re
from typing import NamedTuple

from teamlore.common.text import storable
from teamlore_cli.capture.transcripts.records import Record, as_object, as_text, text_blocks

RECORD_TYPES = frozenset(
    "session_meta response_item event_msg turn_context compacted world_state token_usage_record "
    "dynamic_tools_updated inter_agent_communication inter_agent_communication_metadata "
    "realtime_item retained_context security_risk_score".split()
)
_CALL_TYPES = ("function_call", "custom_tool_call", "local_shell_call")
_OUTPUT_TYPES = ("function_call_output", "custom_tool_call_output", "local_shell_call_output")
_OTHER_RESPONSE_TYPES = frozenset(
    "message reasoning agent_message additional_tools configuration_update web_search_call "
    "tool_search_call tool_search_output image_generation_call ghost_snapshot compaction "
    "compaction_summary compaction_trigger context_compaction".split()
)
_EARLY_HEADER_KEYS = {"id", "timestamp", "instructions", "git"}
# The first form is the earlier one.
_STATED_FOLDER = re.compile(r"(?:Current working directory: |<cwd>)([^<\n]+)")


class Entry(NamedTuple):
    """A record without its wrappers."""

    # Such as `event_msg`.
    record_type: str
    # The type of the event or the response item. Other records have none.
    kind: str
    fields: Record

    @property
    def is_event(self) -> bool:
        return self.record_type == "event_msg"

    @property
    def is_call(self) -> bool:
        return self.kind in _CALL_TYPES

    @property
    def is_output(self) -> bool:
        return self.kind in _OUTPUT_TYPES

    @property
    def role(self) -> str | None:
        """The role of a message as the model saw it, or None for any other record."""
        if self.kind != "message":
            return None
        return as_text(self.fields.get("role"))

    @property
    def is_known(self) -> bool:
        """False if the record shows that the format has changed. New events alone do not."""
        if self.record_type == "response_item":
            return self.is_call or self.is_output or self.kind in _OTHER_RESPONSE_TYPES
        return self.record_type in RECORD_TYPES

    @property
    def folder(self) -> str | None:
        """The working folder, if this record states it."""
        if self.record_type in ("session_meta", "turn_context"):
            folder = as_text(self.fields.get("cwd"))
        elif self.kind == "thread_settings_applied":
            folder = as_text(as_object(self.fields.get("thread_settings")).get("cwd"))
        elif self.role == "user":
            folder = _folder_in_message(self.fields)
        else:
            folder = ""
        return storable(folder) or None


def is_early_header(record: Record) -> bool:
    return "id" in record and "timestamp" in record and record.keys() <= _EARLY_HEADER_KEYS


def entry_of(record: Record) -> Entry:
    if is_early_header(record):
        return Entry("session_meta", "", record)
    if record.get("record_type") == "state":
        # The early format's bookkeeping.
        return Entry("world_state", "", record)
    record_type = as_text(record.get("type"))
    if "payload" not in record:
        return Entry("response_item", record_type, record)

    fields = as_object(record["payload"])
    if record_type not in ("event_msg", "response_item"):
        return Entry(record_type, "", fields)
    if fields.get("type") == "item_completed":
        fields = as_object(fields.get("item"))
    return Entry(record_type, as_text(fields.get("type")), fields)


def _folder_in_message(message: Record) -> str:
    for text in text_blocks(message.get("content")):
        if text.lstrip().startswith("<environment_context>"):
            folders = _STATED_FOLDER.findall(text)
            # With several environments, `turn_context` says which one is in use.
            return folders[0].strip() if len(folders) == 1 else ""
    return ""
