"""Which model the settings choose for each role, and at what price. It never imports litellm."""

import importlib.util
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from typing import Literal, get_args
from urllib.parse import urlsplit

from pydantic import SecretStr

from teamlore.common.agent_models import AGENT_MODELS, CODEX, AgentModel
from teamlore.common.money import Price
from teamlore.errors import InvalidRequest
from teamlore.jobs import kinds
from teamlore.settings import (
    DEFAULT_EMBEDDING_MODEL,
    DEFAULT_REPLY_TOKENS,
    DEFAULT_TIMEOUT_SECONDS,
    ModelRole,
    Settings,
)
from teamlore.spend import price_list

# As a model's name, it means that built-in rules do the work and no model is called.
BY_RULES = "rules"

# The judge reads many conversations at once, and writes all of their lessons in one reply.
_MIN_LESSON_REPLY_TOKENS = 16_000
_MIN_LESSON_SECONDS = 380

# What a model that reasons is expected to spend on that, before a short reply.
_REASONING_TOKENS = 1_024
# For a model that reports writes to its cache, and has no listed price for them.
_USUAL_CACHE_WRITE_FACTOR = Decimal("1.25")
# By vendor: the module that litellm imports for it but does not install, and its package.
_EXTRA_PACKAGES = {
    "vertex_ai": ("google.auth", "google-auth"),
    "bedrock": ("boto3", "boto3"),
    "sagemaker": ("boto3", "boto3"),
}

_AGENT_PREFIX = "agent/"
_FREE = Price(Decimal(0), Decimal(0))

_Role = ModelRole | Literal["embedding"]


@dataclass(frozen=True)
class Model:
    """A provider's model, with what it takes to call it and to cap its cost."""

    name: str
    price: Price
    api_base: str | None = None
    api_key: SecretStr | None = field(default=None, repr=False)
    # How long a reply may be in this role, and how long one call may take.
    max_reply_tokens: int = DEFAULT_REPLY_TOKENS
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS
    # None leaves it to the provider.
    reasoning_effort: str | None = None

    @property
    def reasoning_tokens(self) -> int:
        """The part of a reply's limit to expect the model to spend on reasoning."""
        if self.reasoning_effort == "none":
            return 0
        if self.reasoning_effort or price_list.reasons_by_default(self.name):
            return _REASONING_TOKENS
        return 0

    @property
    def max_input_tokens(self) -> int | None:
        """The longest prompt that the model takes, if litellm lists that."""
        return price_list.max_input_tokens(self.name)

    @property
    def is_agent(self) -> bool:
        """Whether an installed agent's program answers, in place of litellm."""
        return self.name in AGENT_MODELS

    @property
    def provider(self) -> str:
        """The vendor and its server. Models of one provider share rate limits and outages."""
        if self.is_agent:
            return self.name
        vendor = price_list.vendor_of(self.name)
        address = urlsplit(self.api_base or "").netloc
        # Drop any "user:password@".
        _, _, server = address.rpartition("@")
        return f"{vendor} at {server}" if server else vendor

    def price_for(self, input_tokens: int) -> Price:
        """Return the price of a call with a prompt of this length."""
        price = self.price
        for surcharge in price_list.long_prompt_surcharges(self.name):
            if input_tokens > surcharge.above_tokens:
                price = Price(
                    self.price.input * surcharge.input_factor,
                    self.price.output * surcharge.output_factor,
                )
        return price

    def cost(self, input_tokens: int, output_tokens: int, cache_write_tokens: int) -> int:
        """Return a call's cost in nano-dollars. `input_tokens` includes the cache writes."""
        price = self.price_for(input_tokens)
        factor = price_list.cache_write_factor(self.name) or _USUAL_CACHE_WRITE_FACTOR
        surcharge = Price(input=price.input * (factor - 1), output=Decimal(0))
        return price.cost(input_tokens, output_tokens) + surcharge.cost(cache_write_tokens, 0)

    def worst_cost(self, input_tokens: int, output_tokens: int) -> int:
        """Return the most that these tokens can cost: a vendor may cache all of the prompt."""
        bills_cache_writes = price_list.cache_write_factor(self.name) is not None
        return self.cost(input_tokens, output_tokens, input_tokens if bills_cache_writes else 0)


def check_models(settings: Settings) -> None:
    """Refuse to start with a model whose cost could not be capped, or that cannot be called."""
    # Building each model raises `InvalidRequest` if it has no price or no worst case.
    for model in models_in_use(settings):
        _require_package(model)


def models_in_use(settings: Settings) -> list[Model]:
    """List every provider's model that some kind of job would call."""
    models = [chat_model(settings, role) for role in kinds.model_roles()]
    models.append(embedding_model(settings))
    return [model for model in models if model is not None]


def chat_model(settings: Settings, role: ModelRole) -> Model | None:
    """Return the model for a role, or None if rules do that work."""
    name = settings.for_role(role).name or settings.model
    if name is None or name.lower() in (BY_RULES, "none"):
        return None
    return _model(settings, role, name)


