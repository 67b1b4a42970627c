"""The settings of a gateway or worker, read from `TEAMLORE_*` variables."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from teamlore.common.agent_models import DEFAULT_CALLS_PER_DAY
from teamlore.common.home import PREFIX, home_directory, settings_in_environment
from teamlore.common.profiles import Profile
from teamlore.common.scope_aliases import parse_aliases
from teamlore.errors import InvalidRequest

DEFAULT_EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"
DEFAULT_REPLY_TOKENS = 2_048
DEFAULT_TIMEOUT_SECONDS = 120
MAX_USD = 10**9
_MAX_DAYS = 36_500
_MAX_SECONDS = 10**9
# Two amounts with a comma between them, such as "0.15,0.60".
_PRICE = re.compile(r" *\d{0,6}\.?\d+ *, *\d{0,6}\.?\d+ *")

# What a chat model is used for. Each role can have a model of its own, in `<ROLE>_MODEL`.
ModelRole = Literal["distill", "audit", "sleep", "lesson"]
ReasoningEffort = Literal["none", "minimal", "low", "medium", "high"]


class ModelSettings(NamedTuple):
    """The four settings that choose the model for one role. A setting that is unset is None."""

    name: str | None
    api_base: str | None
    api_key: SecretStr | None
    price: str | None


def _require_scheme(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        if not url.startswith(schemes):
            raise ValueError(f"it must start with {' or '.join(schemes)}")
        return url

    return AfterValidator(check)


def _check_price(text: str) -> str:
    if not _PRICE.fullmatch(text):
        raise ValueError("it must be input,output in USD per million tokens, such as 0.15,0.60")
    return text


def _check_aliases(text: str) -> str:
    # Parsed only to raise if the text is malformed.
    parse_aliases(text)
    return text


def _make_absolute(path: Path) -> Path:
    return path.expanduser().absolute()


AliasesText = Annotated[str, AfterValidator(_check_aliases)]
PriceText = Annotated[str, AfterValidator(_check_price)]
DatabaseUrl = Annotated[
    str, _require_scheme("sqlite:///", "postgresql://", "postgres://", "postgresql+psycopg://")
]
RedisUrl = Annotated[str, _require_scheme("redis://", "rediss://")]
HttpUrl = Annotated[str, _require_scheme("http://", "https://")]


class Settings(BaseSettings):
    """Each field is read from `TEAMLORE_<NAME>`. The descriptions go into the reference."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, frozen=True, allow_inf_nan=False
    )

    home: Annotated[Path, AfterValidator(_make_absolute)] = Field(
        default_factory=home_directory, description="The folder for this machine's files"
    )
    admin_token: SecretStr | None = Field(None, description="A bearer token with every capability")
    flower_password: SecretStr | None = Field(None, description="For Flower's user `teamlore`")
    flower_url: HttpUrl = Field(
        "http://127.0.0.1:5555", description="Where the console's link to Flower leads"
    )
    allowed_hosts: str | None = Field(
        None, description="The gateway's public names, with commas between"
    )
    token_requests_per_minute: int = Field(
        6_000, description="For each token, on each gateway", ge=1
    )
    database_url: DatabaseUrl | None = Field(
        None, description="`postgresql://…` or `sqlite:///…`. Default: SQLite in `HOME`", repr=False
    )
    redis_url: RedisUrl | None = Field(
        None, description="The broker. It selects team mode", repr=False
    )
    qdrant_url: HttpUrl | None = Field(
        None, description="Without it, each gateway keeps vectors in `HOME`"
    )
    qdrant_api_key: SecretStr | None = Field(None, description="For that Qdrant server")

    model: str | None = Field(
        None,
        description="A litellm model name, `agent/claude-code` or `agent/codex`. "
        "Without it, rules do the work",
    )
    model_api_base: HttpUrl | None = Field(
        None, description="A local server, with `MODEL=openai/<name>`"
    )
    model_api_key: SecretStr | None = Field(
        None, description="Default: the provider's own variable"
    )
    model_price: PriceText | None = Field(
        None, description="`input,output` in USD per million tokens. Default: litellm's list"
    )
    sleep_model: str | None = Field(
        None, description="For sleep alone, or `rules`. Default: `MODEL`"
    )
    sleep_model_api_base: HttpUrl | None = Field(
        None, description="The address of the server for `SLEEP_MODEL`"
    )
    sleep_model_api_key: SecretStr | None = Field(None, description="The key for `SLEEP_MODEL`")
    sleep_model_price: PriceText | None = Field(
        None, description="The price of `SLEEP_MODEL`, in the form of `MODEL_PRICE`"
    )
    embedding_model: str = Field(
        DEFAULT_EMBEDDING_MODEL, description="One that fastembed lists, a litellm name, or `none`"
    )
    embedding_model_api_base: HttpUrl | None = Field(
        None, description="The address of the server for `EMBEDDING_MODEL`"
    )
    embedding_model_api_key: SecretStr | None = Field(
        None, description="The key for `EMBEDDING_MODEL`"
    )
    embedding_model_price: PriceText | None = Field(
        None, description="The price of `EMBEDDING_MODEL`, in the form of `MODEL_PRICE`"
    )
    distill_model: str | None = Field(
        None, description="For summaries alone, or `rules`. Default: `MODEL`"
    )
    distill_model_api_base: HttpUrl | None = Field(
        None, description="The address of the server for `DISTILL_MODEL`"
    )
    distill_model_api_key: SecretStr | None = Field(None, description="The key for `DISTILL_MODEL`")
    distill_model_price: PriceText | None = Field(
        None, description="The price of `DISTILL_MODEL`, in the form of `MODEL_PRICE`"
    )
    audit_model: str | None = Field(
        None, description="For audits alone, or `rules`. Default: `MODEL`"
    )
    audit_model_api_base: HttpUrl | None = Field(
        None, description="The address of the server for `AUDIT_MODEL`"
    )
    audit_model_api_key: SecretStr | None = Field(None, description="The key for `AUDIT_MODEL`")
    audit_model_price: PriceText | None = Field(
        None, description="The price of `AUDIT_MODEL`, in the form of `MODEL_PRICE`"
    )
    lesson_model: str | None = Field(
        None, description="For judging lessons alone, or `none`. Default: `MODEL`"
    )
    lesson_model_api_base: HttpUrl | None = Field(
        None, description="The address of the server for `LESSON_MODEL`"
    )
    lesson_model_api_key: SecretStr | None = Field(None, description="The key for `LESSON_MODEL`")
    lesson_model_price: PriceText | None = Field(
        None, description="The price of `LESSON_MODEL`, in the form of `MODEL_PRICE`"
    )
    model_max_tokens: int = Field(
        DEFAULT_REPLY_TOKENS,
        description="The longest reply. Raise it for a model that reasons at length. "
        "The judge gets at least 16,000",
        ge=16,
        le=64_000,
    )
    model_reasoning_effort: ReasoningEffort | None = Field(
        None,
        description="For a model that reasons by default: `none`, `minimal`, `low`, `medium` or "
        "`high`. Default: the lowest that litellm lists for it",
    )
    model_timeout_seconds: float = Field(
        DEFAULT_TIMEOUT_SECONDS,
        description="For a whole call. The judge gets at least 380",
        gt=0,
        le=400,
    )
    provider_concurrency: int = Field(
        64, description="Calls in flight, from all workers together", ge=1
    )
    provider_requests_per_minute: float | None = Field(
        None, description="Shared, and evenly spaced", gt=0
    )
    budget_usd_per_day: float | None = Field(
        None, description="The daily cap. Default: 5", ge=0, le=MAX_USD
    )
    agent_calls_per_day: int = Field(
        DEFAULT_CALLS_PER_DAY, description="For all `agent/` models together", ge=0
    )
    agent_path: str | None = Field(
        None, description="Folders with the agents' programs, searched before `PATH`"
    )
    allow_codex_exec: bool = Field(
        False, description='Let a caller choose `agent/codex` with `provider: "codex_exec"`'
    )

    auto_promote_enabled: bool = Field(
        False, description="Let a closeout promote strictly safe candidates"
    )
    raw_ttl_days: float | None = Field(
        None, description="Erase distilled turns this old", gt=0, le=_MAX_DAYS
    )
    cold_retention_days: float | None = Field(
        None, description="Purge memories this long cold", gt=0, le=_MAX_DAYS
    )
    sleep_idle_seconds: float = Field(
        600,
        description="How quiet a changed scope is before it sleeps; 0 for never",
        ge=0,
        le=_MAX_SECONDS,
    )
    audit_hmac_key: SecretStr | None = Field(
        None, description="Keys the chain of versions. Set it before the first write"
    )
    scope_aliases: AliasesText | None = Field(
        None, description="Renamed repos, as `old=new,…`. `migrate_scope` moves what they hold"
    )
    mcp_profile: Profile = Field(Profile.AGENT_CORE, description="Which tools MCP lists")
    mcp_tools: str | None = Field(
        None, description="Exactly these tools instead, with commas between"
    )

    lease_seconds: float = Field(
        30, description="How long a silent worker keeps a job", ge=0.5, le=3_600
    )
    idle_seconds: float = Field(
        900, description="How long the embedded gateway stays when idle", gt=0
    )

    @property
    def embedded(self) -> bool:
        """Whether one process is both gateway and worker, with its queues in memory."""
        return self.redis_url is None

    @property
    def embeds(self) -> bool:
        """Whether search uses vectors."""
        return self.embedding_model.lower() != "none"

    def for_role(self, role: ModelRole | Literal["embedding"]) -> ModelSettings:
        """Return the role's own model settings, without falling back on `MODEL`."""
        match role:
            case "distill":
                return ModelSettings(
                    self.distill_model,
                    self.distill_model_api_base,
                    self.distill_model_api_key,
                    self.distill_model_price,
                )
            case "audit":
                return ModelSettings(
                    self.audit_model,
                    self.audit_model_api_base,
                    self.audit_model_api_key,
                    self.audit_model_price,
                )
            case "sleep":
                return ModelSettings(
                    self.sleep_model,
                    self.sleep_model_api_base,
                    self.sleep_model_api_key,
                    self.sleep_model_price,
                )
            case "lesson":
                return ModelSettings(
                    self.lesson_model,
                    self.lesson_model_api_base,
                    self.lesson_model_api_key,
                    self.lesson_model_price,
                )
            case "embedding":
                return ModelSettings(
                    self.embedding_model,
                    self.embedding_model_api_base,
                    self.embedding_model_api_key,
                    self.embedding_model_price,
                )


def load_settings(**overrides: Any) -> Settings:
    """Read the settings from the environment, and apply the overrides.

    An error message never includes a value, which could be a secret.
    """
    # An empty variable counts as unset.
    values: dict[str, Any] = {
        name: value for name, value in settings_in_environment().items() if value
    }
    values.update(overrides)
    # Some variables, such as TEAMLORE_URL, are for clients alone.
    known = {name: value for name, value in values.items() if name in Settings.model_fields}
    try:
        return Settings(**known)
    except ValidationError as error:
        raise InvalidRequest(
            f"Bad setting. {_describe_problems(error)}.", code="invalid_setting"
        ) from None


def _describe_problems(error: ValidationError) -> str:
    problems = []
    for problem in error.errors():
        field_name = str(problem["loc"][0])
        variable = PREFIX + field_name.upper()
        message = problem["msg"].removeprefix("Value error, ")
        problems.append(f"{variable}: {message}")
    return "; ".join(problems)
