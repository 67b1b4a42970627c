"""Single requests through litellm, with its retries and its own network calls turned off."""

import asyncio
import gc
import logging
import os
import threading
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from teamlore.common.text import storable
from teamlore.providers.failures import ProviderFailure, classify
from teamlore.providers.vectors import Vector
from teamlore.spend.catalog import Model
from teamlore.spend.meter import Usage

Message = dict[str, str]

# litellm reads these when it is imported.
_ENVIRONMENT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    # Otherwise it loads a `.env` file.
    "LITELLM_MODE": "PRODUCTION",
    # Embeddings ignore the argument, and every hidden retry would be an unmetered call.
    "DEFAULT_MAX_RETRIES": "0",
}
_loading = threading.Lock()


@dataclass(frozen=True)
class Reply:
    text: str
    cut_off: bool


def load() -> tuple[Any, asyncio.AbstractEventLoop]:
    """This takes seconds, so callers do it before they reserve anything."""
    with _loading:
        return _load()


def chat(
    model: Model, messages: Sequence[Message], max_tokens: int, timeout: float, **options: Any
) -> tuple[Reply, Usage | None]:
    response = _send(
        load()[0].acompletion,
        model,
        timeout,
        messages=list(messages),
        max_tokens=max_tokens,
        **options,
    )
    choice = next(iter(response.choices or []), None)
    text = storable(choice.message.content or "") if choice else ""
    usage = _usage(response)
    # A text that took no tokens means that the provider did not count.
    if usage and text and not usage.output_tokens:
        usage = None
    return Reply(text, bool(choice and choice.finish_reason == "length")), usage


def embed(model: Model, texts: Sequence[str], timeout: float) -> tuple[list[Vector], Usage | None]:
    response = _send(load()[0].aembedding, model, timeout, input=list(texts))
    try:
        items = sorted(response.data, key=lambda item: item["index"])
        vectors = np.array([item["embedding"] for item in items], "float32")
        if vectors.ndim == 2 and len(vectors) == len(texts) and np.isfinite(vectors).all():
            return list(vectors), _usage(response)
    except (KeyError, TypeError, ValueError):
        pass
    raise ProviderFailure("provider_error", "It did not return one vector for each text.", True)


def missing_credentials(model: Model) -> list[str]:
    """The provider's own variables that are needed and not set."""
    found = load()[0].validate_environment(model.name)
    return [] if found["keys_in_environment"] else list(found["missing_keys"])


def _usage(response: Any) -> Usage | None:
    """litellm reports missing usage as zeros."""
    usage = getattr(response, "usage", None)
    given, made = (getattr(usage, name, 0) or 0 for name in ("prompt_tokens", "completion_tokens"))
    # Some providers count reasoning only in the total.
    made = max(made, (getattr(usage, "total_tokens", 0) or 0) - given, 0)
    return Usage(given, made) if given > 0 else None


def _send(request: Callable[..., Awaitable[Any]], model: Model, timeout: float, **body: Any) -> Any:
    key = model.api_key.get_secret_value() if model.api_key else None
    if key is None and model.api_base and model.name.startswith("openai/"):
        # A local server needs no key, but the OpenAI client insists on one.
        key = os.environ.get("OPENAI_API_KEY") or "none"

    if model.api_base and model.name.startswith("openai/"):
        _introduce(model.name)

    async def bounded() -> Any:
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

    try:
        return asyncio.run_coroutine_threadsafe(bounded(), load()[1]).result()
    except Exception as error:
        failure = classify(error)
    # Providers quote a wrong key back, and the message is stored with the job.
    if key and len(key) > 4:
        failure.message = failure.message.replace(key, "[the key]")
    raise failure


@cache
def _introduce(name: str) -> None:
    """Else litellm searches its whole price list for a self-hosted model, twice in every call."""
    litellm = load()[0]
    if name not in litellm.model_cost and name.removeprefix("openai/") not in litellm.model_cost:
        # Its figure is never used, but a price of zero starts a slow diagnosis.
        prices = {"input_cost_per_token": 1e-9, "output_cost_per_token": 1e-9}
        litellm.register_model({name: {"litellm_provider": "openai", **prices}})


@cache
def _load() -> tuple[Any, asyncio.AbstractEventLoop]:
    os.environ.update(_ENVIRONMENT)
    import litellm

    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    # Its log lines can quote prompts.
    logging.getLogger("LiteLLM").disabled = True
    # It has made a million objects that last, and each full collection would walk them all.
    gc.freeze()
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="providers", daemon=True).start()
    return litellm, loop
