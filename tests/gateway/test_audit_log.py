"""Reviews, erasures, and changes to rights and caps are in the audit log."""

from dataclasses import replace

import pytest

from teamlore import Forbidden
from teamlore.access.principal import Capability
from teamlore_gateway.registry import OPERATIONS
from tests.gateway.test_isolation import OWNER
from tests.support.every_request import fill_and_list_requests
from tests.support.harness import AGENT, REPO, REVIEWER

OTHER_REPO = "github.com/acme/web"
_ONLY_READS = "It changes nothing."
_UPKEEP = "It runs or rebuilds what workers do by themselves."
_WORKSPACES = "A workspace grants nothing and holds no memory."
NOT_LOGGED = {
    "diagnose": _ONLY_READS,
    "get_runtime_settings": _ONLY_READS,
    "list_audit_log": _ONLY_READS,
    "list_tokens": _ONLY_READS,
    "memforge_cache_stats": _ONLY_READS,
    "memforge_cache_clear": _UPKEEP,
    "check_codex_exec": "It changes nothing.",
    "process_embedding_jobs": _UPKEEP,
    "process_jobs": _UPKEEP,
    "prune_embedding_artifacts": _UPKEEP,
    "rebuild_embeddings": _UPKEEP,
    "repair_chains": "Each repair is recorded for good, in the repo's own log of events.",
    "upsert_workspace_profile": _WORKSPACES,
    "deactivate_workspace_profile": _WORKSPACES,
    "upsert_workspace_member": _WORKSPACES,
    "remove_workspace_member": _WORKSPACES,
    "upsert_workspace_routing_rule": _WORKSPACES,
    "remove_workspace_routing_rule": _WORKSPACES,
}
# These need only `write`, and are reviews when a reviewer calls them.
REVIEWS = (
    "promote_memory_candidate reject_memory_candidate apply_memory_update_candidate "
    "reject_memory_update_candidate skip_memory_update_candidate promote_memory correct_memory "
    "deactivate_memory revert_memory remember cx_update cx_forget"
).split()


def entries(lore, by=REVIEWER, **arguments):
    return lore.call("list_audit_log", by=by, **{"scopeKey": None, "limit": 500} | arguments)


def actions(lore, **arguments):
    return [entry["action"] for entry in entries(lore, **arguments)]


def test_every_act_of_a_reviewer_or_operator_is_logged_or_left_out_on_purpose(lore, monkeypatch):
    requests = fill_and_list_requests(lore)
    monkeypatch.setattr("teamlore_gateway.call.WAIT_SECONDS", 0)
    lore.call("remember", key="pen", content="The pen is open.")
    lore.call("remember", key="pen", content="The pen is shut.")
    requests["approve_memory"] = {"key": "pen"}
    requests["set_reviewed_only"] = {"reviewedOnly": True}
    requests["migrate_scope"] = {"fromScopeKey": "moving", "toScopeKey": "moved", "dryRun": False}
    requests["prune_raw_events"] = {"ttlDays": 1e-9, "dryRun": False}
    for name in ("purge_memory", "purge_session"):
        requests[name] = requests[name] | {"dryRun": False}
    lore.call("remember", scopeKey="moving", content="A fact.")
    privileged = [
        name
        for name in requests
        if OPERATIONS[name].capability in (Capability.REVIEW, Capability.OPERATOR)
    ]
    assert NOT_LOGGED.keys() <= set(privileged)

    for name in requests:
        if name in [*privileged, *REVIEWS, "rotate_token"] and name not in NOT_LOGGED:
            count_before = actions(lore).count(name)
            lore.call(name, **requests[name])
            assert actions(lore).count(name) > count_before, name


def test_review_names_who_where_and_which_version_and_no_words(lore):
    memory = lore.call("remember", by=AGENT, content="Quokkas guard the deploy key.")
    assert "quokkas" in memory["key"]
    lore.call("approve_memory", key=memory["key"])
    lore.call("deactivate_memory", key=memory["key"], reason="Quokkas left.")

    assert [(e["actor"], e["action"], e["scopeKey"], e["subject"]) for e in entries(lore)] == [
        (
            "reviewer",
            "deactivate_memory",
            REPO,
            f"memory {memory['id']} version 3: inactive, reviewed",
        ),
        ("reviewer", "approve_memory", REPO, f"memory {memory['id']} version 2: active, reviewed"),
    ]
    lore.call("purge_memory", key=memory["key"], dryRun=False)
    assert "quokka" not in lore.dump().lower()
    assert len(entries(lore)) == 3


