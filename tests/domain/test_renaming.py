"""A renamed repo takes along everything that it owns."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from sqlalchemy import func, select, text

from teamlore import Forbidden, InvalidRequest
from teamlore.access.keyring import Keyring
from teamlore.admin import scope_migration
from teamlore.admin.scope_migration import MOVED_TABLES
from teamlore.jobs.models import Job
from teamlore.schema import tables
from teamlore.scopes.models import Scope
from teamlore.spend import budgets, meter
from teamlore.spend.catalog import chat_model
from teamlore.spend.models import Counter
from teamlore_workers.handlers.judge import judge_backlog
from tests.lessons import test_judge as judged
from tests.support.every_request import fill_and_list_requests
from tests.support.harness import AGENT, REPO
from tests.support.machine import new_checkout
from tests.support.services import eventually

NEW = "github.com/zoo/core"
ANA = replace(AGENT, name="ana")
# The tables with a `scope_id` that `MOVED_TABLES` does not list, and what becomes of their rows.
HANDLED_APART = {
    "audit_log": "A rename moves them, and any other move leaves them.",
    "scope_aliases": "They are forwarded.",
    "chunks": "The rows that moved are indexed again.",
    "postings": "The rows that moved are indexed again.",
    "claim_keys": "They are deleted, and sleep builds them again.",
}
LEFT_ON_PURPOSE = {
    "index_totals": "It counts the old scope's index, which is empty.",
    "embedding_progress": "It marks a place in the old scope's index.",
    "jobs": "Those with a work key did the old scope's own upkeep. The others move.",
}
# The columns that may go on naming the old scope in text, by its key, its path or its id.
OLD_NAME_STAYS_IN = {
    "scopes.key": "The empty scope stays, so that a rename can be taken back.",
    "scopes.path": "The empty scope stays, so that a rename can be taken back.",
    "scope_aliases.alias": "The old key leads to the new scope.",
    "tokens.scopes": "The grant for the new key is added to it.",
    "audit_log.subject": "It says what was renamed.",
    "jobs.work_key": "Those jobs stay.",
    "provider_calls.counters": "A settled call never books again.",
}


def rename(lore, old=REPO, new=NEW, **more):
    arguments = {"forward": True, "keepBoth": True, "dryRun": False} | more
    return lore.call("migrate_scope", fromScopeKey=old, toScopeKey=new, **arguments)


def scope_of(lore, key):
    (scope,) = lore.rows(select(Scope).filter_by(type="repo", key=key))
    return scope


def token_for(lore, key):
    grants = [f"repo:{key}"]
    token = lore.call("create_token", name="bo", capabilities=["read", "write"], scopes=grants)
    return lambda: Keyring(lore.database, {}).authenticate(f"Bearer {token['token']}")


def turns(lore, session, **arguments):
    return [turn["content"] for turn in lore.call("list_events", sessionId=session, **arguments)]


def test_every_table_with_a_scope_is_moved_or_left_on_purpose():
    with_a_scope = {name for name, table in tables.metadata.tables.items() if "scope_id" in table.c}
    assert with_a_scope == {*MOVED_TABLES, *HANDLED_APART, *LEFT_ON_PURPOSE}


def test_nothing_else_names_the_old_scope_afterwards(open_lore, provider):
    lore = open_lore(**provider.settings, sleep_model="rules")
    fill_and_list_requests(lore)
    token_for(lore, REPO)
    lore.call("memforge_add", agent_id=REPO, content="Zebra uses Hay.")
    lore.call("record_event", summary="Fed the zebra.")
    lore.call("upsert_workspace_profile", workspaceKey="zoo", canonicalScopeKey=REPO)
    lore.call(
        "upsert_workspace_routing_rule",
        workspaceKey="zoo",
        ruleKey="r",
        include={"scopeKeys": [REPO]},
    )
    old = scope_of(lore, REPO)
    lore.call("cx_store", scope=f"{old.path}/session:one", title="T", body="B.", kind="fact")

    rename(lore)

    names = (REPO, old.path, f"scope:{old.id}:", f"sleep:{old.id}'", f"embed:{old.id}'")
    new_ids = select(Scope.id).where(Scope.key.startswith(NEW) | Scope.path.contains("repo:core"))
    for table in tables.metadata.sorted_tables:
        if "scope_id" in table.c and table.name not in LEFT_ON_PURPOSE:
            is_behind = table.c.scope_id.not_in(new_ids)
            behind = lore.rows(select(table.c.scope_id).where(is_behind))
            assert table.name == "scope_aliases" or behind == [], table.name
        for column in table.c:
            if f"{table.name}.{column.name}" not in OLD_NAME_STAYS_IN:
                stored = repr(lore.rows(select(column)))
                assert not [name for name in names if name in stored], column
    assert lore.chains_verify()


def test_caps_and_spending_follow_and_the_lower_cap_holds(open_lore, provider):
    lore = open_lore(**provider.settings)
    lore.call("set_budgets", usdPerDay=1, usdPerMonth=30)
    lore.call("set_budgets", scopeKey=NEW, usdPerDay=2)
    lore.distill("We chose hay.")
    lore.distill("We chose oats.", session="s2", scopeKey=NEW)
    model = chat_model(lore.settings, "distill")
    with lore.database.write() as tx:
        payer = budgets.Payer("distill", scope_of(lore, REPO).id)
        in_flight = meter.reserve(tx, payer, model, meter.Usage(1_000, 1_000))

    assert rename(lore)["along"]["caps"] == 2
    with lore.database.write() as tx:
        meter.release(tx, in_flight.id, "refused")

    (budget,) = lore.call("get_budgets")["scopes"]
    assert (budget["scopeKey"], budget["day"]["capUsd"], budget["month"]["capUsd"]) == (NEW, 1, 30)
    assert budget["day"]["spentUsd"] == budget["month"]["spentUsd"] == provider.bill > 0
    assert lore.rows(select(func.max(func.abs(Counter.reserved)))) == [0]


def test_sleep_can_be_undone_afterwards_and_the_graph_stays(lore):
    for key in "ab":
        lore.call("remember", key=key, content="The Billing service uses PostgreSQL.")
    cycle = lore.waited("sleep")
    assert len(lore.call("list_memories")) == 1
    lore.call("remember", scopeKey=NEW, key="c", content="The Mailer service uses PostgreSQL.")
    lore.waited("sleep", scopeKey=NEW)
    entities = {entity["name"] for entity in lore.call("memforge_entities", agent_id=REPO)}
    assert "PostgreSQL" in entities

    rename(lore)

    assert entities < {entity["name"] for entity in lore.call("memforge_entities", agent_id=NEW)}
    assert lore.call("undo_sleep", scopeKey=NEW, cycleId=cycle["id"])["undone"] == 1
    assert len(lore.call("list_memories", scopeKey=NEW)) == 3
    assert lore.waited("sleep", scopeKey=NEW)["status"] == "complete"


def test_grants_hold_under_both_keys(lore):
    lore.say("Hello.")
    earlier = token_for(lore, REPO)
    stranger = token_for(lore, "github.com/acme/web")
    assert rename(lore)["along"]["grants"] == 1
    later = token_for(lore, NEW)

    for holder in (earlier, later):
        assert [scope["scopeKey"] for scope in lore.call("list_scopes", by=holder())] == [NEW]
        for key in (REPO, NEW):
            lore.say(f"From {key}.", by=holder(), scopeKey=key)
    assert len(turns(lore, "s1", scopeKey=NEW)) == 5
    for key in (REPO, NEW):
        with pytest.raises(Forbidden, match=key):
            turns(lore, "s1", by=stranger(), scopeKey=key)


def test_setting_workspace_session_scopes_and_audit_entries_follow(lore):
    lore.call("set_reviewed_only", reviewedOnly=True)
    lore.call("upsert_workspace_profile", workspaceKey="zoo")
    lore.call("upsert_workspace_member", workspaceKey="zoo", name="api")
    stored = lore.call(
        "cx_store",
        scope=f"{scope_of(lore, REPO).path}/session:one",
        title="T",
        body="B.",
        kind="fact",
    )

    rename(lore)

    assert lore.call("list_lessons", scopeKey=NEW)["reviewedOnly"]
    assert lore.call("resolve_workspace", workspaceKey="zoo", scopeKey=NEW)["enabled"]
    (entry,) = lore.call("cx_get", ids=[stored["id"]])["entries"]
    assert entry["scope"] == "global/project:zoo/repo:core/session:one"
    assert [(e["action"], e["subject"]) for e in lore.call("list_audit_log", scopeKey=NEW)] == [
        ("rename", f"{REPO} to {NEW}"),
        ("set_reviewed_only", "reviewed only: on"),
    ]


@pytest.mark.parametrize("scope", ["private", "local"])
def test_peoples_own_scopes_follow_unseen_even_if_they_clash(lore, scope):
    lore.say("Hello.")
    without = rename(lore, dryRun=True)
    own = {"by": ANA, "scope": scope}
    lore.say("Before.", session="secret", scopeKey=REPO, **own)
    lore.say("After.", session="secret", scopeKey=NEW, **own)
    lore.say("Alone.", session="other", scopeKey=REPO, **own)

    assert rename(lore, dryRun=True) == without
    result = json.dumps([rename(lore, keepBoth=False), lore.call("list_audit_log", scopeKey=None)])

    assert "secret" not in result and "ana" not in result
    for key in (REPO, NEW):
        assert turns(lore, "other", scopeKey=key, **own) == ["Alone."]
    found = lore.call("search", query="before after", types=["evidence"], scopeKey=NEW, **own)
    assert {hit["evidence"]["content"] for hit in found} == {"Before.", "After."}
    assert lore.call("search", query="before", types=["evidence"], scopeKey=NEW) == []


def test_repo_with_only_private_conversations_is_renamed(lore):
    lore.say("Mine.", by=ANA, scope="private", scopeKey=REPO)
    rename(lore)
    assert turns(lore, "s1", by=ANA, scope="private", scopeKey=NEW) == ["Mine."]


def test_names_that_both_keys_use_are_both_kept(lore):
    for key in (REPO, NEW):
        lore.say(f"Said in {key}.", scopeKey=key)
        lore.call("promote_memory", scopeKey=key, key="rule", content=f"Rule of {key}.")
        lore.call("record_event", scopeKey=key, summary=f"Event of {key}.")
        lore.call("memforge_add", agent_id=key, content=f"Hot in {key}.")
        lore.call("submit_distill_job", scopeKey=key, sessionId="s1", idempotencyKey="once")
    lore.call("record_event", summary="A second event.")
    change = lore.call("remember", by=AGENT, key="rule", content="A better rule.")["proposal"]
    suffix = f"-old{scope_of(lore, REPO).id}"
    before = lore.dump()
    assert rename(lore, keepBoth=False)["blocked"]
    assert lore.dump() == before

    assert not rename(lore)["blocked"]
    lore.drain()

    assert turns(lore, "s1", scopeKey=NEW) == [f"Said in {NEW}."]
    assert turns(lore, "s1" + suffix, scopeKey=NEW) == [f"Said in {REPO}."]
    assert turns(lore, "continuity:log", scopeKey=NEW) == [f"Event of {REPO}.", "A second event."]
    for words in ("Event of", "Hot in"):
        found = lore.call("search", scopeKey=NEW, query=words, types=["evidence"])
        texts = {hit["evidence"]["content"] for hit in found}
        assert {f"{words} {REPO}.", f"{words} {NEW}."} <= texts
    lore.call("apply_memory_update_candidate", scopeKey=NEW, candidateId=change["id"])
    memories = {each["key"]: each["content"] for each in lore.call("list_memories", scopeKey=NEW)}
    assert memories == {"rule": f"Rule of {NEW}.", "rule" + suffix: "A better rule."}
    assert lore.chains_verify()


def test_rename_can_be_taken_back_and_carried_on(lore):
    lore.say("Hello.")
    lore.say("Mine.", by=ANA, scope="private", scopeKey=REPO, session="p")
    rename(lore)
    with pytest.raises(InvalidRequest, match="one scope"):
        rename(lore)

    for old, new in [(NEW, REPO), (REPO, NEW), (NEW, "third")]:
        rename(lore, old, new)
        assert [scope["scopeKey"] for scope in lore.call("list_scopes")] == sorted([new, "global"])
        for key in (REPO, NEW, new):
            assert turns(lore, "s1", scopeKey=key) == ["Hello."]
            assert turns(lore, "p", by=ANA, scope="private", scopeKey=key) == ["Mine."]


def test_running_it_again_fetches_what_was_stored_at_the_old_path(lore):
    lore.say("Hello.")
    old_path = scope_of(lore, REPO).path
    rename(lore)
    lore.call("cx_store", scope=old_path, title="Late", body="Stored late.", kind="fact")

    rename(lore)
    assert [each["content"] for each in lore.call("list_memories", scopeKey=NEW)] == [
        "Stored late."
    ]


def test_turns_that_arrive_during_a_rename_end_up_under_the_new_key(lore, monkeypatch):
    lore.say("Before.")
    move = scope_migration.move
    uploads = []

    def move_during_an_upload(tx, old, new):
        uploads.append(pool.submit(lore.say, "During."))
        if not tx.on_sqlite:
            waiting = text("SELECT count(*) FROM pg_locks WHERE NOT granted")
            eventually(lambda: tx.scalar(waiting), what="the upload to wait")
        return move(tx, old, new)

    monkeypatch.setattr(scope_migration, "move", move_during_an_upload)
    with ThreadPoolExecutor() as pool:
        rename(lore)

    assert uploads[0].result()["added"] == 1
    assert turns(lore, "s1", scopeKey=NEW) == ["Before.", "During."]


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_job_that_starts_during_a_rename_stores_nothing_under_the_old_key(
    open_lore, provider, monkeypatch
):
    lore = open_lore(**judged.judge_settings(provider))
    judged.answer(provider, judged.lesson(judged.RULE, sure=True))
    lore.runner.deliver(lore.submit_distill(judged.CORRECTION, "Done."))
    lore.call("process_due_distills", includeActive=True, scopeKey=None)
    (learn_id,) = lore.rows(select(Job.id).filter_by(kind="learn"))
    lore.runner.deliver(learn_id)
    (judge_id,) = lore.rows(select(Job.id).filter_by(kind="judge"))
    move = scope_migration.move

    def move_during_a_job(tx, old, new):
        delivery = pool.submit(lore.runner.deliver, judge_id)
        waiting = text("SELECT count(*) FROM pg_locks WHERE NOT granted")
        eventually(lambda: delivery.done() or tx.scalar(waiting), what="the job to end or wait")
        return move(tx, old, new)

    monkeypatch.setattr(scope_migration, "move", move_during_a_job)
    with ThreadPoolExecutor() as pool:
        rename(lore)
    judge_backlog(lore.database)
    lore.drain()

    memories = lore.call("list_memories", scopeKey=NEW)
    assert [memory["content"] for memory in memories] == [judged.RULE]


def test_command_previews_and_the_old_remote_goes_on_working(shared_laptop, tmp_path):
    checkout = new_checkout(tmp_path / "api", remote="git@github.com:acme/api.git")
    shared_laptop.run("remember", "Amounts are integer cents.", cwd=checkout)
    keys = ("git@github.com:Acme/API.git", f"https://{NEW}")

    preview = shared_laptop.run("rename", *keys).stdout
    assert f"From {REPO} to {NEW} this moves 1 memory" in preview
    assert "Nothing was changed" in preview
    assert shared_laptop.json("search", "cents", "--repo", NEW) == []

    assert "Renamed." in shared_laptop.run("rename", *keys, "--yes").stdout
    assert "integer cents" in shared_laptop.run("search", "cents", "--repo", NEW).stdout
    assert "integer cents" in shared_laptop.run("search", "cents", cwd=checkout).stdout
    assert "Nothing is stored" in shared_laptop.run("rename", "typo", NEW, exit_code=1).stderr
