"""Keep the statements that PostgreSQL has planned.

psycopg prepares a statement that a connection runs often, and drops them all at every rollback.
"""

import contextlib
from collections.abc import Iterator

from teamlore.db.database import Database, Tx


@contextlib.contextmanager
def frequent_read(database: Database) -> Iterator[Tx]:
    """Open a read that ends with a commit, not a rollback. It must change no row that it loads."""
    with database.read() as tx:
        yield tx
        tx.commit()
