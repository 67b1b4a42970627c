"""Open a database and bring its schema up to date."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection
from sqlalchemy.exc import ArgumentError, DBAPIError

from teamlore.db import schema
from teamlore.db.database import Database
from teamlore.errors import Conflict, InvalidRequest, Unavailable, first_line
from teamlore.settings import Settings


def open_database(settings: Settings) -> Database:
    try:
        database = Database(settings)
    except (ArgumentError, ValueError):
        raise InvalidRequest(
            "Bad setting. TEAMLORE_DATABASE_URL is not a database URL.", code="invalid_setting"
        ) from None
    try:
        _migrate(database)
    except DBAPIError as error:
        where = database.engine.url.render_as_string(hide_password=True)
        cause = first_line(error.orig or error)
        raise Unavailable(f"Cannot open the database {where} ({cause}).") from None
    return database


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection, "metadata": schema.metadata})
    location = str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", location.replace("%", "%%"))
    return config


def _migrate(database: Database) -> None:
    with database.write() as tx:
        # Processes that start together take turns, and the later ones find nothing to do.
        tx.lock("migrate")
        config = alembic_config(tx.connection())
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        current = MigrationContext.configure(tx.connection()).get_current_revision()
        if current is not None and current not in known:
            raise Conflict(
                f"A newer teamlore wrote this database (schema {current}). Upgrade teamlore.",
                code="schema_too_new",
            )
        command.upgrade(config, "head")
