"""Build MCP tool results. Context Matters' tools use a different format from the others."""

import json
from typing import Any

from teamlore.common.json_types import JsonObject
from teamlore.common.operation_names import is_context_matters
from teamlore.errors import TeamloreError, as_body

_MAX_YAML_BYTES = 16_384
_CUT_NOTE = "\n# Cut here. The structured content is whole, or ask for less."


def success(tool: str, result: Any) -> JsonObject:
    if not is_context_matters(tool):
        return _text_content(_as_json(result)) | {"structuredContent": {"result": result}}
    # An export is for saving, so it must not be cut.
    text = _as_json(result) if tool == "cx_export" else _as_yaml(result)
    return _text_content(text) | {"structuredContent": result}


def plain(text: str) -> JsonObject:
    """Build a result that is only text. Some agents would show structured content in its place."""
    return _text_content(text)


def plain_failure(error: TeamloreError) -> JsonObject:
    """Report an error as a sentence. The structured content keeps its code, for programs."""
    return _text_content(error.message) | {"structuredContent": as_body(error), "isError": True}


def bare(result: JsonObject) -> JsonObject:
    """Build a result whose structured content is the object itself, not `{"result": ...}`."""
    return _text_content(_as_json(result)) | {"structuredContent": result}


def failure(tool: str, error: TeamloreError) -> JsonObject:
    if not is_context_matters(tool):
        return bare(as_body(error)) | {"isError": True}
    # `isError` is left out, because it makes a client cancel its other parallel calls.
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
    if len(encoded) <= _MAX_YAML_BYTES:
        return text
    head = encoded[: _MAX_YAML_BYTES - len(_CUT_NOTE)]
    whole_lines, _, _ = head.rpartition(b"\n")
    return whole_lines.decode() + _CUT_NOTE
