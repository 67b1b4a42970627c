"""The settings of a gateway or worker, read from `TEAMLORE_*` variables."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from teamlore.common.home import PREFIX, home_directory, settings_in_environment
from teamlore.common.profiles import Profile
from teamlore.common.scope_aliases import parse_aliases
from teamlore.errors import InvalidRequest

DEFAULT_EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"
MOST_USD = 10**9


def _starting_with(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        if not url.startswith(schemes):
            raise ValueError(f"it must start with {' or '.join(schemes)}")
        return url

    return AfterValidator(check)


def _is_price(text: str) -> str:
    if not re.fullmatch(r" *\d{0,6}\.?\d+ *, *\d{0,6}\.?\d+ *", text):
        raise ValueError("it must be input,output in USD per million tokens, such as 0.15,0.60")
    return text


def _are_aliases(text: str) -> str:
    parse_aliases(text)
    return text


PriceText = Annotated[str, AfterValidator(_is_price)]
DatabaseUrl = Annotated[
    str, _starting_with("sqlite:///", "postgresql://", "postgres://", "postgresql+psycopg://")
]
RedisUrl = Annotated[str, _starting_with("redis://", "rediss://")]
HttpUrl = Annotated[str, _starting_with("http://", "https://")]


def _setting(default: object, meaning: str, **rules: Any) -> Any:
    return Field(default, description=meaning, **rules)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, frozen=True, allow_inf_nan=False
    )

    home: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] = Field(
        default_factory=home_directory, description="The folder for this machine's files"
    )
    admin_token: SecretStr | None = _setting(None, "A bearer token with every capability")
    flower_password: SecretStr | None = _setting(None, "For Flower's user `teamlore`")
    flower_url: HttpUrl = _setting(
        "http://127.0.0.1:5555", "Where the console's link to Flower leads"
    )
    allowed_hosts: str | None = _setting(None, "The gateway's public names, with commas between")
    token_requests_per_minute: int = _setting(6_000, "For each token, on each gateway", ge=1)
    database_url: DatabaseUrl | None = _setting(
        None, "`postgresql://…` or `sqlite:///…`. Default: SQLite in `HOME`", repr=False
    )
    redis_url: RedisUrl | None = _setting(None, "The broker. It selects team mode", repr=False)
    qdrant_url: HttpUrl | None = _setting(None, "Without it, each gateway keeps vectors in `HOME`")
    qdrant_api_key: SecretStr | None = _setting(None, "For that Qdrant server")

    model: str | None = _setting(None, "A litellm model name. Without it, rules do the work")
    model_api_base: HttpUrl | None = _setting(None, "A local server, with `MODEL=openai/<name>`")
    model_api_key: SecretStr | None = _setting(None, "Default: the provider's own variable")
    model_price: PriceText | None = _setting(
        None, "`input,output` in USD per million tokens. Default: litellm's list"
    )
    sleep_model: str | None = _setting(None, "For sleep alone, or `rules`. Default: `MODEL`")
    sleep_model_api_base: HttpUrl | None = _setting(None, "As `MODEL_API_BASE`")
    sleep_model_api_key: SecretStr | None = _setting(None, "As `MODEL_API_KEY`")
    sleep_model_price: PriceText | None = _setting(None, "As `MODEL_PRICE`")
    embedding_model: str = _setting(
        DEFAULT_EMBEDDING_MODEL, "One that fastembed lists, a litellm name, or `none`"
    )
    embedding_model_api_base: HttpUrl | None = _setting(None, "As `MODEL_API_BASE`")
    embedding_model_api_key: SecretStr | None = _setting(None, "As `MODEL_API_KEY`")
    embedding_model_price: PriceText | None = _setting(None, "As `MODEL_PRICE`")
    distill_model: str | None = _setting(None, "For summaries alone, or `rules`. Default: `MODEL`")
    distill_model_api_base: HttpUrl | None = _setting(None, "As `MODEL_API_BASE`")
    distill_model_api_key: SecretStr | None = _setting(None, "As `MODEL_API_KEY`")
    distill_model_price: PriceText | None = _setting(None, "As `MODEL_PRICE`")
    audit_model: str | None = _setting(None, "For audits alone, or `rules`. Default: `MODEL`")
    audit_model_api_base: HttpUrl | None = _setting(None, "As `MODEL_API_BASE`")
    audit_model_api_key: SecretStr | None = _setting(None, "As `MODEL_API_KEY`")
    audit_model_price: PriceText | None = _setting(None, "As `MODEL_PRICE`")
    model_max_tokens: int = _setting(
        2_048, "The longest reply. Raise it for a model that reasons at length", ge=16, le=64_000
    )
    model_timeout_seconds: float = _setting(120, "For a whole call", gt=0, le=400)
    provider_concurrency: int = _setting(64, "Calls in flight, from all workers together", ge=1)
    provider_requests_per_minute: float | None = _setting(None, "Shared, and evenly spaced", gt=0)
    budget_usd_per_day: float | None = _setting(
        None, "The daily cap. Default: 5", ge=0, le=MOST_USD
    )

    auto_promote_enabled: bool = _setting(False, "Let a closeout promote strictly safe candidates")
    raw_ttl_days: float | None = _setting(None, "Erase distilled turns this old", gt=0, le=36_500)
    cold_retention_days: float | None = _setting(
        None, "Purge memories this long cold", gt=0, le=36_500
    )
    sleep_idle_seconds: float = _setting(
        600, "How quiet a changed scope is before it sleeps; 0 for never", ge=0, le=10**9
    )
    audit_hmac_key: SecretStr | None = _setting(
        None, "Keys the chain of versions. Set it before the first write"
    )
    scope_aliases: Annotated[str, AfterValidator(_are_aliases)] | None = _setting(
        None, "Renamed repos, as `old=new,…`. `migrate_scope` moves what they hold"
    )
    mcp_profile: Profile = _setting(Profile.AGENT_CORE, "Which tools MCP lists")
    mcp_tools: str | None = _setting(None, "Exactly these tools instead, with commas between")

    lease_seconds: float = _setting(30, "How long a silent worker keeps a job", ge=0.5, le=3_600)
    idle_seconds: float = _setting(900, "How long the embedded gateway stays when idle", gt=0)

    @property
    def embedded(self) -> bool:
        return self.redis_url is None

    @property
    def embeds(self) -> bool:
        return self.embedding_model.lower() != "none"


def load_settings(**values: Any) -> Settings:
    """Read the environment; `values` override it. An error never repeats the value."""
    values = {name: value for name, value in settings_in_environment().items() if value} | values
    try:
        return Settings(**{name: value for name, value in values.items() if _is_setting(name)})
    except ValidationError as error:
        problems = "; ".join(
            f"{PREFIX}{str(problem['loc'][0]).upper()}: {problem['msg']}".replace(
                "Value error, ", ""
            )
            for problem in error.errors()
        )
        raise InvalidRequest(f"Bad setting. {problems}.", code="invalid_setting") from None


def _is_setting(name: str) -> bool:
    return name in Settings.model_fields
