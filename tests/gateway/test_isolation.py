"""A token for one repo reads and changes nothing in another. Every operation is listed here."""

import contextlib
import json
import re
from collections import defaultdict

import pytest
from sqlalchemy import update

from teamlore import Forbidden, NotFound
from teamlore.access.principal import EVERY_CAPABILITY, Principal
from teamlore.memories.details import LessonDetails, MemoryDetails
from teamlore.memories.models import Memory
from teamlore.settings import DEFAULT_EMBEDDING_MODEL
from teamlore_gateway.registry import OPERATIONS
from tests.support.edits import edit_event
from tests.support.failures import fix_by_command
from tests.support.harness import REPO, REVIEWER, Harness

OWNER = Principal("owner", EVERY_CAPABILITY, frozenset({f"repo:{REPO}"}))
STRANGER = Principal("stranger", EVERY_CAPABILITY, frozenset({"repo:github.com/acme/web"}))
SESSION = {"sessionId": "s1"}
EVENT = {"role": "user", "content": "More."}
# These read no stored data.
STATELESS = {"estimate_batch", "create_batch", "get_tool_definitions", "whoami"}
# These concern the whole team, so no repo's token may call them.
WORKSPACE = {"workspaceKey": "zoo"}
TEAM_WIDE = {
    "create_token": {"name": "n", "capabilities": ["read"], "scopes": ["*:*"]},
    "list_tokens": {},
    "rotate_token": {},
    "revoke_token": {},
    "purge_text": {"leakedText": "a leaked string"},
    "purge_person": {"name": "n"},
    "diagnose": {},
    "check_codex_exec": {},
    "memforge_cache_stats": {},
    "memforge_cache_clear": {},
    "get_runtime_settings": {},
    "upsert_workspace_profile": WORKSPACE,
    "upsert_workspace_member": WORKSPACE | {"name": "api"},
    "upsert_workspace_routing_rule": WORKSPACE | {"ruleKey": "r"},
    "remove_workspace_routing_rule": WORKSPACE | {"ruleKey": "r"},
    "remove_workspace_member": WORKSPACE | {"name": "api"},
    "deactivate_workspace_profile": WORKSPACE,
}
DAY = "2026-01-01T00:00:00Z"
IN_REPO = {"scope": "global/project:acme/repo:api"}
EXPORTED = {
    "id": "0" * 8 + "-0000" * 3 + "-" + "0" * 12,
    "scope_path": IN_REPO["scope"],
    "kind": "fact",
}
EXPORTED |= {"title": "T", "body": "B", "created_by": "a", "created_at": DAY, "updated_at": DAY}
UNSCOPED_LISTS = (
    "list_jobs",
    "list_llm_usage_events",
    "list_review_queue",
    "list_due_distill",
    "list_audit_log",
)


MEMFORGE = {
    "add": {"content": "Zebra uses Hay."},
    "query": {"q": "zebra"},
    "active_recall": {"context": "zebra"},
    "hints": {"keywords": ["zebra"]},
    "feedback": {"retrieval_ids": [1], "outcome": "positive"},
    "graph": {"entity": "Hay"},
    "audit": {"table": "warm_tier", "id": 1},
    **{
        name: {}
        for name in "timeline stats health resume entities dedup_entities reflections procedures "
        "verify consolidate sleep reflect meta_reflect clear cold".split()
    },
    "import": {"lines": [{"type": "memory", "content": "The zebra has stripes."}]},
    "restore": {"id": 1},
}


def lines_of_edit(event_id):
    edits = [{"id": event_id, "hunks": [{"added": [1]}]}]
    return {"sessionId": "editing", "salt": "0" * 16, "edits": edits}


