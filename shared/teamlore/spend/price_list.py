"""The list of models and prices that litellm ships, read without importing litellm."""

import importlib.util
import json
from decimal import Decimal
from functools import cache
from pathlib import Path

from teamlore.common.json_types import JsonObject
from teamlore.common.money import Price
from teamlore.errors import Unavailable

_FILE_NAME = "model_prices_and_context_window_backup.json"
# Prefixes that litellm takes, though its list has no entry for them.
_UNLISTED_VENDORS = frozenset(
    {"hosted_vllm", "lm_studio", "litellm_proxy", "llamafile", "infinity", "huggingface"}
)


def price_of(model_name: str) -> Price | None:
    """Return the listed price. If reasoning tokens cost more, all output gets their price."""
    entry = _entry(model_name)
    if "input_cost_per_token" not in entry or "output_cost_per_token" not in entry:
        return None
    reasoning_cost = entry.get("output_cost_per_reasoning_token") or 0
    return Price(
        input=_per_million(entry["input_cost_per_token"]),
        output=_per_million(max(entry["output_cost_per_token"], reasoning_cost)),
    )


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


def is_known(model_name: str) -> bool:
    """Say whether litellm lists the model, or at least the vendor that its name starts with."""
    prefix = model_name.partition("/")[0]
    return bool(_entry(model_name)) or prefix in _vendors()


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
