"""The list of models and prices that litellm ships, read without importing litellm."""

import importlib.util
import json
import re
from datetime import date
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import NamedTuple

from teamlore.common.json_types import JsonObject
from teamlore.common.money import Price
from teamlore.errors import Unavailable

_FILE_NAME = "model_prices_and_context_window_backup.json"
# Prefixes that litellm takes, though its list has no entry for them.
_UNLISTED_VENDORS = frozenset(
    {"hosted_vllm", "lm_studio", "litellm_proxy", "llamafile", "infinity", "huggingface"}
)
# Only for these does a listed price of 0 mean that calls are free.
_LOCAL_VENDORS = ("ollama", "lemonade")
# Such as "input_cost_per_token_above_200k_tokens".
_LONG_PROMPT_PRICE = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")
_EFFORTS_LOWEST_FIRST = ("none", "minimal", "low")
# The models whose token limit counts only the visible reply. The list has no field for this.
_REASONS_PAST_THE_LIMIT = re.compile(r"grok|^(dashscope|qwencloud)/(qwq|qwen(?![4-9]))")
# Resellers' entries often omit that these reason.
_REASONING_GROK = re.compile(r"grok-?[4-9](?!.*non-reasoning)")
# The models that search the web without being asked.
_ALWAYS_SEARCHES = re.compile(r"sonar|search")


class LongPromptSurcharge(NamedTuple):
    """How many times the usual prices a call costs, if its prompt is longer than so many tokens."""

    above_tokens: int
    input_factor: Decimal
    output_factor: Decimal


class Retirement(NamedTuple):
    """When a vendor stops serving a model, and what replaces it."""

    day: date
    successor: str | None


def price_of(model_name: str) -> Price | None:
    """Return the listed price. If reasoning tokens cost more, all output gets their price."""
    entry = _entry(model_name)
    input_cost = entry.get("input_cost_per_token") or 0
    output_cost = max(
        entry.get("output_cost_per_token") or 0, entry.get("output_cost_per_reasoning_token") or 0
    )
    has_input_and_output = input_cost and (output_cost or entry.get("mode") == "embedding")
    if has_input_and_output or entry.get("litellm_provider") in _LOCAL_VENDORS:
        return Price(_per_million(input_cost), _per_million(output_cost))
    return None


def cache_write_factor(model_name: str) -> Decimal | None:
    """Return how many times the input price a write to the cache costs, if that is listed."""
    return _factor(_entry(model_name), "cache_creation_input_token_cost", "input_cost_per_token")


@cache
def long_prompt_surcharges(model_name: str) -> list[LongPromptSurcharge]:
    """List the model's surcharges, from the shortest prompt to the longest."""
    entry = _entry(model_name)
    surcharges = []
    for key in entry:
        if match := _LONG_PROMPT_PRICE.fullmatch(key):
            suffix, thousands = match.groups()
            on_input = _factor(entry, key, "input_cost_per_token")
            on_output = _factor(entry, f"output_cost_per_token{suffix}", "output_cost_per_token")
            surcharges.append(
                LongPromptSurcharge(
                    int(thousands) * 1_000, on_input or Decimal(1), on_output or Decimal(1)
                )
            )
    return sorted(surcharges)


def why_unbounded(model_name: str) -> str | None:
    """Say why no token limit bounds the cost of a call to this model, or return None."""
    entry = _entry(model_name)
    reasons = entry.get("supports_reasoning") or _REASONING_GROK.search(model_name)
    if reasons and _REASONS_PAST_THE_LIMIT.search(model_name):
        return "its reasoning is billed on top of the reply's token limit"
    has_search_fee = "search_context_cost_per_query" in entry
    if has_search_fee and _ALWAYS_SEARCHES.search(model_name):
        return "it charges for its web searches as well as for tokens"
    if entry.get("input_cost_per_request"):
        return "it charges a fee for each request as well as for tokens"
    return None


