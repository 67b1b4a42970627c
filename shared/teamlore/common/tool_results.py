"""An MCP tool's result as it goes over the wire, in the envelope of the tool's dialect."""

import json
from typing import Any

from teamlore.errors import TeamloreError, as_body

_CX_TEXT_BYTES = 16_384
_CUT = "\n# Cut here. The structured content is whole, or ask for less."


def success(tool: str, result: Any) -> dict[str, Any]:
    is_cx = tool.startswith("cx_")
    text = _outline(result) if is_cx and tool != "cx_export" else _as_json(result)
    return _result(text, structuredContent=result if is_cx else {"result": result})


def bare(result: dict[str, Any]) -> dict[str, Any]:
    return _result(_as_json(result), structuredContent=result)


def failure(tool: str, error: TeamloreError) -> dict[str, Any]:
    if tool.startswith("cx_"):
        # Without isError, for which a client cancels the calls that it made beside this one.
        about = {"is_error": True, "message": error.message, "code": error.code}
        return _result(f"ERROR: {error.message}", _meta={"cm_tool_error": about})
    return bare(as_body(error)) | {"isError": True}


def _result(text: str, **fields: Any) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": text}], **fields}


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _outline(result: object) -> str:
    import yaml

    text = yaml.safe_dump(
        result, sort_keys=False, allow_unicode=True, default_flow_style=None, width=1_000
    )
    if len(encoded := text.encode()) <= _CX_TEXT_BYTES:
        return text
    return encoded[: _CX_TEXT_BYTES - len(_CUT)].rpartition(b"\n")[0].decode() + _CUT
