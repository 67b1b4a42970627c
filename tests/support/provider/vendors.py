"""Each vendor's requests, answers, errors and prices. Nothing here comes from teamlore's code."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

# How long a model reasons, by the effort that it is asked for. None is its default.
_REASONING_TOKENS = {"none": 0, "minimal": 20, "low": 60, None: 600}
_MIN_CACHED_TOKENS = 1_024


class Prices(NamedTuple):
    """In billionths of a dollar for one token. Reasoning costs as much as output."""

    input: int
    output: int
    cache_write: int
    cache_read: int


class Prompt(NamedTuple):
    instructions: str
    question: str
    max_tokens: int
    reasoning_tokens: int = 0
    writes_cache: bool = False


class Error(NamedTuple):
    status: int
    # The vendor's own name for it.
    kind: str
    message: str


@dataclass
class Work:
    """What a model did for one request. No token is counted in two fields."""

    text: str = ""
    # "stop", "length" or "refusal".
    finish: str = "stop"
    input: int = 0
    cache_write: int = 0
    cache_read: int = 0
    reasoning: int = 0
    output: int = 0

    @property
    def all_input(self):
        return self.input + self.cache_write + self.cache_read


class Vendor:
    """What all vendors do alike."""

    # Where the API's address ends, and the field of an answer that holds the usage.
    path = "/v1"
    usage_field = "usage"

    def cost(self, work):
        return (
            work.input * self.prices.input
            + work.cache_write * self.prices.cache_write
            + work.cache_read * self.prices.cache_read
            + (work.reasoning + work.output) * self.prices.output
        )

    def caches(self, input_tokens):
        """Say whether a prompt of this length is cached without being asked."""
        return input_tokens >= _MIN_CACHED_TOKENS

    def wait_headers(self, seconds):
        return {"retry-after": str(seconds)}


class OpenAI(Vendor):
    """It writes long prompts to its cache by default, at 1.25 times the price of input."""

    model = "openai/gpt-6.1-terra"
    prices = Prices(input=1_000, output=5_000, cache_write=1_250, cache_read=50)
    errors: ClassVar = {
        "overloaded": Error(503, "server_error", "The engine is currently overloaded."),
        "rate_limit": Error(429, "rate_limit_exceeded", "Rate limit reached for requests."),
        "account": Error(429, "insufficient_quota", "You exceeded your current quota."),
        "bad_request": Error(400, "invalid_request_error", "The request is not valid."),
        "server_error": Error(500, "server_error", "The server had an error."),
    }

    def read(self, body):
        return Prompt(
            instructions=body["messages"][0]["content"],
            question=body["messages"][-1]["content"],
            max_tokens=body.get("max_tokens") or body["max_completion_tokens"],
            reasoning_tokens=_reasoning_tokens(body.get("reasoning_effort")),
            writes_cache=body.get("prompt_cache_options") != {"mode": "explicit"},
        )

    def answer(self, body, work):
        message = {"role": "assistant", "content": work.text}
        finish = work.finish
        if finish == "refusal":
            message = {"role": "assistant", "content": None, "refusal": "I cannot help with that."}
            finish = "stop"
        output_tokens = work.reasoning + work.output
        return {
            "id": "1",
            "object": "chat.completion",
            "created": 1,
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": work.all_input,
                "completion_tokens": output_tokens,
                "total_tokens": work.all_input + output_tokens,
                "prompt_tokens_details": {
                    "cached_tokens": work.cache_read,
                    "cache_write_tokens": work.cache_write,
                },
                "completion_tokens_details": {"reasoning_tokens": work.reasoning},
            },
        }

    def error(self, error, wait_seconds):
        return {"error": {"message": error.message, "type": error.kind, "code": error.kind}}

    def wait_headers(self, seconds):
        return {"retry-after-ms": str(round(seconds * 1_000))}


class Plain(OpenAI):
    """A server in OpenAI's format, with a model that is in no list and does not reason."""

    model = None
    prices = Prices(input=3_000, output=15_000, cache_write=3_000, cache_read=3_000)

    def read(self, body):
        return super().read(body)._replace(reasoning_tokens=0)

    def caches(self, input_tokens):
        return False