def requests(ids):
    job = {"jobId": ids["job"]}
    batch = {"batchId": ids["batch"]}
    closeout = {"sessionId": "done", "trigger": "manual_closeout"}
    return {
        "begin_session": {},
        "append_raw": SESSION | EVENT,
        "append_events": SESSION | {"events": [EVENT]},
        "correct_events": SESSION,
        "list_events": SESSION,
        "list_raw_events": SESSION,
        "list_distill_runs": {"sessionId": "done"},
        "session_status": SESSION,
        "distill_checkpoint": {"sessionId": "done"},
        "submit_distill_job": SESSION,
        "process_due_distills": {"includeActive": True},
        "redistill": {},
        "list_checkpoints": {},
        "submit_audit_job": {"sessionId": "done", "force": True},
        "list_memory_candidates": {},
        "promote_memory_candidate": {"candidateId": ids["candidates"][0]},
        "reject_memory_candidate": {"candidateId": ids["candidates"][1], "reason": "No."},
        "remember": {"key": "zebra", "content": "Changed."},
        "get_memory": {"key": "zebra"},
        "list_memories": {},
        "flag_memory": {"key": "zebra", "reason": "Old."},
        "get_failure_hint": {"command": "make test", "signatures": ["the zebra is not fed"]},
        "get_reminders": {"query": "When is the zebra fed?"},
        "get_hook_cues": {},
        "get_edit_context": {"paths": ["zebra.py"]},
        "record_uses": SESSION | {"uses": []},
        "search": {"query": "zebra", "mode": "semantic", "types": ["memory", "evidence"]},
        "recall": {"query": "When is the zebra fed?"},
        "read_on": {"reference": "s1"},
        "resolve_reference": {"reference": "s1#1"},
        "list_conversations": {},
        "blame": {"path": "zebra.py"},
        "list_line_salts": {},
        "record_lines": lines_of_edit("second"),
        "get_recent_work": {},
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
        "sync_resume_context": {"query": "zebra", "sessionId": "done"},
        "agent_start": {"agent": "codex", "query": "zebra"},
        "expand_memory_cluster": {"clusterId": "note"},
        "get_working_summary": SESSION,
        "upsert_session_working_context": SESSION | {"currentTask": "Counting."},
        "get_session_working_context": SESSION,
        "list_due_distill_sessions": {},
        "list_due_consolidations": {},
        "process_consolidations": {"dryRun": True},
        "suggest_memory_promotions": closeout,
        "audit_memory_candidates": closeout,
        "auto_promote_memory_candidates": closeout,
        "agent_closeout": {"agent": "codex", "sessionId": "done"},
        "list_preference_occurrences": {},
        "audit_memory_duplicates": {},
        "reconcile_memory": {"correction": "Changed twice.", "query": "zebra"},
        "list_review_queue": {},
        "get_review_item": {"candidateId": ids["candidates"][0]},
        "get_memory_labels": {},
        "list_memory_update_candidates": {},
        "apply_memory_update_candidate": {"candidateId": ids["updates"][0]},
        "reject_memory_update_candidate": {"candidateId": ids["updates"][1], "reason": "No."},
        "skip_memory_update_candidate": {"candidateId": ids["updates"][2]},
        "promote_memory": {"key": "lion", "content": "The lion sleeps."},
        "correct_memory": {"key": "lion", "content": "The lion roars."},
        "approve_memory": {"key": "lion"},
        "list_lessons": {},
        "get_lesson_stats": {},
        "set_reviewed_only": {"reviewedOnly": False},
        "deactivate_memory": {"key": "lion"},
        "list_memory_events": {"key": "lion"},
        "get_provenance": {"key": "lion"},
        "resolve_workspace": WORKSPACE,
        "get_workspace": WORKSPACE,
        "list_workspaces": {},
        "migrate_scope": {"fromScopeKey": REPO, "toScope": "local", "toScopeKey": "mine"},
        "list_embedding_jobs": {},
        "embedding_inventory": {},
        "prune_embedding_artifacts": {"includeInventory": True},
        "prune_raw_events": {"ttlDays": 1e-9, "dryRun": True},
        "process_jobs": {},
        "process_embedding_jobs": {},
        "rebuild_embeddings": {},
        "cx_update": {"id": ids["memory"], "title": "Feeding"},
        "sleep": {"dryRun": True},
        "list_sleep_cycles": {},
        "undo_sleep": {"cycleId": 1},
        "retire_lessons": {"goneSince": {"trough": "2999-01-01T00:00:00Z"}},
        "revert_memory": {"key": "lion"},
        **{f"memforge_{name}": {"agent_id": REPO} | given for name, given in MEMFORGE.items()},
        "cx_store": IN_REPO | {"title": "T", "body": "Zebra.", "kind": "fact"},
        "cx_deposit": IN_REPO | {"exchanges": [{"user": "Zebra?", "assistant": "Yes."}]},
        "cx_recall": IN_REPO,
        "cx_search": {"query": "zebra", "scope": {"kind": "all"}},
        "cx_browse": {"scope": {"kind": "descendants", "path": "global"}},
        "cx_get": {"ids": [ids["memory"]]},
        "cx_stats": {},
        "cx_export": {},
        "cx_import": {"entries": [EXPORTED]},
        "import_memories": {"memories": [{"id": "1", "content": "The zebra grazes."}]},
        "cx_forget": {"ids": [ids["memory"]]},
        "mirror_notes": {"commit": "abcdef0", "committedAt": DAY, "depth": 1, "sections": []},
        "record_event": {"summary": "Fed the zebra."},
        "get_signals": {},
        "list_scopes": {},
        "list_sessions": {},
        "list_branches": {},
        "get_graph": {},
        "take_snapshot": {},
        "list_snapshots": {},
        "set_task": {"objective": "Feed the zebra."},
        "get_task": {},
        "commit_context": {"message": "Zebra."},
        "branch_context": {"name": "b"},
        "switch_context": {"name": "b"},
        "merge_context": {"source": "main"},
        "get_context": {},
        "verify_chains": {},
        "repair_chains": {},
        "list_audit_log": {},
        "share_session": {"sessionId": "mine"},
        "forget_session": {"sessionId": "idle"},
        "purge_memory": {"key": "lion"},
        "purge_session": SESSION,
        "purge_scope": {"dryRun": False},
    }


