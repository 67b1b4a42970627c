"""Migration 0014 finds the edits among the turns that are stored already."""

import json
from contextlib import closing
from datetime import UTC, datetime

from sqlalchemy import text

from teamlore.evidence.edits import LastEdit, sessions_that_edited
from teamlore.schema.migrate import connect, upgrade
from teamlore.settings import load_settings
from tests.domain.test_expiry_migration import INSERT_SCOPE

INSERT_SESSION = text(
    "INSERT INTO sessions (id, scope_id, external_id, last_seq, chars, chain_head, author,"
    " distilled_seq, distilled_chars, flush_seq, lane, last_event_at)"
    " VALUES (7, 900, 's1', 4, 0, '', 'someone', 0, 0, 0, 'live', '2025-01-02 00:00:00+00:00')"
)
INSERT_EVENT = text(
    "INSERT INTO events (uuid, session_id, seq, external_id, kind, role, content, details, author,"
    " branch, created_at, chain_version, salt, digest, hash)"
    " VALUES (:id, 7, :seq, :id, 'fact', 'tool', '', :details, 'someone', 'fix',"
    " '2025-01-01 00:00:00+00:00', 1, 's', 'd', 'h')"
)


def test_edit_stored_at_0013_is_found(blank_database_url):
    stored_details = [
        {"fact": {"type": "file", "path": "src\\app.py"}},
        {"fact": {"type": "file", "path": "/tmp/app.py"}},
        {"fact": {"type": "file", "path": 3}},
        {"fact": "file"},
    ]
    with closing(connect(load_settings(database_url=blank_database_url))) as database:
        upgrade(database, "0013")
        with database.write() as tx:
            tx.execute(INSERT_SCOPE)
            tx.execute(INSERT_SESSION)
            for seq, details in enumerate(stored_details, 1):
                tx.execute(
                    INSERT_EVENT, {"id": str(seq), "seq": seq, "details": json.dumps(details)}
                )

        upgrade(database)

        with database.read() as tx:
            found = sessions_that_edited(tx, [900], ".")
    at = datetime(2025, 1, 1, tzinfo=UTC)
    assert found == [LastEdit(7, "s1", "src/app.py", "fix", 1, at, "someone")]
