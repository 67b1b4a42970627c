"""The settings of a gateway or worker, read from `TEAMLORE_*` variables."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from teamlore.errors import InvalidRequest
from teamlore.home import PREFIX, home_directory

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


PriceText = Annotated[str, AfterValidator(_is_price)]
DatabaseUrl = Annotated[
    str, _starting_with("sqlite:///", "postgresql://", "postgres://", "postgresql+psycopg://")
]
RedisUrl = Annotated[str, _starting_with("redis://", "rediss://")]
HttpUrl = Annotated[str, _starting_with("http://", "https://")]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    home: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] = Field(
        default_factory=home_directory
    )
    admin_token: SecretStr | None = None
    flower_password: SecretStr | None = None
    allowed_hosts: str | None = None
    token_requests_per_minute: int = Field(default=6_000, ge=1)
    database_url: DatabaseUrl | None = Field(default=None, repr=False)
    redis_url: RedisUrl | None = Field(default=None, repr=False)
    qdrant_url: HttpUrl | None = None
    qdrant_api_key: SecretStr | None = None
    embedding_model: str = DEFAULT_EMBEDDING_MODEL
    model: str | None = None
    model_api_base: HttpUrl | None = None
    model_api_key: SecretStr | None = None
    model_price: PriceText | None = None
    distill_model: str | None = None
    distill_model_api_base: HttpUrl | None = None
    distill_model_api_key: SecretStr | None = None
    distill_model_price: PriceText | None = None
    audit_model: str | None = None
    audit_model_api_base: HttpUrl | None = None
    audit_model_api_key: SecretStr | None = None
    audit_model_price: PriceText | None = None
    embedding_model_api_base: HttpUrl | None = None
    embedding_model_api_key: SecretStr | None = None
    embedding_model_price: PriceText | None = None
    model_max_tokens: int = Field(default=2_048, ge=16, le=64_000)
    model_timeout_seconds: float = Field(default=120, gt=0, le=400)
    provider_concurrency: int = Field(default=64, ge=1)
    provider_requests_per_minute: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    budget_usd_per_day: float | None = Field(default=None, ge=0, le=MOST_USD)

    lease_seconds: float = Field(default=30, ge=0.5, le=3_600)
    idle_seconds: float = Field(default=900, gt=0, allow_inf_nan=False)

    @property
    def embedded(self) -> bool:
        return self.redis_url is None

    @property
    def embeds(self) -> bool:
        return self.embedding_model.lower() != "none"


def load_settings(**values: Any) -> Settings:
    """Read the environment; `values` override it. An error never repeats the value."""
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