class Anthropic(Vendor):
    """Its `input_tokens` leave out what was written to the cache or read from it."""

    model = "anthropic/claude-sonnet-5-5"
    path = ""
    prices = Prices(input=2_000, output=10_000, cache_write=2_500, cache_read=100)
    errors: ClassVar = {
        "overloaded": Error(529, "overloaded_error", "Overloaded"),
        "rate_limit": Error(429, "rate_limit_error", "This would exceed your rate limit."),
        "account": Error(
            400, "invalid_request_error", "You have reached your specified API usage limits."
        ),
        "bad_request": Error(400, "invalid_request_error", "The request is not valid."),
        "server_error": Error(500, "api_error", "Internal server error"),
    }
    _STOP_REASONS: ClassVar = {"stop": "end_turn", "length": "max_tokens", "refusal": "refusal"}

    def read(self, body):
        return Prompt(
            instructions=_joined(body.get("system", [])),
            question=_joined(body["messages"][-1]["content"]),
            max_tokens=body["max_tokens"],
            reasoning_tokens=_reasoning_tokens(body.get("output_config", {}).get("effort")),
        )

    def caches(self, input_tokens):
        return False

    def answer(self, body, work):
        content = []
        if work.reasoning:
            content.append({"type": "thinking", "thinking": "", "signature": "scripted"})
        if work.text:
            content.append({"type": "text", "text": work.text})
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": self._STOP_REASONS[work.finish],
            "stop_sequence": None,
            "usage": {
                "input_tokens": work.input,
                "cache_creation_input_tokens": work.cache_write,
                "cache_read_input_tokens": work.cache_read,
                "output_tokens": work.reasoning + work.output,
            },
        }

    def error(self, error, wait_seconds):
        return {"type": "error", "error": {"type": error.kind, "message": error.message}}


class Gemini(Vendor):
    """It counts reasoning apart from the reply, and names a wait in the error's body."""

    model = "gemini/gemini-3.5-flash"
    path = "/v1beta"
    usage_field = "usageMetadata"
    prices = Prices(input=1_500, output=9_000, cache_write=1_500, cache_read=150)
    errors: ClassVar = {
        "overloaded": Error(503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
        "rate_limit": Error(429, "RESOURCE_EXHAUSTED", "You exceeded your current quota."),
        "account": Error(
            400, "FAILED_PRECONDITION", "User location is not supported for the API use."
        ),
        "bad_request": Error(400, "INVALID_ARGUMENT", "Request contains an invalid argument."),
        "server_error": Error(500, "INTERNAL", "An internal error has occurred."),
    }
    _FINISH_REASONS: ClassVar = {"stop": "STOP", "length": "MAX_TOKENS"}

    def read(self, body):
        config = body["generationConfig"]
        instructions = body.get("system_instruction") or body.get("systemInstruction") or {}
        effort = config.get("thinkingConfig", {}).get("thinkingLevel")
        return Prompt(
            instructions=_joined(instructions.get("parts", [])),
            question=_joined(body["contents"][-1]["parts"]),
            max_tokens=config.get("max_output_tokens") or config["maxOutputTokens"],
            reasoning_tokens=_reasoning_tokens(effort),
        )

    def answer(self, body, work):
        usage = {
            "promptTokenCount": work.all_input,
            "cachedContentTokenCount": work.cache_read,
            "thoughtsTokenCount": work.reasoning,
            "candidatesTokenCount": work.output,
            "totalTokenCount": work.all_input + work.reasoning + work.output,
        }
        if work.finish == "refusal":
            return {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}, "usageMetadata": usage}
        candidate = {
            "index": 0,
            "content": {"role": "model", "parts": [{"text": work.text}]},
            "finishReason": self._FINISH_REASONS[work.finish],
        }
        return {"candidates": [candidate], "usageMetadata": usage}

    def error(self, error, wait_seconds):
        fields = {"code": error.status, "message": error.message, "status": error.kind}
        if wait_seconds:
            type_url = "type.googleapis.com/google.rpc.RetryInfo"
            fields["details"] = [{"@type": type_url, "retryDelay": f"{wait_seconds}s"}]
        return {"error": fields}

    def wait_headers(self, seconds):
        return {}


def _reasoning_tokens(effort):
    return _REASONING_TOKENS.get(effort, _REASONING_TOKENS[None])


def _joined(parts):
    return "".join(part["text"] for part in parts)