def reasons_by_default(model_name: str) -> bool:
    """Say whether the model is listed as reasoning when a request does not ask for it."""
    entry = _entry(model_name)
    if entry.get("thinking_always_on") or entry.get("thinking_on_by_default"):
        return True
    # Other Claude models can reason, but only on request.
    if "claude" in model_name or entry.get("default_reasoning_effort") == "none":
        return False
    return bool(entry.get("supports_reasoning"))


def lowest_reasoning_effort(model_name: str) -> str | None:
    """Return the lowest effort that the model is listed as taking."""
    entry = _entry(model_name)
    levels = entry.get("reasoning_effort_levels") or ()
    for effort in _EFFORTS_LOWEST_FIRST:
        if effort in levels or entry.get(f"supports_{effort}_reasoning_effort"):
            return effort
    return None


def can_turn_off_caching(model_name: str) -> bool:
    """Say whether the model takes OpenAI's `prompt_cache_options`."""
    entry = _entry(model_name)
    is_openai = entry.get("litellm_provider") == "openai"
    return is_openai and bool(entry.get("supports_prompt_cache_breakpoint"))


def framing_tokens(model_name: str) -> int:
    """Return the tokens that the vendor is listed as adding to every prompt."""
    return int(_entry(model_name).get("token_count_framing", 0))


def retirement(model_name: str) -> Retirement | None:
    """Return the model's last day, if one is listed."""
    entry = _entry(model_name)
    if "deprecation_date" not in entry:
        return None
    return Retirement(date.fromisoformat(entry["deprecation_date"]), entry.get("successor_model"))


def max_input_tokens(model_name: str) -> int | None:
    """Return the length of the longest prompt that the model takes, if that is listed."""
    return _entry(model_name).get("max_input_tokens")


def max_output_tokens(model_name: str) -> int | None:
    """Return the length of the longest reply that the model can write, if that is listed."""
    return _entry(model_name).get("max_output_tokens")


def vendor_of(model_name: str) -> str:
    """Return the name's prefix, as in `openai/gpt-4o`, or else the vendor that is listed for it."""
    if "/" in model_name:
        return model_name.partition("/")[0]
    return str(_entry(model_name).get("litellm_provider", model_name))


def is_listed(model_name: str) -> bool:
    """Say whether the list has an entry for the model."""
    return bool(_entry(model_name))


def is_known(model_name: str) -> bool:
    """Say whether litellm lists the model, or at least the vendor that its name starts with."""
    prefix = model_name.partition("/")[0]
    return is_listed(model_name) or prefix in _vendors()


def _factor(entry: JsonObject, cost_key: str, usual_cost_key: str) -> Decimal | None:
    """Return how many times the usual cost another one is. A discount counts as 1."""
    if not entry.get(cost_key) or not entry.get(usual_cost_key):
        return None
    return max(_per_million(entry[cost_key]) / _per_million(entry[usual_cost_key]), Decimal(1))


def _per_million(cost_per_token: float) -> Decimal:
    # Through `str`, so that the float's binary rounding error is not carried over.
    return Decimal(str(cost_per_token)) * 10**6


def _entry(model_name: str) -> JsonObject:
    """Find the model's entry, which is empty if it has none."""
    if entry := _entries().get(model_name):
        return entry
    # Some are listed without their prefix: `openai/gpt-4o` as `gpt-4o`.
    prefix, _, bare_name = model_name.partition("/")
    entry = _entries().get(bare_name, {})
    # Not `==`: the vendor of `vertex_ai/...` may be listed as "vertex_ai-language-models".
    if str(entry.get("litellm_provider")).startswith(prefix):
        return entry
    return {}


@cache
def _vendors() -> frozenset[str]:
    listed = {str(entry.get("litellm_provider")) for entry in _entries().values()}
    return _UNLISTED_VENDORS | listed


@cache
def _entries() -> dict[str, JsonObject]:
    # Importing litellm for its list would take seconds.
    package = importlib.util.find_spec("litellm")
    if package is None or package.origin is None:
        raise Unavailable("litellm is not installed, so no model can be used.")
    path = Path(package.origin).with_name(_FILE_NAME)
    return dict(json.loads(path.read_bytes()))
