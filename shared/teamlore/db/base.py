"""The declarative base, and column types that behave alike on both databases."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Any

from sqlalchemy import JSON, BigInteger, DateTime, Dialect, Integer, MetaData, Text, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, mapped_column

from teamlore.common.json_types import JsonObject

# SQLite generates keys only for a column declared exactly INTEGER.
BigInt = BigInteger().with_variant(Integer(), "sqlite")
# A primary key that the database numbers.
SerialId = Annotated[int, mapped_column(primary_key=True)]
# A table option. Without it, SQLite reuses the id of a deleted last row.
NEVER_REUSE_IDS = {"sqlite_autoincrement": True}

_Reader = Callable[[Any], Any]


def utc_now() -> datetime:
    return datetime.now(UTC)


class UtcTime(TypeDecorator[datetime]):
    """A time that is stored and read in UTC. SQLite keeps no time zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.astimezone(UTC) if value else None

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        if value.tzinfo is None:
            return value.replace(tzinfo=UTC)
        return value.astimezone(UTC)


class ForgivingTime(UtcTime):
    """A time that reads as 1970 if it is corrupt, so that `verify` can report the row."""

    cache_ok = True

    def result_processor(self, dialect: Dialect, coltype: Any) -> Any:
        read = super().result_processor(dialect, coltype)
        return _with_fallback(read, lambda _: datetime.fromtimestamp(0, UTC))


class ForgivingJson(TypeDecorator[JsonObject]):
    """JSON that reads as {"unreadable": ...} if corrupt, so that `verify` can report the row."""

    impl = JSON(none_as_null=True)
    cache_ok = True

    def result_processor(self, dialect: Dialect, coltype: Any) -> Any:
        read = super().result_processor(dialect, coltype)
        return _with_fallback(read, lambda raw: {"unreadable": str(raw)})


def _with_fallback(read: _Reader | None, fallback: _Reader) -> _Reader | None:
    """Wrap a column's reader, so that it returns `fallback(raw)` for a value it cannot parse."""
    if read is None:
        # The driver itself reads this type.
        return None

    def read_or_fall_back(raw: object) -> object:
        try:
            return read(raw)
        except (ValueError, TypeError):
            return fallback(raw)

    return read_or_fall_back


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map = {  # noqa: RUF012
        int: BigInt,
        str: Text,
        datetime: UtcTime,
        JsonObject: JSON(none_as_null=True),
        list[str]: JSON(none_as_null=True),
    }
