from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import select, text

from teamlore import Conflict
from teamlore.db.identity import Store
from teamlore.schema import tables
from teamlore.schema.migrate import known_revisions
from tests.support.harness import Harness


def test_migrations_build_the_schema_of_the_models(lore):
    def comparable(_, name, *__):
        # SQLite does not report an index's sort order.
        return not (
            lore.database.on_sqlite and name in ("ix_jobs_ready_live", "ix_jobs_ready_bulk")
        )

    with lore.database.read() as tx:
        context = MigrationContext.configure(tx.connection(), opts={"include_object": comparable})
        assert compare_metadata(context, tables.metadata) == []


def test_concurrent_starts_migrate_once(laptop, blank_database_url):
    starts = [laptop.start("migrate", database_url=blank_database_url) for _ in range(3)]
    assert {start.communicate() for start in starts} == {
        (f"The database is at schema {known_revisions()[0]}.\n", "")
    }
    with closing(Harness(database_url=blank_database_url)) as lore:
        assert len(lore.rows(select(Store.id))) == 1


def test_database_of_a_newer_release_is_refused(lore, open_lore):
    lore.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Conflict, match="newer teamlore"):
        open_lore()
