"""Single requests through litellm, with its retries and its own network calls turned off."""

import asyncio
import gc
import logging
import os
import threading
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import numpy as np

from teamlore.common.json_types import JsonObject
from teamlore.common.text import storable
from teamlore.providers import proxies
from teamlore.providers.failures import ProviderFailure, classify
from teamlore.providers.vectors import Vector
from teamlore.spend import price_list
from teamlore.spend.catalog import Model
from teamlore.spend.meter import Usage

Message = dict[str, str]

# litellm reads these when it is imported.
_ENVIRONMENT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    # Otherwise it loads a `.env` file.
    "LITELLM_MODE": "PRODUCTION",
    # Embeddings ignore `max_retries`, and every hidden retry would be an unmetered call.
    "DEFAULT_MAX_RETRIES": "0",
}
# What the OpenAI client is given for a local server: it needs no key, but the client insists.
_PLACEHOLDER_KEY = "none"
# Other companies' servers speak these vendors' formats, and are named with the same prefixes.
_VENDOR_DOMAINS = {"openai": ".openai.com", "anthropic": ".anthropic.com"}
# By vendor: what marks a text as a query, where queries and documents are embedded differently.
_QUERY_OPTIONS = {
    "cohere": {"input_type": "search_query"},
    "voyage": {"input_type": "query"},
    "gemini": {"task_type": "RETRIEVAL_QUERY"},
}
_NEW_LIMIT_NAME = "max_completion_tokens"

_load_lock = threading.Lock()
# The (provider, model) pairs that refused `max_tokens` and asked for its new name.
_models_with_new_limit_name: set[tuple[str, str]] = set()


@dataclass(frozen=True)
class Reply:
    text: str
    # Whether it ended at the token limit.
    cut_off: bool
    # Whether the model, or its vendor's filter, declined to answer.
    refused: bool = False


class Runtime(NamedTuple):
    """The litellm module, and the event loop that all of this process's requests run on."""

    litellm: Any
    loop: asyncio.AbstractEventLoop


def load() -> Runtime:
    """Import litellm once. It takes seconds, so callers do it before they reserve anything."""
    with _load_lock:
        return _load()


def chat(
    model: Model,
    messages: Sequence[Message],
    max_tokens: int,
    timeout: float,
    response_format: JsonObject | None = None,
) -> tuple[Reply, Usage | None]:
    """Send one chat request, and return the reply with its usage if the provider reports that."""
    body: JsonObject = {"messages": list(messages), **_cost_options(model)}
    if response_format:
        body["response_format"] = response_format
    response = _send_with_limit(model, timeout, body, max_tokens)

    reply = _reply(response)
    usage = _usage(response)
    # A text that took no tokens means that the provider did not count.
    if usage and reply.text and usage.output_tokens == 0:
        return reply, None
    # Some servers, such as Ollama, report a reply that they cut as finished.
    if usage and usage.output_tokens == max_tokens:
        reply = replace(reply, cut_off=True)
    return reply, usage


def embed(
    model: Model, texts: Sequence[str], timeout: float, *, is_query: bool = False
) -> tuple[list[Vector], Usage | None]:
    """Send one embedding request, and return a vector for each text, with the usage."""
    body: JsonObject = {"input": list(texts)}
    if is_query:
        body.update(_QUERY_OPTIONS.get(price_list.vendor_of(model.name), {}))
    response = _send(load().litellm.aembedding, model, timeout, body)
    vectors = _vectors(response)
    if vectors is None or len(vectors) != len(texts):
        raise ProviderFailure(
            "provider_error", "It did not return one vector for each text.", may_have_run=True
        )
    return vectors, _usage(response)


def missing_credentials(model: Model) -> list[str]:
    """List the provider's own environment variables that are needed and not set."""
    report = load().litellm.validate_environment(model.name)
    if report["keys_in_environment"]:
        return []
    return list(report["missing_keys"])


def _cost_options(model: Model) -> JsonObject:
    """Return the options that keep a model from spending on reasoning and on its cache."""
    options: JsonObject = {}
    if model.reasoning_effort and _takes_reasoning_effort(model):
        options["reasoning_effort"] = model.reasoning_effort
        if _is_self_hosted_openai(model):
            options["allowed_openai_params"] = ["reasoning_effort"]
    # Each prompt is new text, so its cache entry would be paid for and never read. A server at
    # another address may not know the option.
    if price_list.can_turn_off_caching(model.name) and not model.api_base:
        options["prompt_cache_options"] = {"mode": "explicit"}
    return options


def _takes_reasoning_effort(model: Model) -> bool:
    """Say whether litellm can pass the effort on. Where it cannot, it refuses the request."""
    return _is_self_hosted_openai(model) or "reasoning_effort" in _supported_options(model.name)


@cache
def _supported_options(model_name: str) -> list[str]:
    return list(load().litellm.get_supported_openai_params(model_name) or ())


