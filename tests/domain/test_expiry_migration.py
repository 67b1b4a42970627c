"""Migration 0008 copies a memory's expiry out of its details, into a column."""

import json
from contextlib import closing
from datetime import UTC, datetime

from sqlalchemy import select, text

from teamlore.memories.models import Memory
from teamlore.schema.migrate import connect, upgrade
from teamlore.settings import load_settings

INSERT_SCOPE = text(
    "INSERT INTO scopes (id, path, type, key, created_at)"
    " VALUES (900, 'global/repo:api', 'repo', 'api', '2025-01-01 00:00:00')"
)
INSERT_MEMORY = text(
    "INSERT INTO memories (uuid, scope_id, key, version, fingerprint, created_at, updated_at,"
    " content, category, tags, importance, status, trust, author, details)"
    " VALUES (:key, 900, :key, 1, 'f', '2025-01-01 00:00:00', '2025-01-01 00:00:00',"
    " 'Text.', 'note', '[]', 0, 'active', 'asserted', 'someone', :details)"
)


def test_memory_stored_at_0007_gets_its_expiry(blank_database_url):
    stored_details = {
        "expiring": json.dumps({"expiresAt": "2030-05-06T09:08:07.000006+02:00"}),
        "other-details": json.dumps({"source": "a talk"}),
        "no-details": None,
    }
    with closing(connect(load_settings(database_url=blank_database_url))) as database:
        upgrade(database, "0007")
        with database.write() as tx:
            tx.execute(INSERT_SCOPE)
            for key, details in stored_details.items():
                tx.execute(INSERT_MEMORY, {"key": key, "details": details})

        upgrade(database)

        with database.read() as tx:
            expiries = dict(tx.execute(select(Memory.key, Memory.expires_at)).all())
    assert expiries == {
        "expiring": datetime(2030, 5, 6, 7, 8, 7, 6, tzinfo=UTC),
        "other-details": None,
        "no-details": None,
    }
