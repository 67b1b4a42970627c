"""Write every kind of thing that a store holds, through the operations of each dialect."""

import httpx

from teamlore import Client
from tests.promises import stores
from tests.promises.sample import AGENT_ID, BRANCH, CAPPED_REPO, REPO, TRANSCRIPTS

CX_SCOPE = "global/project:acme/repo:payments"


def add_tokens(deployment):
    """Return the secrets by name."""
    call = deployment.call
    grant = [f"repo:{REPO}"]
    agent = call("create_token", name="agent", capabilities=["read", "write"], scopes=grant)
    revoked = call("create_token", name="revoked", capabilities=["read"], scopes=grant)
    call("revoke_token", tokenId=revoked["id"])
    headers = {"Authorization": f"Bearer {deployment.token}"}
    httpx.post(f"{deployment.url}/console/tickets", headers=headers).raise_for_status()
    return {"reviewer": deployment.token, "agent": agent["token"], "revoked": revoked["token"]}


def add_conversations(deployment):
    in_repo = deployment.in_repo
    deployment.team.run("ingest", TRANSCRIPTS, "--repo", REPO, "--wait")
    for session in ("first-mention", "second-mention"):
        deployment.distill(session, "Never run migrations on a Friday, because nobody is on call.")
        deployment.wait_for_jobs()
    deployment.distill("to-promote", "Always sign a webhook with the receiver's own secret.")
    deployment.distill("to-reject", "Always indent templates with tabs.")
    in_repo(
        "append_raw",
        sessionId="raw",
        conversationId="conversation-1",
        role="user",
        content="Les reçus disent « payé » 💳,\r\n再試行 \\ 100% 'done'.",
        branch=BRANCH,
        metadata={"speaker": "support", "nested": {"amounts": [1, 2.5, None]}},
    )
    in_repo(
        "upsert_session_working_context",
        sessionId="raw",
        currentTask="Translate the receipts.",
        nonGoals=["Redesign them."],
    )
    deployment.wait_for_jobs()
    in_repo("process_consolidations", day="2026-03-02", minCheckpoints=1)
    in_repo("distill_checkpoint", sessionId="raw")


def add_memories(deployment):
    in_repo = deployment.in_repo
    in_repo(
        "remember",
        key="backoff",
        title="Backoff",
        content="The delay in webhooks/deliver.py doubles from 20 seconds.",
        category="architecture",
        tags=["webhooks", "retries"],
        importance=3,
        cites={"commit": "a" * 40, "files": {"webhooks/deliver.py": "b" * 40}},
    )
    in_repo("correct_memory", key="backoff", content="The delay doubles from 30 seconds.")
    in_repo("revert_memory", key="backoff", version=1)
    in_repo("remember", key="old-queue", content="Deliveries wait in a cron table.")
    in_repo("deactivate_memory", key="old-queue", reason="The table was dropped.")
    deployment.call("promote_memory", scope="shared", key="utc", content="Store times in UTC.")
    in_repo("remember", scope="local", key="editor", content="My scratch database is sandbox_7.")


def add_reviews(deployment, agent_token):
    in_repo = deployment.in_repo
    (good,) = in_repo("list_memory_candidates", sessionId="to-promote")
    in_repo("promote_memory_candidate", candidateId=good["id"], key="signing", allowWarnings=True)
    (bad,) = in_repo("list_memory_candidates", sessionId="to-reject")
    in_repo("reject_memory_candidate", candidateId=bad["id"], reason="The formatter decides.")

    agent = Client(deployment.url, agent_token)
    decisions = {
        "refunds": "apply_memory_update_candidate",
        "invoices": "reject_memory_update_candidate",
        "payouts": "skip_memory_update_candidate",
        "disputes": None,
    }
    for key, decision in decisions.items():
        in_repo("promote_memory", key=key, content=f"Keep {key} for 30 days.")
        change = agent.call("remember", scopeKey=REPO, key=key, content=f"Keep {key} for a year.")
        if decision:
            in_repo(decision, candidateId=change["proposal"]["id"], reason="Finance said so.")
    agent.call("deactivate_memory", scopeKey=REPO, key="invoices", reason="It seems obsolete.")
    agent.call("flag_memory", scopeKey=REPO, key="payouts", reason="The bank says otherwise.")
    for key in ("cents", "minor-units"):
        in_repo("promote_memory", key=key, content="Amounts are whole numbers of minor units.")
    in_repo("audit_memory_duplicates", createUpdateCandidates=True)
    remark = "That is wrong for some countries."
    in_repo("reconcile_memory", query="disputes", correction=remark, createUpdateCandidates=True)


def add_cx_entries(deployment):
    def store(kind, title, body, **more):
        return deployment.call(
            "cx_store", scope=CX_SCOPE, kind=kind, title=title, body=body, **more
        )

    old = store("decision", "Pool", "The connection pool holds 10.", confidence="low")
    store(
        "decision",
        "Pool",
        "The connection pool holds 20.",
        supersedes=old["id"],
        confidence="high",
        source="docs/pool.md",
        expires_at="2999-01-01T00:00:00Z",
        priority=2,
        tags=["database"],
        created_by="agent:codex",
    )
    store("fact", "Freeze", "Releases are frozen this week.", expires_at="2026-01-01T00:00:00Z")
    forgotten = store("feedback", "Tone", "Keep commit subjects short.", confidence="medium")
    deployment.call("cx_forget", ids=[forgotten["id"]])
    exchange = {"user": "Why a dead-letter table?", "assistant": "So that nothing is dropped."}
    deployment.call("cx_deposit", scope=CX_SCOPE, exchanges=[exchange], summary="On dead letters.")