def test_reconciling_and_undoing_sleep_are_reviews_too(lore):
    lore.reviewed("timeout", "The request timeout is 30 seconds.")
    correction = "The request timeout is 60 seconds."
    lore.call("reconcile_memory", correction=correction, mode="apply_safe")
    assert actions(lore)[0] == "reconcile_memory"

    lore.call("remember", key="a", content="Deploys go out on Tuesdays.")
    lore.call("remember", key="b", content="Deploys go out on Tuesdays.")
    lore.call("undo_sleep", cycleId=lore.waited("sleep")["id"])
    assert actions(lore)[0] == "undo_sleep"


def test_everyday_work_and_previews_are_not_logged(lore):
    candidate = lore.candidate("Never force a push.")
    lore.call("promote_memory_candidate", by=AGENT, candidateId=candidate["id"])
    lore.call("remember", key="a", content="Deploys go out on Tuesdays.")
    lore.call("remember", key="b", content="Deploys go out on Tuesdays.")
    lore.call("set_task", objective="Ship.")
    lore.call("set_task", objective="Ship today.")
    lore.call("set_reviewed_only", reviewedOnly=False)
    lore.call("sleep", dryRun=True)
    lore.waited("sleep")
    lore.call("migrate_scope", fromScopeKey=REPO, toScopeKey="new")
    assert entries(lore) == []


def test_caps_are_logged_with_their_figures(lore):
    lore.call("set_budgets", usdPerDay=1.5, unset=["usdPerMonth"])
    batch = lore.call("create_batch", budgetUsd=2)
    lore.call("top_up_batch", batchId=batch["id"], addUsd=3)
    assert [(entry["scopeKey"], entry["subject"]) for entry in entries(lore)] == [
        (None, f"batch {batch['id']}, cap $5.00"),
        (None, f"batch {batch['id']}, cap $2.00"),
        (REPO, "month unset, day $1.50"),
    ]


def test_repos_operator_sees_only_that_repo(lore):
    for key in (REPO, OTHER_REPO, None):
        lore.call("set_budgets", scopeKey=key, usdPerDay=1)
    lore.call("promote_memory", scope="local", scopeKey=REPO, key="k", content="Mine.")

    assert [entry["scopeKey"] for entry in entries(lore, by=OWNER)] == [REPO]
    assert [entry["scopeKey"] for entry in entries(lore, scopeKey=OTHER_REPO)] == [OTHER_REPO]
    with pytest.raises(Forbidden):
        entries(lore, by=OWNER, scopeKey=OTHER_REPO)


@pytest.mark.parametrize("scope", ["local", "private"])
def test_persons_own_scope_shows_its_key_and_subject_only_to_them(lore, scope):
    ana = replace(REVIEWER, name="ana")
    lore.call("promote_memory", by=ana, scope=scope, scopeKey="secret", key="k", content="Mine.")

    for entry in entries(lore):
        assert (entry["scopeType"], entry["scopeKey"], entry["subject"]) == (scope, None, None)
    assert entries(lore, scope=scope, scopeKey="secret") == []
    assert {entry["scopeKey"] for entry in entries(lore, by=ana)} == {"secret"}
    assert len(entries(lore)) == len(entries(lore, by=ana))


def test_pages_lead_through_every_entry(lore):
    for dollars in range(5):
        lore.call("set_budgets", usdPerDay=dollars)
    first = entries(lore, limit=3, page=True)
    rest = entries(lore, limit=3, cursor=first["page"]["nextCursor"])
    subjects = [entry["subject"] for entry in first["items"] + rest["items"]]
    assert subjects == [f"day ${dollars}.00" for dollars in (4, 3, 2, 1, 0)]


def test_command_lists_tokens_without_a_secret(shared_laptop):
    assert "no entries" in shared_laptop.run("audit").stdout
    secret = shared_laptop.run("token", "create", "ana", "--scope", "*:*").stdout.strip()
    shared_laptop.run("budget", "--per-day", "3")

    actions = [entry["action"] for entry in shared_laptop.json("audit")]
    assert actions == ["set_budgets", "create_token"]
    assert len(shared_laptop.json("audit", "--limit", "1")) == 1
    listed = shared_laptop.run("audit").stdout
    assert "of ana" in listed
    assert secret not in listed
