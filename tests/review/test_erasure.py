import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import select

from teamlore import Conflict
from teamlore.db.base import utc_now
from teamlore.jobs.leases import LeaseLost
from teamlore.search.models import Chunk, Embedding, Source
from teamlore.settings import DEFAULT_EMBEDDING_MODEL
from teamlore.transfer.export import export
from teamlore.transfer.importing import import_lines
from tests.support.harness import AGENT, Harness
from tests.support.services import eventually

MARKER = "zq7marker"
EVERYWHERE = {"types": ["memory", "checkpoint", "candidate", "evidence"], "limit": 100}
TURNS = [
    {"id": "t1", "role": "user", "content": f"Never tell {MARKER}. We chose {MARKER} for logins."},
    {"id": "t2", "role": "assistant", "content": f"Noted, {MARKER} it is."},
]


def exported(lore):
    return b"".join(export(lore.database))


def upload(lore, session="claude_code:secret", **more):
    return lore.call("append_events", sessionId=session, events=TURNS, **more)


def fill(lore):
    upload(lore, branch="main")
    lore.call("upsert_session_working_context", sessionId="claude_code:secret", currentTask=MARKER)
    lore.distill("Always lock the gate.", session="other")
    candidates = lore.call("list_memory_candidates", sessionId="claude_code:secret")
    rejected, promoted = candidates[-2:]
    lore.call("reject_memory_candidate", candidateId=rejected["id"], reason=f"{MARKER}?")
    key = lore.call("promote_memory_candidate", by=AGENT, candidateId=promoted["id"])["key"]
    lore.call("remember", by=AGENT, key=key, content=f"Reworded {MARKER}.")
    lore.call("flag_memory", key=key, reason="Old.")
    with lore.working():
        assert lore.call("process_consolidations")["created"] == 1
    lore.drain()


def test_purged_text_is_nowhere_and_the_chain_verifies(open_lore, provider, tmp_path):
    lore = open_lore(**provider.settings, embedding_model=DEFAULT_EMBEDDING_MODEL)
    lesson = {"text": f"Logins use {MARKER}, as we chose.", "kind": "decision", "sources": [1]}
    audit = {"reason": MARKER, "decision": "approve"}
    reply = json.dumps({"summary": f"About {MARKER}.", "lessons": [lesson], **audit})
    provider.script = lambda body: {"text": reply} if MARKER in str(body) else {}
    fill(lore)
    assert lore.call("search", query=MARKER, **EVERYWHERE)
    vectors = lore.rows(
        select(Embedding.vector).where(
            Embedding.content_hash.in_(
                select(Chunk.content_hash).where(Chunk.text.contains(MARKER))
            )
        )
    )
    before = lore.dump()

    preview = lore.call("purge_session", sessionId="claude_code:secret", dryRun=True)
    assert lore.dump() == before
    done = lore.call("purge_session", sessionId="claude_code:secret")

    assert done == preview | {"dryRun": False}
    counts = {name: done[name] for name in ("events", "checkpoints", "proposals", "memories")}
    assert counts == {"events": 2, "checkpoints": 2, "proposals": 4, "memories": 1}
    assert MARKER not in lore.dump() + exported(lore).decode()
    on_disk = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    for trace in (MARKER.encode(), *(vector[:32] for vector in vectors)):
        assert not any(trace in content for content in on_disk)
    assert set(vectors).isdisjoint(lore.rows(select(Embedding.vector)))
    assert lore.chains_verify()
    assert (
        "lock the gate" in lore.call("search", query="shut the door", mode="semantic")[0]["snippet"]
    )
    assert "lock the gate" in lore.briefing(branch="main")


def test_no_upload_fork_or_import_brings_it_back(lore, tmp_path):
    fill(lore)
    backup = exported(lore)
    laptop = Harness(home=tmp_path / "laptop")
    fill(laptop)
    lore.call("purge_session", sessionId="claude_code:secret")

    assert upload(lore)["added"] == upload(lore, "claude_code:resumed")["added"] == 0
    assert upload(lore, "codex:fork", forkOf=["claude_code:secret"])["added"] == 0
    with pytest.raises(Conflict, match="purged"):
        lore.call("append_raw", sessionId="claude_code:secret", role="user", content=MARKER)
    for number, lines in enumerate((backup, exported(laptop))):
        scratch = tmp_path / str(number)
        scratch.mkdir()
        import_lines(lore.database, lines.splitlines(), scratch)
    lore.drain()
    assert MARKER not in lore.dump()
    laptop.close()


def test_job_that_is_running_stores_neither_its_result_nor_the_reply(open_lore, provider):
    lore = open_lore(**provider.settings)
    hold = threading.Event()
    provider.play({"hold": hold, "text": f'{{"summary": "About {MARKER}."}}'})
    job = lore.submit_distill(f"Tell nobody of {MARKER}.")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(lore.runner.run, lore.runner.claim(job))
        eventually(lambda: provider.requests, what="the request")
        lore.call("purge_session", sessionId="s1")
        hold.set()
    assert isinstance(running.exception(), LeaseLost)
    lore.call("retry_job", jobId=job)
    lore.drain()
    assert MARKER not in lore.dump()
    assert lore.call("status")["spend"]["todayUsd"] == pytest.approx(provider.bill)