def add_mirrored_notes(deployment):
    def section(name, category, content):
        return {
            "path": f"{category}s.md",
            "id": name,
            "category": category,
            "title": name.title(),
            "content": content,
        }

    kept = section("idempotency", "convention", "Each charge carries an idempotency key.")
    removed = section("sandbox", "pitfall", "The sandbox drops long headers.")
    for depth, sections in enumerate([[kept, removed], [kept]], start=1):
        deployment.in_repo(
            "mirror_notes",
            commit=str(depth) * 40,
            committedAt=f"2026-03-0{depth}T09:00:00Z",
            depth=depth,
            sections=sections,
        )


def add_continuity(deployment):
    in_repo = deployment.in_repo
    in_repo(
        "set_task",
        branch=BRANCH,
        objective="Retry failed webhook deliveries.",
        acceptanceCriteria=["A 503 is retried."],
        constraints=["Log no bodies."],
        keyPaths=["webhooks/deliver.py"],
        verificationCommands=["pytest tests/webhooks -q"],
        plan=["[x] Add the column", "Parse dates in Retry-After"],
        capsule="schedule",
        capsuleText="The delays are 30, 60, 120 and 240 seconds.",
    )
    in_repo("set_task", branch="spike", objective="Try a message broker.")
    in_repo("set_task", branch="spike", clear=True)
    in_repo("record_event", id="lint", kind="test", status="failure", summary="The linter fails.")
    in_repo("record_event", kind="test", status="success", summary="Mended.", resolves=[1])
    in_repo(
        "record_event",
        kind="test",
        status="failure",
        summary="test_retry_after_date fails.",
        paths=["webhooks/deliver.py"],
        commands=["pytest tests/webhooks -q"],
    )
    in_repo("take_snapshot", slug="before-dates", note="Before dates are parsed.")
    in_repo("commit_context", message="Plan the retries")
    in_repo("branch_context", name="experiment")


def add_memforge_tiers(deployment):
    def call(name, **arguments):
        return deployment.call(f"memforge_{name}", agent_id=AGENT_ID, **arguments)

    def judge(query, outcome, times):
        for _ in range(times):
            (hit,) = call("query", q=query, mode="keyword", limit=1)
            retrievals = [hit["retrieval_id"]]
            call("feedback", retrieval_ids=retrievals, outcome=outcome, metadata={"ticket": 7})
        return hit["id"]

    call("add", content="The fax line takes complaints.")
    call("consolidate")
    call("clear")
    hints = {"importance": 0.9, "retention": "permanent", "entities": ["billing-api"]}
    call(
        "add",
        content="The billing-api depends on PostgreSQL. We prefer short replies.",
        outcome_type="decision",
        metadata={"channel": "chat"},
        hints=hints,
    )
    call("add", content="When a card is declined, offer another way to pay.", outcome_type="error")
    call("consolidate", mode="summarize")
    for content in ("Vouchers probably never lapse.", "The hotline opens at nine."):
        call("add", content=content)
        call("consolidate", mode="concat")
    judge("declined", "positive", times=4)
    judge("vouchers", "negative", times=6)
    hotline = judge("hotline", "neutral", times=1)
    call("add", content="The hotline opens at eight.", hints={"supersedes": hotline})
    call("sleep")
    for _ in range(3):
        call("reflect")
    call("meta_reflect")
    call("add", content="Chargebacks arrive as a nightly file.")


def add_sleep_cycles(deployment):
    def sleep_on(contents):
        for key, content in contents.items():
            deployment.in_repo("remember", key=key, content=content)
        return deployment.in_repo("sleep")

    undone = sleep_on({"uv": "Use uv for installs.", "uv-again": "Always use uv for installs."})
    deployment.in_repo("undo_sleep", cycleId=undone["id"])
    sleep_on(
        {"timeout": "The API timeout is 30 seconds.", "timeout-2": "The API timeout is 60 seconds."}
    )


def add_workspace(deployment):
    call = deployment.call
    workspace = {"workspaceKey": "finance"}
    call("upsert_workspace_profile", workspace, displayName="Finance", metadata={"floor": 2})
    call("upsert_workspace_member", workspace, name="payments", scopeKey=REPO, role="api")
    call("upsert_workspace_member", workspace, name="ledger", scopeKey=CAPPED_REPO, priority=5)
    call(
        "upsert_workspace_routing_rule",
        workspace,
        ruleKey="books",
        match={"termsAny": ["journal"]},
        include={"members": ["ledger"]},
    )


def damage_and_repair_a_chain(deployment):
    repo = "github.com/acme/damaged"
    deployment.say("damaged", "Edited by hand.", "The turn after it.", repo=repo)
    with stores.transaction(deployment.database_url) as connection:
        connection.exec_driver_sql(
            "UPDATE events SET content = 'Edited.' WHERE content = 'Edited by hand.'"
        )
    assert deployment.call("repair_chains", scopeKey=repo)


def erase_some(deployment):
    in_repo = deployment.in_repo
    in_repo("remember", key="mistake", content="This was never meant to be kept.")
    in_repo("purge_memory", key="mistake", dryRun=False)
    deployment.say("purged", "This was pasted by mistake.")
    in_repo("purge_session", sessionId="purged", dryRun=False)

    expiring = {"scopeKey": "github.com/acme/archive"}
    old_turn = {"role": "user", "content": "Rotate the logs.", "createdAt": "2000-01-01T00:00:00Z"}
    deployment.call("append_events", expiring, sessionId="expired", events=[old_turn])
    deployment.call("distill_checkpoint", expiring, sessionId="expired")
    deployment.call("prune_raw_events", ttlDays=20 * 365, dryRun=False)
