import contextlib
import json

import pytest
from sqlalchemy import MetaData

from teamlore import InvalidRequest
from teamlore.db.database import Database
from teamlore.evidence.models import Session
from teamlore.lessons.models import KeptParagraph, Use
from teamlore.schema import migrate, tables
from teamlore.settings import DEFAULT_EMBEDDING_MODEL, load_settings
from teamlore.transfer.export import export
from teamlore.transfer.format import NOT_EXPORTED
from teamlore.transfer.importing import import_lines
from tests.support.edits import edit
from tests.support.failures import fix_by_command
from tests.support.harness import AGENT, REPO, Harness

EVERY_TYPE = ["memory", "checkpoint", "candidate", "evidence"]


def lines_of(lore):
    return b"".join(export(lore.database)).splitlines(keepends=True)


@pytest.fixture
def load(tmp_path_factory):
    return lambda lore, lines: import_lines(lore.database, lines, tmp_path_factory.mktemp("rows"))


@pytest.fixture
def open_other(database_url, postgres, tmp_path):
    """A store on the other kind of database."""
    opened = []

    def open_one(**settings):
        url = postgres.new_database() if database_url.startswith("sqlite") else None
        opened.append(Harness(home=tmp_path / "other", database_url=url, **settings))
        return opened[-1]

    yield open_one
    for harness in opened:
        harness.close()


def fill(lore):
    lore.call("remember", key="gone", content="To be purged.")
    lore.call("purge_memory", key="gone")
    lore.call("purge_text", leakedText="a leaked string", dryRun=False)
    lore.call("remember", scopeKey="old", content="To be moved.")
    lore.call("migrate_scope", fromScopeKey="old", toScopeKey="new", forward=False, dryRun=False)
    unsent = {"t1": "2026-01-01T00:00:00Z"}
    lore.call("forget_session", sessionId="claude_code:unsent", unsentTurns=unsent)
    batch = lore.call("create_batch", budgetUsd=1)["id"]
    lore.call("create_token", name="Zoë", capabilities=["read"], scopes=["repo:*"])
    lore.call("set_budgets", usdPerDay=2)
    for content in ("The zebra is fed at ten.", "The zebra is fed at noon. 斑马\u2028🦓"):
        lore.call("remember", key="zebra", content=content, tags=["Zoo", "ape"])
    lore.call("remember", scope="local", content="Mine.", by=AGENT)
    lore.distill("Never feed the zebra twice. Always lock the gate.", branch="main", batchId=batch)
    lore.call("promote_memory_candidate", candidateId=lore.call("list_memory_candidates")[0]["id"])
    lore.distill("Never feed the zebra twice.", session="again")
    edit(lore, "edited", "zoo/gate.py")
    (turn,) = lore.call("list_events", sessionId="edited")
    edits = [{"id": turn["id"], "hunks": [{"added": [1, 2]}]}]
    lore.call("record_lines", sessionId="edited", salt="0" * 16, edits=edits)
    lore.call("upsert_workspace_profile", workspaceKey="zoo")
    zoo = {"agent_id": "zoo"}
    for content in ("Keeper uses Hay.", "Keeper uses Hay!"):
        lore.call("memforge_add", **zoo, content=content)
    with lore.working():
        lore.call("memforge_sleep", **zoo)
    lore.call("memforge_add", **zoo, content="Still hot.")
    lore.call("memforge_query", **zoo, q="hay")
    lore.call("flag_memory", key="zebra", reason="Old.")
    lore.call("record_event", scopeKey="zoo", summary="The gate broke.", status="failure")
    lore.call("commit_context", scopeKey="zoo", message="Before the repair.")
    lore.drain()
    for conversation in ("fixed", "fixed again"):
        fix_by_command(lore, conversation, "error: the zebra is not fed")
    with lore.database.write() as tx:
        session = tx.get_one(Session, 1)
        owners = {"scope_id": session.scope_id}
        tx.add(Use(uuid="u1", conversation="s1", moment="task", **owners))
        text = {"voice": "person", "text": "Feed it once.", "context": "", "score": 0.5}
        tx.add(KeptParagraph(session_id=session.id, seq=1, position=9, **owners, **text))
    lore.runner.claim(lore.submit_distill("Count the zebras.", session="running"))


