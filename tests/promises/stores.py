"""Restore a released store and read its rows, with none of teamlore's code."""

import contextlib

import psycopg
from sqlalchemy import NullPool, create_engine, inspect

from tests.promises import files


def restore_sqlite(release, path):
    """Put the release's store at the path, and return its URL."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(files.read_packed(release / "sqlite" / "store.db.gz"))
    return f"sqlite:///{path}"


def restore_postgresql(release, url):
    """Replace what the database holds with the release's dump."""
    dump = files.read_packed(release / "postgresql" / "store.sql.gz")
    with psycopg.connect(url) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        connection.execute(dump)


@contextlib.contextmanager
def transaction(url):
    url = url.replace("postgresql://", "postgresql+psycopg://")
    with create_engine(url, poolclass=NullPool).begin() as connection:
        yield connection


def select(url, statement):
    with transaction(url) as connection:
        return [dict(row) for row in connection.exec_driver_sql(statement).mappings()]


def rows_by_table(url):
    tables = {}
    with transaction(url) as connection:
        for name in inspect(connection).get_table_names():
            rows = connection.exec_driver_sql(f'SELECT * FROM "{name}"').mappings()
            tables[name] = [dict(row) for row in rows]
    # It is meant to change.
    del tables["alembic_version"]
    return tables
