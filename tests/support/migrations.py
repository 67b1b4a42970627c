"""Run a migration that changes only rows, on a store that a test has filled in the old way."""

from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from teamlore.schema.migrate import alembic_config


def run_migration(lore, revision):
    script = ScriptDirectory.from_config(alembic_config()).get_revision(revision)
    with lore.database.write() as tx:
        context = MigrationContext.configure(tx.connection())
        with Operations.context(context):
            script.module.upgrade()