def test_export_imported_into_the_other_database_exports_the_same(
    open_lore, open_other, provider, load
):
    settings = provider.settings | {"embedding_model": DEFAULT_EMBEDDING_MODEL}
    lore = open_lore(**settings)
    other = open_other(**settings)
    fill(lore)
    lines = lines_of(lore)
    filled = {json.loads(line).get("table") for line in lines[1:-1]}
    assert filled == tables.metadata.tables.keys() - NOT_EXPORTED

    assert load(other, lines).mode == "restored"

    assert lines_of(other) == lines
    assert other.chains_verify()
    query = {"query": "zebra gate", "types": EVERY_TYPE, "mode": "keyword"}
    assert other.call("search", **query) == lore.call("search", **query) != []
    other.drain()
    assert other.call("status")["undistilledSessions"] == 0
    assert "zebra" in other.call("search", query="striped horse", mode="semantic")[0]["snippet"]
    assert other.call("remember", content="New ids follow the old ones.")["version"] == 1


def test_store_in_use_gains_what_it_lacks_and_keeps_its_own(lore, open_other, load):
    laptop = open_other()
    turns = [{"id": f"t{n}", "role": "user", "content": f"Step {n}."} for n in range(3)]
    lore.call("remember", scopeKey="github.com/acme/web", content="Takes the first ids.")
    lore.call("remember", key="zebra", content="The zebra is not fed.")
    lore.call("append_events", sessionId="both", events=turns[:2])
    laptop.call("append_events", sessionId="both", events=turns)
    fill(laptop)

    merged = load(lore, lines_of(laptop))

    assert (merged.mode, merged.added["events"], merged.added["memories"]) == ("merged", 16, 5)
    assert [event["id"] for event in lore.call("list_events", sessionId="both")] == [
        "t0",
        "t1",
        "t2",
    ]
    assert lore.call("get_memory", key="zebra")["content"] == "The zebra is not fed."
    change = lore.call("list_memory_candidates", candidateType="update")[-1]
    assert "noon" in change["candidate"]["content"]
    assert lore.call("search", scope="local", query="mine", by=AGENT)
    assert (lore.call("list_tokens"), lore.call("get_budgets")["scopes"]) == ([], [])
    assert lore.chains_verify()
    lore.drain()
    assert lore.call("status")["undistilledSessions"] == 0
    before = lines_of(lore)
    assert load(lore, lines_of(laptop)).added == {}
    assert lines_of(lore) == before


def test_export_is_of_one_moment(lore):
    lore.say("Before.")
    blocks = export(lore.database)
    next(blocks)
    lore.say("After.", session="later")
    assert b"After." not in b"".join(blocks)


def replaced(old, new):
    return lambda lines: [line.replace(old, new) for line in lines]


DAMAGE = {
    "not a teamlore export": lambda lines: [b"[1]\n"],
    "newer teamlore": replaced(b'"schema":"0', b'"schema":"9'),
    "cut off": lambda lines: lines[:-1],
    "another count": lambda lines: [line for line in lines if b'"scope_aliases"' not in line],
    "after its end": lambda lines: lines * 2,
    "not a JSON object": lambda lines: [*lines[:3], lines[3][:20]],
    "wrong type": replaced(b'"last_seq":1', b'"last_seq":"1"'),
    "missing or unknown": replaced(b'"salt"', b'"pepper"'),
    "does not fit": lambda lines: [line for line in lines if b'"table":"sessions"' not in line],
}


def test_damaged_export_is_refused_with_its_cause_and_changes_nothing(lore, load):
    lore.say("Hello.")
    lines = lines_of(lore)
    before = lore.dump()
    for cause, damage in DAMAGE.items():
        with pytest.raises(InvalidRequest, match=cause):
            load(lore, damage(lines))
    assert lore.dump() == before


def test_export_of_an_older_schema_is_upgraded(lore, open_other, load, tmp_path):
    lore.call("remember", key="k", content="From before files were cited.")
    with contextlib.closing(Database(load_settings(home=tmp_path / "first"))) as first:
        migrate.upgrade(first, "0001")
        old = MetaData()
        old.reflect(first.engine)
    header, *rows, end = map(json.loads, lines_of(lore))
    for each in rows:
        each["row"] = {c.name: each["row"][c.name] for c in old.tables[each["table"]].columns}
    older = [json.dumps(each).encode() for each in (header | {"schema": "0001"}, *rows, end)]
    other = open_other()
    load(other, older)
    assert other.call("get_memory", key="k") == lore.call("get_memory", key="k")
    other.call("remember", key="k", content="And after.")
    assert other.call("memforge_verify", agent_id=REPO)["chains_valid"] == 1


def test_details_of_the_wrong_type_are_refused_with_their_line(lore, load):
    lore.call("remember", key="k", content="Deploys go out on Tuesdays.")
    damaged = b'"details":{"expiresAt":"soon"}'
    lines = [line.replace(b'"details":null', damaged) for line in lines_of(lore)]
    with pytest.raises(InvalidRequest, match=r"In line \d+, details has a value of the wrong type"):
        load(lore, lines)
