"""Small sources in the formats of the other systems."""

import contextlib
import json
import sqlite3

SECRET = "ghp_" + "a1B2c3D4e5F6" * 3
MARCH = "2026-03-02T09:00:00.000Z"
APRIL = "2026-04-05T10:30:00.000Z"


def fill_table(connection, table, rows):
    columns = list(dict.fromkeys(column for row in rows for column in row))
    connection.execute(f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(columns)})")
    for row in rows:
        marks = ", ".join("?" * len(row))
        connection.execute(
            f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", [*row.values()]
        )
    connection.commit()


def contextforge_database(path, **tables):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        for table, rows in tables.items():
            fill_table(connection, table, rows)
    return path


def memory_row(repo, key, content, **columns):
    """A row of `memories`, with the columns that the first schema had."""
    return {
        "id": f"id-of-{key}",
        "scope_type": "repo",
        "scope_key": repo,
        "memory_key": key,
        "category": "note",
        "content": content,
        "tags_json": "[]",
        "importance": 0,
        "created_at": MARCH,
        "updated_at": APRIL,
    } | columns


def event_row(repo, session, role, content, **metadata):
    return {
        "id": f"{session}-{role}",
        "scope_type": "repo",
        "scope_key": repo,
        "session_id": session,
        "conversation_id": None,
        "role": role,
        "content": content,
        "metadata_json": json.dumps(metadata),
        "created_at": APRIL,
    }


MEMFORGE_LINES = [
    {
        "type": "memory",
        "content": "Invoices are rounded to whole cents.\n\n---\n\nRefunds take five days.",
        "summary": None,
        "metadata": {"team": "billing"},
        "importance": 0.8,
        "confidence": 0.6,
        "consolidated_at": MARCH,
    },
    {"type": "entity", "name": "Stripe", "entity_type": "system", "mention_count": 3},
    {"type": "relationship", "source": "A", "target": "B", "relation_type": "uses", "weight": 1},
    {
        "type": "procedure",
        "condition": "When a refund fails",
        "action": "retry it once",
        "confidence": 0.7,
        "active": True,
    },
    {"type": "procedure", "condition": "When slow", "action": "restart", "active": False},
    {"type": "reflection", "content": "Newer.", "key_insights": ["Round"], "reflection_level": 2},
    {"type": "reflection", "content": "Older.", "key_insights": [], "reflection_level": 1},
]


def json_lines(objects):
    return "".join(json.dumps(fields, separators=(",", ":")) + "\n" for fields in objects)


def continuity_event(seq, summary, **fields):
    return {
        "schema": "context-continuity-event-v1",
        "seq": seq,
        "event_id": f"20260302-090000-0000000{seq}",
        "timestamp": "2026-03-02T09:00:00Z",
        "repo_root": "/gone/api",
        "kind": "note",
        "status": "info",
        "summary": summary,
        "source": "manual",
    } | fields


CONTINUITY_EVENTS = [
    continuity_event(1, "The lint fails.", kind="test", status="failure", commands=["make lint"]),
    continuity_event(2, "The build fails.", kind="test", status="failure", commands=["make"]),
    continuity_event(3, "The lint passes.", kind="test", status="success", commands=["make lint"]),
    continuity_event(4, "Cycle.", kind="automation", source="auto-cycle"),
]
# Each page is filled in only in part, so it still has some of its template's blanks.
CONTINUITY_FILES = {
    "ACTIVE_TASK.md": (
        "# Active Task\n\n## Current Capsule\n\n- Capsule: task-capsules/2026-03-02--retries.md\n\n"
        "## Objective\n\n- Retry failed refunds\n\n## Acceptance Criteria\n\n- [ ] ...\n\n"
        "## Key Paths\n\n- ...\n\n## Current Status\n\n- Next step: add jitter\n- Blockers:\n"
    ),
    "planning/ACTIVE.md": "# Active Plan\n\n## Plan\n\n- [x] Find the cause\n- [ ] Add jitter\n",
    "task-capsules/2026-03-02--retries.md": "The timeout is in refunds.py.\n",
    "PROJECT_MEMORY.md": (
        "# Project Memory (Durable)\n\n## Repo\n\n- Purpose: billing\n- Primary packages/apps:\n\n"
        "## Architecture\n\n- Key services:\n  - ledger\n  - mailer\n- Invariants:\n\n"
        "## Canonical Commands\n\n```bash\nmake test\n```\n\n## Staging\n\nIt resets at night.\n"
    ),
    "DECISIONS.md": (
        "# Decisions (ADR-Light)\n\n## Template\n\n### YYYY-MM-DD: <Title>\n\n- Context:\n\n"
        "### 2026-02-10: Use Postgres\n\n- Decision: one database\n- Alternatives:\n"
    ),
    "events/events.jsonl": json_lines(CONTINUITY_EVENTS),
    "snapshots/2026-03-02_090000--before.md": "# Snapshot\n",
    "rehydrated/latest.md": "# Computed\n",
    "ideas.md": "Mine.\n",
}


def write_folder(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder


def state_of(folder):
    """The names, bytes and times of everything in a folder, and its own time."""
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in [folder, *folder.rglob("*")]
    }