def _send_with_limit(model: Model, timeout: float, body: JsonObject, max_tokens: int) -> Any:
    """Send a chat request, with its token limit under the name that the server takes.

    litellm goes by the model's name, which on Azure is only that of a deployment.
    """
    complete = load().litellm.acompletion
    identity = (model.provider, model.name)
    if identity not in _models_with_new_limit_name:
        try:
            return _send(complete, model, timeout, body | {"max_tokens": max_tokens})
        except ProviderFailure as failure:
            if failure.may_have_run or _NEW_LIMIT_NAME not in failure.message:
                raise
    response = _send(complete, model, timeout, body | {_NEW_LIMIT_NAME: max_tokens})
    _models_with_new_limit_name.add(identity)
    return response


def _reply(response: Any) -> Reply:
    if not response.choices:
        return Reply("", cut_off=False)
    choice = response.choices[0]
    # litellm reports most vendors' refusals as `content_filter`, but not OpenAI's own field.
    if choice.finish_reason == "content_filter" or getattr(choice.message, "refusal", None):
        return Reply("", cut_off=False, refused=True)
    return Reply(storable(choice.message.content or ""), cut_off=choice.finish_reason == "length")


def _vectors(response: Any) -> list[Vector] | None:
    """Read the response's vectors, or return None unless they are finite and of one length."""
    try:
        items = sorted(response.data, key=lambda item: item["index"])
        matrix = np.array([item["embedding"] for item in items], "float32")
    except (KeyError, TypeError, ValueError):
        return None
    if matrix.ndim != 2 or not np.isfinite(matrix).all():
        return None
    return list(matrix)


def _usage(response: Any) -> Usage | None:
    """Read the usage that the provider reported. litellm gives zeros if there was none."""
    usage = getattr(response, "usage", None)
    input_tokens = getattr(usage, "prompt_tokens", None) or 0
    output_tokens = getattr(usage, "completion_tokens", None) or 0
    total_tokens = getattr(usage, "total_tokens", None) or 0
    if input_tokens <= 0:
        return None
    # Some providers count reasoning only in the total.
    output_tokens = max(output_tokens, total_tokens - input_tokens, 0)
    details = getattr(usage, "prompt_tokens_details", None)
    cache_write_tokens = getattr(details, "cache_write_tokens", None) or 0
    return Usage(input_tokens, output_tokens, max(cache_write_tokens, 0))


def _send(
    request: Callable[..., Awaitable[Any]], model: Model, timeout: float, body: JsonObject
) -> Any:
    """Call one of litellm's functions, and raise `ProviderFailure` if it fails or is too slow."""
    key = _api_key(model)
    proxies.keep_local_requests_direct(model)
    if _is_self_hosted_openai(model):
        _register_with_litellm(model.name)

    async def request_with_timeout() -> Any:
        # litellm's own timeout is for each read, so a trickled reply would outlast it.
        async with asyncio.timeout(timeout):
            return await request(
                model=model.name,
                api_base=model.api_base,
                api_key=key,
                timeout=timeout,
                num_retries=0,
                max_retries=0,
                **body,
            )

    future = asyncio.run_coroutine_threadsafe(request_with_timeout(), load().loop)
    # Raising the error here could replace its chain of causes, which holds the provider's status.
    error = future.exception()
    if error is None:
        return future.result()
    failure = classify(error)
    # Providers quote a wrong key back, and the message is stored with the job. A key as short as
    # the placeholder is no secret, and would match ordinary words.
    if key and len(key) > len(_PLACEHOLDER_KEY):
        failure.message = failure.message.replace(key, "[the key]")
    raise failure


def _is_self_hosted_openai(model: Model) -> bool:
    return bool(model.api_base) and model.name.startswith("openai/")


def _api_key(model: Model) -> str | None:
    """Return the key to send. With None, litellm reads the provider's own variable."""
    if model.api_key:
        return model.api_key.get_secret_value()
    # The vendor's own variable was not given for another server.
    if _is_at_another_company(model):
        return _PLACEHOLDER_KEY
    return None


def _is_at_another_company(model: Model) -> bool:
    domain = _VENDOR_DOMAINS.get(price_list.vendor_of(model.name))
    host = urlsplit(model.api_base or "").hostname
    if domain is None or host is None:
        return False
    return not host.endswith(domain)


@cache
def _register_with_litellm(name: str) -> None:
    """Add a model to litellm's price list. For an unlisted one, each call scans the list twice."""
    litellm = load().litellm
    if name in litellm.model_cost or name.removeprefix("openai/") in litellm.model_cost:
        return
    entry = {
        "litellm_provider": "openai",
        # We never use these prices, but a price of zero sends litellm down a slow path.
        "input_cost_per_token": 1e-9,
        "output_cost_per_token": 1e-9,
    }
    litellm.register_model({name: entry})


def import_litellm() -> Any:
    """Import litellm with our settings for it."""
    os.environ.update(_ENVIRONMENT)
    import litellm

    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    # litellm's log lines can quote prompts.
    logging.getLogger("LiteLLM").disabled = True
    # The import creates a million long-lived objects. Keep the garbage collector off them.
    gc.freeze()
    return litellm


@cache
def _load() -> Runtime:
    litellm = import_litellm()
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="providers", daemon=True).start()
    return Runtime(litellm, loop)
