"""Ask a filled store many questions, and keep the answers."""

from tests.promises.recording.contents import CX_SCOPE
from tests.promises.sample import AGENT_ID, BRANCH, REPO

_IN_REPO = {"scopeKey": REPO}
_OF_AGENT = {"agent_id": AGENT_ID}
_ALL = {"limit": 100}

# What these give is ranked or worded anew each time, so only one phrase of it is pinned.
_SEARCHES = [
    ("search", _IN_REPO | {"query": "doubles", "mode": "keyword"}, "doubles from 20 seconds"),
    ("search", _IN_REPO | {"query": "reçus", "types": ["evidence"]}, "payé"),
    ("search", _IN_REPO | {"query": "Friday", "types": ["candidate"]}, "nobody is on call"),
    ("search", _IN_REPO | {"query": "dead-letter", "types": ["checkpoint"]}, "Retry-After"),
    ("search", _IN_REPO | {"query": '"idempotency key"', "syntax": "boolean"}, "Each charge"),
    ("search", _IN_REPO | {"query": "UTC", "searchScopes": "shared"}, "Store times in UTC"),
    ("get_briefing", _IN_REPO | {"branch": BRANCH}, "Retry failed webhook deliveries"),
    ("get_reminders", _IN_REPO | {"query": "sign a webhook with the secret"}, "own secret"),
    ("bootstrap_context", _IN_REPO | {"query": "refunds"}, "Keep refunds for a year"),
    ("cx_recall", {"scope": CX_SCOPE, "query": "pool"}, "holds 20"),
    ("memforge_query", _OF_AGENT | {"q": "declined"}, "another way to pay"),
    ("memforge_query", _OF_AGENT | {"q": "chargebacks"}, "nightly file"),
]


def answers(call):
    recorded = []

    def ask(operation, arguments, **more):
        answer = call(operation, arguments | more)
        recorded.append({"operation": operation, "arguments": arguments | more, "answer": answer})
        return answer

    _ask_about_the_team(ask)
    _ask_about_conversations(ask)
    _ask_about_memories(ask)
    _ask_the_dialects(ask)
    return recorded


def searches(call):
    recorded = []
    for operation, arguments, phrase in _SEARCHES:
        assert phrase in str(call(operation, arguments)), (operation, arguments)
        recorded.append({"operation": operation, "arguments": arguments, "phrase": phrase})
    return recorded


def _ask_about_the_team(ask):
    for operation in ("list_scopes", "list_tokens", "list_workspaces", "list_batches"):
        ask(operation, {})
    ask("get_workspace", {"workspaceKey": "finance"})
    ask("get_budgets", {})
    ask("list_jobs", _ALL)
    ask("list_llm_usage_events", _ALL)
    ask("llm_usage_rollup", {"groupBy": "model"})


def _ask_about_conversations(ask):
    for session in ask("list_sessions", _IN_REPO | _ALL):
        ask("list_events", _IN_REPO | _ALL, sessionId=session["sessionId"])
    ask("get_session_working_context", _IN_REPO, sessionId="raw")
    ask("list_checkpoints", _IN_REPO | _ALL)
    ask("list_checkpoints", _IN_REPO, level=1)
    ask("list_branches", _IN_REPO)


def _ask_about_memories(ask):
    for status in ("active", "inactive"):
        for memory in ask("list_memories", _IN_REPO | _ALL, status=status):
            ask("list_memory_events", _IN_REPO, key=memory["key"])
    for status in ("active", "cold"):
        ask("list_memories", {"scopeKey": AGENT_ID}, status=status)
    ask("list_memories", {"scope": "shared"})
    ask("list_memories", _IN_REPO, scope="local")
    for key in ("backoff", "signing", "refunds"):
        ask("get_memory", _IN_REPO, key=key)
        ask("get_provenance", _IN_REPO, key=key)
    for status in ("pending", "promoted", "rejected"):
        ask("list_memory_candidates", _IN_REPO, status=status)
    for status in ("pending", "applied", "rejected", "skipped"):
        ask("list_memory_update_candidates", _IN_REPO, status=status)
    for scope_key in (REPO, AGENT_ID):
        ask("list_sleep_cycles", {"scopeKey": scope_key})
        ask("get_graph", {"scopeKey": scope_key})


def _ask_the_dialects(ask):
    ask("get_task", _IN_REPO, branch=BRANCH)
    for operation in ("get_context", "get_signals", "list_snapshots"):
        ask(operation, _IN_REPO)
    ask("cx_browse", _ALL, scope=CX_SCOPE, include_superseded=True)
    exported = ask("cx_export", {"scope": CX_SCOPE})
    ask("cx_get", {"ids": [entry["id"] for entry in exported["entries"]]})
    for name in ("timeline", "cold", "reflections", "procedures", "entities", "stats"):
        ask(f"memforge_{name}", _OF_AGENT)
    ask("memforge_graph", _OF_AGENT, entity="billing-api")