def fill(lore):
    batch = lore.call("create_batch", by=OWNER, budgetUsd=1)["id"]
    lore.call("set_budgets", by=OWNER, usdPerDay=2)
    memory = lore.call("remember", by=OWNER, key="zebra", content="The zebra is fed at noon.")["id"]
    lore.distill(
        "Never feed the zebra twice. Always lock the gate. We chose hay for feed.",
        session="done",
        by=OWNER,
        batchId=batch,
    )
    with lore.working():
        lore.call("sleep")
    lore.distill("I prefer tabs in Go files.", session="tastes", by=OWNER)
    fix_by_command(lore, "fixed", "error: the zebra is not fed", by=OWNER)
    edits = [edit_event("zebra.py", id=name) for name in ("first", "second")]
    lore.call("append_events", sessionId="editing", branch="feeding", events=edits)
    lore.call("record_lines", **lines_of_edit("first"))
    job = lore.submit_distill("Count the zebras.")
    lore.say("Long enough to be due. " * 500, session="long", by=OWNER)
    lore.say("Not yet due.", session="idle", by=OWNER)
    lore.say("Only mine.", session="mine", by=OWNER, scope="private", scopeKey=REPO)
    candidates = [each["id"] for each in lore.call("list_memory_candidates", sessionId="done")]
    updates = []
    for key in "abc":
        lore.call("remember", key=key, content=f"Pen {key} is empty.")
        updates.append(lore.call("flag_memory", key=key, reason="Old.")["id"])
    lore.call("remember", key="trough", content="Fill the trough slowly.")
    about_a_file = MemoryDetails(lesson=LessonDetails(found_by="judge", files=["trough.py"]))
    lore.execute(
        update(Memory).filter_by(key="trough").values(details=about_a_file, trust="derived")
    )
    lore.call("upsert_workspace_profile", **WORKSPACE)
    lore.call("upsert_workspace_member", **WORKSPACE, name="api")
    return {
        "batch": batch,
        "job": job,
        "candidates": candidates,
        "updates": updates,
        "memory": memory,
    }


def shown(result):
    """The empty store for comparison is always SQLite."""
    return re.sub(
        '"(cutoffIso|exported_at)": "[^"]*"', "", json.dumps(result).replace("postgresql", "sqlite")
    )


def answer(lore, name, arguments):
    try:
        return shown(lore.call(name, by=STRANGER, **arguments))
    except (Forbidden, NotFound) as refusal:
        return refusal.code


def attempts(name, arguments):
    """Naming the other repo, and for look-ups that allow it, naming none or one's own."""
    if "scope_key" not in OPERATIONS[name].request_type.model_fields:
        return [arguments]
    by_id = arguments.keys() & {"jobId", "candidateId", "groupBy", "includeActive"}
    unscoped = by_id or name.startswith(UNSCOPED_LISTS) or "embedding" in name
    keys = [REPO, *([None, "github.com/acme/web"] if unscoped else [])]
    return [arguments | {"scopeKey": key} for key in keys]


def test_every_operation_is_covered():
    listed = requests(defaultdict(lambda: "...")).keys()
    assert listed | STATELESS | TEAM_WIDE.keys() == OPERATIONS.keys()


def test_stranger_sees_the_same_as_in_an_empty_store_and_changes_nothing(
    open_lore, provider, tmp_path, monkeypatch
):
    settings = provider.settings | {
        "embedding_model": DEFAULT_EMBEDDING_MODEL,
        "sleep_model": "rules",
    }
    lore = open_lore(**settings)
    empty = Harness(home=tmp_path / "empty", **settings)
    wanted = requests(fill(lore))
    # No worker runs from here on.
    monkeypatch.setattr("teamlore_gateway.call.WAIT_SECONDS", 0)

    for name, arguments in wanted.items():
        before = lore.dump()
        for attempt in attempts(name, arguments):
            assert answer(lore, name, attempt) == answer(empty, name, attempt), name
        assert lore.dump() == before, name

        with monkeypatch.context() as patch, contextlib.ExitStack() as jobs:
            if name.endswith("reflect"):
                patch.setattr("teamlore_gateway.call.WAIT_SECONDS", 30)
                jobs.enter_context(lore.working())
                for _ in range(2):
                    lore.call("memforge_reflect", **arguments)
            owned = shown(lore.call(name, by=OWNER, **arguments))
        assert owned != answer(empty, name, arguments), name
    empty.close()


def test_team_wide_operations_need_every_scope(lore):
    token = {"tokenId": lore.call("create_token", **TEAM_WIDE["create_token"])["id"]}
    calls = TEAM_WIDE | {"rotate_token": token, "revoke_token": token}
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
