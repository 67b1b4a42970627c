"""A preview only reads, and says what the purge then does. Neither grows with the sessions."""

import contextlib

import pytest
from sqlalchemy import event, func, insert, select

from teamlore.evidence.models import IS_KEPT, Event
from teamlore.search import embeddings
from teamlore.search.models import Chunk, Embedding
from tests.erasure.planting import AUTHOR, SESSION, TEAMMATE, WORD, upload

PURGES = [
    ("purge_memory", {"key": "gate"}),
    ("purge_session", {"sessionId": "kept"}),
    ("forget_session", {"sessionId": SESSION}),
    ("purge_person", {"name": TEAMMATE.name}),
    ("purge_scope", {}),
]


@contextlib.contextmanager
def recorded_statements(lore):
    statements = []

    def record(_connection, _cursor, statement, *_):
        statements.append(statement)

    event.listen(lore.database.engine, "before_cursor_execute", record)
    yield statements
    event.remove(lore.database.engine, "before_cursor_execute", record)


def promote(lore, session, key):
    candidate = lore.call("list_memory_candidates", sessionId=session, status="pending")[0]
    lore.call("promote_memory_candidate", candidateId=candidate["id"], key=key, allowWarnings=True)


def fill(lore):
    upload(lore)
    lore.say("Always lock the gate.", session="gate", by=AUTHOR)
    lore.say("Never deploy on Fridays.", session="kept", by=AUTHOR)
    lore.say("Always squash your commits.", session="theirs", by=TEAMMATE)
    lore.call("remember", by=TEAMMATE, key="tabs", content="We indent with tabs.")
    lore.distill("Never skip the linter.", session="gate", by=TEAMMATE)
    promote(lore, "gate", "gate")
    promote(lore, "kept", "fridays")
    promote(lore, SESSION, "logins")
    hashes = lore.rows(select(Chunk.content_hash).distinct())
    vectors = [{"model": "any", "content_hash": each, "vector": b"1234"} for each in hashes]
    lore.execute(insert(Embedding).values(vectors))


def test_preview_only_reads_and_matches_the_purge(lore):
    fill(lore)
    kept_turns = select(func.count()).select_from(Event).where(IS_KEPT)
    results = {}
    for name, arguments in PURGES:
        with recorded_statements(lore) as statements:
            preview = lore.call(name, dryRun=True, **arguments)
        for statement in statements:
            assert statement == "BEGIN" or statement.startswith(("SELECT", "WITH"))
            assert " FOR " not in statement
            assert "advisory" not in statement

        rows_before = lore.row_counts()
        turns_before = lore.rows(kept_turns)[0]
        result = lore.call(name, dryRun=False, **arguments)
        rows_after = lore.row_counts()

        only_in_preview = {"dryRun": None, "title": None}
        assert preview | only_in_preview == result | only_in_preview
        assert result["events"] == turns_before - lore.rows(kept_turns)[0]
        assert result["memories"] == rows_before["memories"] - rows_after["memories"]
        # What is distilled again loses its checkpoints too, and they are not counted.
        if name != "purge_person":
            assert result["checkpoints"] == rows_before["checkpoints"] - rows_after["checkpoints"]
            assert result["vectors"] == rows_before["embeddings"] - rows_after["embeddings"] > 0
        results[name] = result

    assert results["purge_session"]["flaggedMemoryKeys"] == ["fridays"]
    assert results["forget_session"]["erasedReviewedKeys"] == ["logins"]
    assert results["purge_person"]["events"] == 2


@pytest.mark.parametrize(
    ("name", "arguments"), [("purge_scope", {}), ("purge_person", {"name": AUTHOR.name})]
)
def test_statements_do_not_grow_with_the_sessions(lore, monkeypatch, name, arguments):
    scans = []
    monkeypatch.setattr(embeddings, "delete_unused", scans.append)

    def statements_for(*session_ids):
        for session_id in session_ids:
            lore.say(f"Never log {WORD}{session_id}.", "Noted.", session=session_id, by=AUTHOR)
        lore.call("process_due_distills", includeActive=True, scopeKey=None)
        lore.drain()
        with recorded_statements(lore) as statements:
            result = lore.call(name, dryRun=False, **arguments)
        assert result["checkpoints"] == len(session_ids)
        return len(statements)

    for_one = statements_for("a")
    for_seven = statements_for(*"bcdefgh")

    # The index takes a few more if it both rewrites and deletes rows.
    assert for_seven - for_one < 6
    assert len(scans) == 2