def agents_in_use(settings: Settings) -> list[AgentModel]:
    """List the agents that some role has as its model, or that a caller may choose."""
    names = {settings.for_role(role).name or settings.model for role in get_args(ModelRole)}
    if settings.allow_codex_exec:
        names.add(CODEX.name)
    return [agent for agent in AGENT_MODELS.values() if agent.name in names]


def allows_codex_exec(settings: Settings) -> bool:
    """Say whether a caller may choose `agent/codex` for a job."""
    return CODEX in agents_in_use(settings)


def codex_model(settings: Settings, role: ModelRole) -> Model:
    """Return `agent/codex` for a role, whatever model the role has."""
    return _model(settings, role, CODEX.name)


def embedding_model(settings: Settings) -> Model | None:
    """Return the model for embeddings, or None unless they come from a provider."""
    name = settings.embedding_model
    if not settings.embeds or name == DEFAULT_EMBEDDING_MODEL:
        return None
    if not price_list.is_known(name) or _runs_locally(name):
        return None
    return _model(settings, "embedding", name)


def within_output_limit(model_name: str, reply_tokens: int) -> int:
    """Lower a reply's length to the model's listed maximum, since a provider refuses more."""
    listed = price_list.max_output_tokens(model_name)
    return min(reply_tokens, listed) if listed else reply_tokens


def _model(settings: Settings, role: _Role, name: str) -> Model:
    reply_tokens = settings.model_max_tokens
    timeout_seconds = settings.model_timeout_seconds
    if role == "lesson":
        reply_tokens = within_output_limit(name, max(reply_tokens, _MIN_LESSON_REPLY_TOKENS))
        timeout_seconds = max(timeout_seconds, _MIN_LESSON_SECONDS)

    if name in AGENT_MODELS:
        return Model(name, _FREE, max_reply_tokens=reply_tokens, timeout_seconds=timeout_seconds)
    if name.lower().startswith(_AGENT_PREFIX):
        raise InvalidRequest(
            f"There is no model {name}. The agents are {' and '.join(AGENT_MODELS)}.",
            code="invalid_setting",
        )

    role_settings = settings.for_role(role)
    api_base = role_settings.api_base
    api_key = role_settings.api_key
    # A key is never sent to another vendor or server than the one that it was given for.
    if api_base is None and _has_default_vendor(settings, name):
        api_base = settings.model_api_base
        api_key = api_key or settings.model_api_key
    if reason := price_list.why_unbounded(name):
        raise InvalidRequest(
            f"The cost of {name} cannot be capped: {reason}. Choose another model.",
            code="invalid_setting",
        )
    price = _price(settings, role, name, api_base)
    effort = _reasoning_effort(settings, name)
    return Model(name, price, api_base, api_key, reply_tokens, timeout_seconds, effort)


def _reasoning_effort(settings: Settings, name: str) -> str | None:
    # Asking for any effort would turn reasoning on.
    if price_list.is_listed(name) and not price_list.reasons_by_default(name):
        return None
    return settings.model_reasoning_effort or price_list.lowest_reasoning_effort(name)


def _require_package(model: Model) -> None:
    vendor = price_list.vendor_of(model.name)
    if vendor not in _EXTRA_PACKAGES:
        return
    module, package = _EXTRA_PACKAGES[vendor]
    if not _is_installed(module):
        raise InvalidRequest(
            f"{model.name} needs the Python package {package}. Install it beside teamlore.",
            code="invalid_setting",
        )


def _is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        # Its parent package is missing too.
        return False


def _has_default_vendor(settings: Settings, name: str) -> bool:
    if not settings.model:
        return True
    return price_list.vendor_of(settings.model) == price_list.vendor_of(name)


def _price(settings: Settings, role: _Role, name: str, api_base: str | None) -> Price:
    """Return the price that is set for the model, or else the one in litellm's list."""
    is_default_model = name == settings.model
    if role_price := settings.for_role(role).price:
        return _parse_price(role_price)
    if is_default_model and settings.model_price:
        return _parse_price(settings.model_price)
    if listed_price := price_list.price_of(name):
        return listed_price
    # An unlisted embedding model takes the default model's price, if one server has both.
    shares_server = api_base == settings.model_api_base and _has_default_vendor(settings, name)
    if role == "embedding" and shares_server and settings.model_price:
        return _parse_price(settings.model_price)

    variable = f"TEAMLORE_{role.upper()}_MODEL_PRICE"
    if is_default_model:
        variable = "TEAMLORE_MODEL_PRICE"
    raise InvalidRequest(
        f"No price is known for {name}, so its cost cannot be capped. Set {variable} "
        "to input,output in USD per million tokens, or to 0,0 for a local model.",
        code="invalid_setting",
    )


def _parse_price(text: str) -> Price:
    input_price, output_price = text.split(",")
    return Price(Decimal(input_price), Decimal(output_price))


@cache
def _runs_locally(name: str) -> bool:
    # Imported late, because it is slow to load.
    from fastembed import TextEmbedding

    local_names = {model["model"].lower() for model in TextEmbedding.list_supported_models()}
    return name.lower() in local_names