def test_reviewed_memory_is_flagged_and_an_unreviewed_one_rolls_back(lore):
    lore.call("remember", key="old", content="Written by hand.")
    upload(lore, "s1")
    lore.distill()
    first, second = lore.call("list_memory_candidates")
    lore.call("promote_memory_candidate", candidateId=first["id"], key="upheld")
    lore.call(
        "promote_memory_candidate",
        by=AGENT,
        candidateId=second["id"],
        key="old",
        allowWarnings=True,
    )

    assert lore.call("purge_session", sessionId="s1")["flaggedMemoryKeys"] == ["upheld"]
    assert lore.call("get_memory", key="old")["content"] == "Written by hand."
    assert [item["target"]["key"] for item in lore.call("list_review_queue")] == ["upheld"]
    assert lore.call("get_provenance", key="upheld")["versions"][0]["sourcePurged"]

    lore.call("purge_memory", key="upheld")
    assert MARKER not in lore.dump()


def test_scope_purge_leaves_other_scopes(lore):
    fill(lore)
    lore.reviewed("k", MARKER)
    lore.call("remember", scopeKey="other", content="Always lock the gate.")
    assert lore.call("purge_scope")["dryRun"]
    lore.call("purge_scope", dryRun=False)
    assert MARKER not in lore.dump()
    assert lore.rows(select(Chunk.source)) == [Source.MEMORY]
    assert lore.call("search", scopeKey="other", query="gate")


def test_retention_spares_what_no_checkpoint_covers(lore):
    long_ago = (utc_now() - timedelta(days=40)).isoformat()
    lore.distill("Never lose the keys.", "Quite so.", at=long_ago)
    lore.say("Old and not distilled.", at=long_ago)
    lore.say("Young.")
    assert lore.call("prune_raw_events")["reason"] == "raw_ttl_disabled"

    pruned = lore.call("prune_raw_events", ttlDays=30)
    assert (pruned["deletedRawEvents"], pruned["blockedRawEvents"]) == (2, 1)
    assert lore.call("prune_raw_events", ttlDays=30, force=True)["deletedRawEvents"] == 1

    lore.distill()
    assert [event["content"] for event in lore.call("list_events", sessionId="s1")] == ["Young."]
    ranges = [
        (checkpoint["fromSeq"], checkpoint["throughSeq"]) for checkpoint in lore.checkpoints()
    ]
    assert ranges == [(1, 2), (4, 4)]
    assert lore.call("search", query="quite", types=["evidence"]) == []
    assert lore.chains_verify()


def test_migration_moves_everything_and_keeps_it_searchable(open_lore):
    lore = open_lore()
    new = "github.com/acme/core"
    fill(lore)
    lore.call("remember", key="clash", content="Here.")
    lore.call("remember", key="clash", content="There.", scopeKey=new)
    snippets = [hit["snippet"] for hit in lore.call("search", query=MARKER, **EVERYWHERE)]
    moving = {"fromScopeKey": "github.com/acme/api", "toScopeKey": new, "dryRun": False}
    blocked = lore.call("migrate_scope", **moving)
    assert blocked["conflicts"] == [{"table": "memories", "sampleKeys": ["clash"]}]

    lore.call("purge_memory", key="clash", scopeKey=new)
    assert lore.call("migrate_scope", **moving)["updated"] == blocked["counts"]

    assert lore.call("search", query=MARKER, **EVERYWHERE) == []
    moved = lore.call("search", scopeKey=new, query=MARKER, **EVERYWHERE)
    assert sorted(hit["snippet"] for hit in moved) == sorted(snippets)
    assert "Here." in open_lore(scope_aliases=f"github.com/acme/api={new}").briefing()


def test_purge_reaches_corrections_and_keys_and_revives_nothing(lore):
    lore.reviewed("python", "Always use Python 3.11 here.")
    lore.call("remember", key="account", content="Deploys use the old account.")
    lore.call(
        "apply_memory_update_candidate",
        candidateId=lore.candidate("Always use Python 3.12 here.")["id"],
    )
    lore.call("deactivate_memory", key="python")
    edited = {
        "candidateId": lore.candidate(f"Never share the {MARKER} login.")["id"],
        "content": "Never share logins.",
    }
    lore.call("promote_memory_candidate", **edited)
    correction = {
        "correction": f"It should say: Deploys use the {MARKER} account.",
        "sessionId": "s1",
    }
    assert lore.call("reconcile_memory", **correction, mode="apply_safe")["appliedActions"]
    for session in ("s1", "s2"):
        lore.distill("Always sign release tags.", session=session)

    lore.call("purge_session", sessionId="s1")

    assert MARKER not in lore.dump()
    assert lore.call("get_memory", key="python")["status"] == "inactive"
    pending = lore.call("list_memory_candidates", status="pending")
    assert [candidate["sessionId"] for candidate in pending] == ["s2"]
    (flag,) = lore.call("list_memory_update_candidates")
    assert lore.call("promote_memory_candidate", candidateId=flag["id"])["status"] == "active"
