"""An MCP tool's result as it goes over the wire, in the envelope of the tool's dialect."""

import json
from typing import Any

from teamlore.common.json_types import JsonObject
from teamlore.common.operation_names import is_context_matters
from teamlore.errors import TeamloreError, as_body

_MOST_YAML_BYTES = 16_384
_CUT_NOTE = "\n# Cut here. The structured content is whole, or ask for less."


def success(tool: str, result: Any) -> JsonObject:
    if not is_context_matters(tool):
        return _text_content(_as_json(result)) | {"structuredContent": {"result": result}}
    # An export is for saving, so it must not be cut.
    text = _as_json(result) if tool == "cx_export" else _as_yaml(result)
    return _text_content(text) | {"structuredContent": result}


def bare(result: JsonObject) -> JsonObject:
    """Send an object as it is, with no envelope around it."""
    return _text_content(_as_json(result)) | {"structuredContent": result}


def failure(tool: str, error: TeamloreError) -> JsonObject:
    if not is_context_matters(tool):
        return bare(as_body(error)) | {"isError": True}
    # Without isError, for which a client cancels the calls that it made beside this one.
    details = {"is_error": True, "message": error.message, "code": error.code}
    return _text_content(f"ERROR: {error.message}") | {"_meta": {"cm_tool_error": details}}


def _text_content(text: str) -> JsonObject:
    return {"content": [{"type": "text", "text": text}]}


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _as_yaml(result: object) -> str:
    """Write a result as YAML, cut after a whole line if it is long."""
    # Only Context Matters' tools need it, and it is slow to import.
    import yaml

    text = yaml.safe_dump(
        result, sort_keys=False, allow_unicode=True, default_flow_style=None, width=1_000
    )
    encoded = text.encode()
    if len(encoded) <= _MOST_YAML_BYTES:
        return text
    whole_lines, _, _ = encoded[: _MOST_YAML_BYTES - len(_CUT_NOTE)].rpartition(b"\n")
    return whole_lines.decode() + _CUT_NOTE
