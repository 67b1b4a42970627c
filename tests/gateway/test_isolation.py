"""A token for one repo reads and changes nothing in another. Every operation is listed here."""

import json

import pytest

from teamlore import Forbidden, NotFound
from teamlore.access.principal import EVERY_CAPABILITY, Principal
from teamlore.settings import DEFAULT_EMBEDDING_MODEL
from teamlore_gateway.registry import OPERATIONS
from tests.support.harness import REPO, REVIEWER, Harness

OWNER = Principal("owner", EVERY_CAPABILITY, frozenset({f"repo:{REPO}"}))
STRANGER = Principal("stranger", EVERY_CAPABILITY, frozenset({"repo:github.com/acme/web"}))
SESSION = {"sessionId": "s1"}
EVENT = {"role": "user", "content": "More."}
# These read no stored data.
STATELESS = {"estimate_batch", "create_batch"}
# These concern the whole team, so no repo's token may call them.
TEAM_WIDE = {"create_token", "list_tokens", "revoke_token", "diagnose"}


def requests(ids):
    job, batch = {"jobId": ids["job"]}, {"batchId": ids["batch"]}
    return {
        "begin_session": {},
        "append_raw": SESSION | EVENT,
        "append_events": SESSION | {"events": [EVENT]},
        "list_events": SESSION,
        "session_status": SESSION,
        "distill_checkpoint": {"sessionId": "done"},
        "submit_distill_job": SESSION,
        "process_due_distills": {"includeActive": True},
        "list_checkpoints": {},
        "submit_audit_job": {"sessionId": "done", "force": True},
        "list_memory_candidates": {},
        "promote_memory_candidate": {"candidateId": ids["candidates"][0]},
        "reject_memory_candidate": {"candidateId": ids["candidates"][1], "reason": "No."},
        "remember": {"key": "zebra", "content": "Changed."},
        "get_memory": {"key": "zebra"},
        "list_memories": {},
        "flag_memory": {"key": "zebra", "reason": "Old."},
        "get_reminders": {"query": "When is the zebra fed?"},
        "search": {"query": "zebra", "mode": "semantic", "types": ["memory", "evidence"]},
        "get_briefing": {"query": "zebra"},
        "bootstrap_context": {"query": "zebra"},
        "get_job": job,
        "list_jobs": {},
        "cancel_job": job,
        "retry_job": job,
        "status": {},
        "db_info": {},
        "get_budgets": {},
        "set_budgets": {"usdPerDay": 3},
        "distill_usage": {"sessionId": "done"},
        "list_llm_usage_events": {},
        "llm_usage_rollup": {"groupBy": "repo"},
        "list_batches": {},
        "get_batch": batch,
        "top_up_batch": batch | {"addUsd": 1},
        "cancel_batch": batch,
    }


def fill(lore):
    batch = lore.call("create_batch", by=OWNER, budgetUsd=1)["id"]
    lore.call("set_budgets", by=OWNER, usdPerDay=2)
    lore.call("remember", by=OWNER, key="zebra", content="The zebra is fed at noon.")
    lore.distill(
        "Never feed the zebra twice. Always lock the gate.", session="done", by=OWNER, batchId=batch
    )
    job = lore.submit_distill("Count the zebras.")
    lore.say("Not yet due.", session="idle", by=OWNER)
    candidates = [each["id"] for each in lore.call("list_memory_candidates")]
    return {"batch": batch, "job": job, "candidates": candidates}


def shown(result):
    """The empty store for comparison is always SQLite."""
    return json.dumps(result).replace("postgresql", "sqlite")


def answer(lore, name, arguments):
    try:
        return shown(lore.call(name, by=STRANGER, **arguments))
    except (Forbidden, NotFound) as refusal:
        return refusal.code


def attempts(name, arguments):
    """Naming the other repo, and for look-ups that allow it, naming none or one's own."""
    if "scope_key" not in OPERATIONS[name].request_type.model_fields:
        return [arguments]
    unscoped = arguments.keys() & {"jobId", "candidateId", "groupBy", "includeActive"} or name in (
        "list_jobs",
        "list_llm_usage_events",
    )
    keys = [REPO, *([None, "github.com/acme/web"] if unscoped else [])]
    return [arguments | {"scopeKey": key} for key in keys]


def test_every_operation_is_covered():
    listed = requests({"job": "", "batch": "", "candidates": ["", ""]}).keys()
    assert listed | STATELESS | TEAM_WIDE == OPERATIONS.keys()


def test_stranger_sees_the_same_as_in_an_empty_store_and_changes_nothing(
    open_lore, provider, tmp_path
):
    settings = provider.settings | {"embedding_model": DEFAULT_EMBEDDING_MODEL}
    lore, empty = open_lore(**settings), Harness(home=tmp_path / "empty", **settings)
    wanted = requests(fill(lore))

    for name, arguments in wanted.items():
        before = lore.dump()
        for attempt in attempts(name, arguments):
            assert answer(lore, name, attempt) == answer(empty, name, attempt), name
        assert lore.dump() == before, name

        assert shown(lore.call(name, by=OWNER, **arguments)) != answer(empty, name, arguments), name
    empty.close()


def test_team_wide_operations_need_every_scope(lore):
    made = {"name": "n", "capabilities": ["read"], "scopes": ["*:*"]}
    token = {"tokenId": lore.call("create_token", **made)["id"]}
    calls = {"create_token": made, "list_tokens": {}, "revoke_token": token, "diagnose": {}}
    assert calls.keys() == TEAM_WIDE
    for name, arguments in (calls | {"set_budgets": {"scopeKey": None, "usdPerDay": 9}}).items():
        with pytest.raises(Forbidden):
            lore.call(name, by=OWNER, **arguments)
        assert lore.call(name, by=REVIEWER, **arguments)


def test_repo_grant_does_not_open_the_shared_scope(lore):
    with pytest.raises(Forbidden):
        lore.call("remember", by=OWNER, scope="shared", content="Everyone must obey.")
    with pytest.raises(Forbidden):
        lore.call("search", by=OWNER, query="x", searchScopes="repo+shared")
    assert lore.call("remember", by=OWNER, scope="local", content="Mine.")["scopeType"] == "local"
