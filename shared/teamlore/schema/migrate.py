"""Open a database and bring its schema up to date."""

import threading
from functools import cache
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection
from sqlalchemy.exc import ArgumentError, DBAPIError

from teamlore.db import engines
from teamlore.db.database import Database, Tx
from teamlore.errors import Conflict, InvalidRequest, Unavailable, first_line
from teamlore.schema import tables
from teamlore.settings import Settings

_alembic_lock = threading.Lock()


def open_database(settings: Settings) -> Database:
    """Connect to the database, and migrate it if need be."""
    database = connect(settings)
    try:
        upgrade(database)
    except DBAPIError as error:
        raise cannot_open(database, error) from None
    return database


def connect(settings: Settings) -> Database:
    try:
        return Database(settings)
    except (ArgumentError, ValueError):
        raise InvalidRequest(
            "Bad setting. TEAMLORE_DATABASE_URL is not a database URL.", code="invalid_setting"
        ) from None


def cannot_open(database: Database, error: DBAPIError) -> Unavailable:
    where = engines.without_secrets(database.engine.url)
    return Unavailable(f"Cannot open the database {where} ({first_line(error.orig or error)}).")


def alembic_config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection, "metadata": tables.metadata})
    location = str(Path(__file__).with_name("migrations"))
    # Alembic reads a percent sign as the start of a variable.
    config.set_main_option("script_location", location.replace("%", "%%"))
    return config


@cache
def known_revisions() -> tuple[str, ...]:
    """List the revisions of the schema, newest first."""
    scripts = ScriptDirectory.from_config(alembic_config())
    return tuple(script.revision for script in scripts.walk_revisions())


def revision_of(tx: Tx) -> str | None:
    """Return the database's revision, or None if it is new.

    Raise `Conflict` if a newer teamlore has migrated it.
    """
    current = MigrationContext.configure(tx.connection()).get_current_revision()
    if current is not None and current not in known_revisions():
        raise Conflict(
            f"A newer teamlore wrote this database (schema {current}). Upgrade teamlore.",
            code="schema_too_new",
        )
    return current


def upgrade(database: Database, revision: str = "head") -> None:
    # Alembic keeps the running migration in a global, so threads must take turns.
    with _alembic_lock, database.write(locks_time_out=False) as tx:
        # Processes that start together take turns, and the later ones find nothing to do.
        tx.lock("migrate")
        newest_revision = known_revisions()[0]
        if revision_of(tx) != newest_revision:
            command.upgrade(alembic_config(tx.connection()), revision)
