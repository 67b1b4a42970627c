"""Which model does each kind of job, and at what price. None of this imports litellm."""

import importlib.util
import json
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import SecretStr

from teamlore.common.money import Price
from teamlore.errors import InvalidRequest
from teamlore.settings import DEFAULT_EMBEDDING_MODEL, Settings

BY_RULES = "rules"
ChatKind = Literal["distill", "audit", "sleep"]
# Prefixes of litellm that its price list has no entry for.
_SELF_HOSTED = frozenset({"hosted_vllm", "lm_studio", "litellm_proxy", "llamafile", "infinity"})


@dataclass(frozen=True)
class Model:
    name: str
    price: Price
    api_base: str | None = None
    api_key: SecretStr | None = field(default=None, repr=False)

    @property
    def provider(self) -> str:
        """What rate limits and outages are shared by."""
        server = urlsplit(self.api_base or "").netloc.rpartition("@")[2]
        return f"{_vendor(self.name)} at {server}" if server else _vendor(self.name)


def check_models(settings: Settings) -> None:
    """Refuse to start with a model whose cost could not be capped."""
    chat_model(settings, "distill")
    chat_model(settings, "audit")
    chat_model(settings, "sleep")
    embedding_model(settings)


def chat_model(settings: Settings, kind: ChatKind) -> Model | None:
    name = getattr(settings, f"{kind}_model") or settings.model
    return (
        None if name is None or name.lower() in (BY_RULES, "none") else _model(settings, kind, name)
    )


def embedding_model(settings: Settings) -> Model | None:
    """None unless embeddings come from a provider."""
    name = settings.embedding_model
    if not settings.embeds or name == DEFAULT_EMBEDDING_MODEL:
        return None
    if not (_listed(name) or name.partition("/")[0] in _vendors()) or _is_local(name):
        return None
    return _model(settings, "embedding", name)


def _model(settings: Settings, kind: str, name: str) -> Model:
    base, key, price = (
        getattr(settings, f"{kind}_model_{part}") for part in ("api_base", "api_key", "price")
    )
    # A key is never sent to another vendor or server than the one that it was given for.
    if base is None and _vendor(settings.model or name) == _vendor(name):
        base, key = settings.model_api_base, key or settings.model_api_key
    if name == settings.model:
        price = price or settings.model_price
    known = _parse(price) if price else _listed_price(name)
    if known is None and kind == "embedding" and settings.model_price:
        known = _parse(settings.model_price)
    if known is None:
        own = (
            ""
            if name == settings.model
            else f" (for this model, TEAMLORE_{kind.upper()}_MODEL_PRICE)"
        )
        raise InvalidRequest(
            f"No price is known for {name}, so its cost cannot be capped. Set TEAMLORE_MODEL_PRICE"
            f"{own} to input,output in USD per million tokens, or to 0,0 for a local model.",
            code="invalid_setting",
        )
    return Model(name, known, base, key)


def _parse(price: str) -> Price:
    return Price(*(Decimal(part) for part in price.split(",")))


def _vendor(name: str) -> str:
    return (
        name.partition("/")[0] if "/" in name else str(_listed(name).get("litellm_provider", name))
    )


def _listed_price(name: str) -> Price | None:
    entry = _listed(name)
    if "input_cost_per_token" not in entry or "output_cost_per_token" not in entry:
        return None
    output = max(entry["output_cost_per_token"], entry.get("output_cost_per_reasoning_token") or 0)
    return Price(*(Decimal(str(each)) * 10**6 for each in (entry["input_cost_per_token"], output)))


def _listed(name: str) -> dict[str, Any]:
    vendor, _, bare = name.partition("/")
    entry = _price_list().get(bare, {})
    is_theirs = str(entry.get("litellm_provider")).startswith(vendor)
    return _price_list().get(name) or (entry if is_theirs else {})


@cache
def _vendors() -> frozenset[str]:
    listed = {str(entry.get("litellm_provider")) for entry in _price_list().values()}
    return _SELF_HOSTED | listed | {"huggingface"}


@cache
def _price_list() -> dict[str, dict[str, Any]]:
    """The list that litellm ships. Importing litellm for it would take seconds."""
    spec = importlib.util.find_spec("litellm")
    path = Path(spec.origin or "" if spec else "").with_name(
        "model_prices_and_context_window_backup.json"
    )
    return dict(json.loads(path.read_bytes()))


@cache
def _is_local(name: str) -> bool:
    from fastembed import TextEmbedding

    return any(
        each["model"].lower() == name.lower() for each in TextEmbedding.list_supported_models()
    )
