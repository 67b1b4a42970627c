"""One answer of a model, spelled as each vendor's API spells it."""

import json
import uuid
from typing import NamedTuple

_INPUT_TOKENS = 100
_OUTPUT_TOKENS = 10
_TOTAL_TOKENS = _INPUT_TOKENS + _OUTPUT_TOKENS


class Call(NamedTuple):
    """A call of one of the agent's tools. Any other step of a script is a string: the reply."""

    tool: str
    # Only OpenAI Responses has tools that take free text, and namespaces.
    arguments: dict | str
    namespace: str | None = None


class Answer(NamedTuple):
    content_type: str
    text: str


def anthropic_messages(step, request):
    if isinstance(step, Call):
        block = {"type": "tool_use", "id": _new_id("toolu"), "name": step.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
        stop_reason = "tool_use"
    else:
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": step}
        stop_reason = "end_turn"
    usage = {"input_tokens": _INPUT_TOKENS, "output_tokens": _OUTPUT_TOKENS}
    message = {
        "type": "message",
        "id": _new_id("msg"),
        "model": request["model"],
        "role": "assistant",
        "content": [],
        "usage": usage,
    }
    return _named_events(
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage},
        {"type": "message_stop"},
    )


def openai_responses(step, request):
    response_id = _new_id("resp")
    usage = {
        "input_tokens": _INPUT_TOKENS,
        "output_tokens": _OUTPUT_TOKENS,
        "total_tokens": _TOTAL_TOKENS,
    }
    return _named_events(
        {"type": "response.created", "response": {"id": response_id}},
        {"type": "response.output_item.done", "item": _response_item(step)},
        {"type": "response.completed", "response": {"id": response_id, "usage": usage}},
    )


def _response_item(step):
    if not isinstance(step, Call):
        return {
            "type": "message",
            "id": _new_id("msg"),
            "role": "assistant",
            "phase": "final_answer",
            "content": [{"type": "output_text", "text": step}],
        }
    item = {"call_id": _new_id("call"), "name": step.tool, "namespace": step.namespace}
    if isinstance(step.arguments, str):
        return item | {"type": "custom_tool_call", "input": step.arguments}
    return item | {"type": "function_call", "arguments": json.dumps(step.arguments)}


def chat_completions(step, request):
    if isinstance(step, Call):
        function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
        call = {"index": 0, "id": _new_id("call"), "type": "function", "function": function}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
        finish_reason = "tool_calls"
    else:
        message = {"role": "assistant", "content": step}
        finish_reason = "stop"
    usage = {
        "prompt_tokens": _INPUT_TOKENS,
        "completion_tokens": _OUTPUT_TOKENS,
        "total_tokens": _TOTAL_TOKENS,
    }
    completion = {"id": _new_id("chat"), "created": 1, "model": request["model"], "usage": usage}
    choice = {"index": 0, "finish_reason": finish_reason}

    if not request.get("stream"):
        choices = [choice | {"message": message}]
        return _document(completion | {"object": "chat.completion", "choices": choices})
    choices = [choice | {"delta": message}]
    chunk = completion | {"object": "chat.completion.chunk", "choices": choices}
    return _unnamed_events(json.dumps(chunk), "[DONE]")


def gemini(step, request):
    return _document(_gemini_content(step))


def gemini_stream(step, request):
    return _unnamed_events(json.dumps(_gemini_content(step)))


def _gemini_content(step):
    if isinstance(step, Call):
        part = {"functionCall": {"name": step.tool, "args": step.arguments}}
    else:
        part = {"text": step}
    return {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": _INPUT_TOKENS,
            "candidatesTokenCount": _OUTPUT_TOKENS,
            "totalTokenCount": _TOTAL_TOKENS,
        },
    }


def _document(value):
    return Answer("application/json", json.dumps(value))


def _named_events(*events):
    texts = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]
    return Answer("text/event-stream", "".join(texts))


def _unnamed_events(*lines):
    texts = [f"data: {line}\n\n" for line in lines]
    return Answer("text/event-stream", "".join(texts))


def _new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


# Keyed by how a request's path ends.
FORMATS = {
    "/messages": anthropic_messages,
    "/responses": openai_responses,
    "/chat/completions": chat_completions,
    ":generateContent": gemini,
    ":streamGenerateContent": gemini_stream,
}
