"""ContextForge's workflows, step by step, through the official MCP client."""

import contextlib
import json
import re
import subprocess
from datetime import timedelta

import pytest

from teamlore.common.profiles import Profile
from teamlore.db.base import utc_now
from teamlore.errors import Unauthorized
from teamlore.local.connection import Connection
from teamlore_gateway.tools import ToolSet
from tests.support.machine import Machine
from tests.support.mcp_client import over_http, over_stdio, result_of
from tests.support.transcripts import ROOT, SAMPLES

pytestmark = pytest.mark.anyio
DECISION = "We chose UUIDv7 for order ids."
CLOSEOUT = {"sessionId": "s", "trigger": "manual_closeout"}


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("laptop"), forks=True, embedding_model=None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONTEXTFORGE_AUTO_PROMOTE_ENABLED", "true")
        patch.setenv("CONTEXTFORGE_SCOPE_ALIASES", "was->is")
        machine.start_embedded_gateway()
    yield machine
    machine.close()


class Tools:
    """Each tool as a method. One that takes a scope gets the test's own."""

    def __init__(self, client, schemas, repo):
        self._client = client
        self._schemas = schemas
        self.repo = repo

    def __getattr__(self, name):
        scope = {"scopeKey": self.repo} if "scopeKey" in self._schemas[name]["properties"] else {}
        return lambda **arguments: result_of(self._client, name, **scope | arguments)

    async def distilled(self, text, session="s", **more):
        await self.append_raw(sessionId=session, role="user", content=text, **more)
        return await self.distill_checkpoint(sessionId=session, **more)


@pytest.fixture
def connect(machine, request):
    @contextlib.asynccontextmanager
    async def connected(profile):
        address = machine.address()
        async with over_http(f"{address['url']}/mcp?profile={profile}", address["token"]) as client:
            schemas = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
            yield Tools(client, schemas, request.node.name)

    return connected


def names(profile):
    return {tool["name"] for tool in ToolSet(Profile(profile)).tools()}


def test_every_tool_is_in_its_profiles():
    core = set(
        "db_info bootstrap_context expand_memory_cluster resolve_workspace sync_resume_context "
        "begin_session session_status search get_memory remember append_raw get_working_summary "
        "list_checkpoints get_session_working_context upsert_session_working_context "
        "distill_checkpoint submit_distill_job get_job distill_usage list_memory_candidates "
        "suggest_memory_promotions promote_memory_candidate reject_memory_candidate "
        "reconcile_memory".split()
    )
    review = set(
        "submit_audit_job list_memory_events list_preference_occurrences audit_memory_duplicates "
        "list_memory_update_candidates audit_memory_candidates apply_memory_update_candidate "
        "reject_memory_update_candidate skip_memory_update_candidate promote_memory correct_memory "
        "auto_promote_memory_candidates deactivate_memory".split()
    )
    operator = set(
        "get_runtime_settings list_due_distill_sessions process_due_distills list_llm_usage_events "
        "llm_usage_rollup list_jobs process_jobs cancel_job list_due_consolidations migrate_scope "
        "process_consolidations prune_raw_events list_embedding_jobs process_embedding_jobs "
        "rebuild_embeddings embedding_inventory prune_embedding_artifacts list_workspaces "
        "get_workspace".split()
    )
    mutations = {
        "upsert_workspace_profile",
        "deactivate_workspace_profile",
        "upsert_workspace_member",
        "remove_workspace_member",
        "upsert_workspace_routing_rule",
        "remove_workspace_routing_rule",
    }
    reads = {"db_info", "migrate_scope", "list_workspaces", "get_workspace", "resolve_workspace"}
    every = core | review | operator | mutations
    assert len(every) == 62
    assert names("agent-core") == core | {"get_briefing", "list_events", "set_task", "record_event"}
    assert names("review") & every == core | review
    assert names("operator") & every == every - mutations
    assert names("workspace-admin") == mutations | reads
    assert names("all") >= every


def test_every_tool_that_the_seed_names_exists():
    seed = ROOT.parent / "shared/spec/contextforge.txt"
    if not seed.exists():
        pytest.skip("ContextForge's own text is absent")
    others = {"memory_candidate", "memory_fts", "missing_closeout_source", "compaction_recovery"}
    others |= {"agent_switch", "claude_code", "running_not_interruptible", "mass_retired"}
    others |= {"memory_update_candidates", "merge_duplicate_memories"}
    assert set(re.findall(r"\b[a-z]+(?:_[a-z]+)+\b", seed.read_text())) - others <= names("all")


async def test_default_list_is_small_and_an_allowlist_is_exact(machine, monkeypatch):
    async with over_stdio(machine) as client:
        listed = (await client.list_tools()).model_dump(by_alias=True, exclude_none=True)
    assert len(json.dumps(listed, separators=(",", ":"))) <= 15_000
    assert all(len(tool["description"]) > 40 for tool in listed["tools"])

    monkeypatch.setenv("CONTEXTFORGE_MCP_TOOLS", "search,list_jobs")
    assert json.loads(machine.run("mcp", "--describe-surface").stdout)["tools"] == [
        "search",
        "list_jobs",
    ]
    assert "'serch'" in machine.run("mcp", "--tools", "serch", exit_code=1).stderr
    address = machine.address()
    async with over_http(address["url"] + "/mcp?tools=search", address["token"]) as client:
        assert (await client.call_tool("db_info", {})).is_error


def test_v0_routes(machine):
    url = machine.address()["url"]
    token = machine.address()["token"]
    begun = Connection(url, token).post("/v0/beginSession", {"scopeKey": "was"})["result"]
    assert (begun["scopeKey"], begun["sessionId"][:3]) == ("is", "cf_")
    with pytest.raises(Unauthorized) as refusal:
        Connection(url, "wrong").post("/v0/dbInfo", {})
    assert refusal.value.code == "CONTEXTFORGE_UNAUTHORIZED"


async def test_laptops_own_gateway_is_local(machine):
    async with over_stdio(machine) as client:
        info = await result_of(client, "db_info")
        context = await result_of(client, "bootstrap_context", scopeKey="r", query="ids")
    assert (info["storageMode"], info["connection"]["mode"]) == ("local", "direct-local")
    assert info["connection"]["server"] is None
    assert (context["storage"]["mode"], context["storage"]["authority"]) == ("local", "local")


async def test_startup_bootstrap(connect):
    async with connect("all") as admin:
        await admin.upsert_workspace_profile(workspaceKey="shop")
        await admin.upsert_workspace_member(workspaceKey="shop", name="api")
        await admin.upsert_workspace_member(
            workspaceKey="shop", name="web", scopeKey="web", role="ui"
        )
        await admin.upsert_workspace_member(workspaceKey="shop", name="ops", scopeKey="ops")
        rule = {"match": {"termsAny": ["ORDER"]}, "include": {"roles": ["ui"]}}
        await admin.upsert_workspace_routing_rule(workspaceKey="shop", ruleKey="orders", **rule)
        for text in (DECISION, "Add the index."):
            newest = await admin.distilled(text)
        await admin.distilled("Restyle the cart.", scopeKey="web")
        await admin.process_consolidations(target="thread", sessionId="s")
        await admin.process_consolidations(target="repo")
        for scope in (
            {},
            {"scopeKey": "web"},
            {"scopeKey": "ops"},
            {"scope": "shared", "scopeKey": None},
        ):
            await admin.remember(key="ids", content="Order ids are opaque.", **scope)
    async with connect("agent-core") as agent:
        asked = {"query": "order ids", "workspaceKey": "shop"}
        context = await agent.bootstrap_context(
            **asked, consultReason="startup", relatedScopeKeys=["web"], includeShared=True
        )
        plan = await agent.resolve_workspace(**asked)
        searched = await agent.search(**asked)
        cluster = await agent.expand_memory_cluster(
            clusterId=context["memoryMap"]["clusters"][0]["clusterId"]
        )
        assert isinstance(await agent.search(query="order ids"), list)
        assert cluster["memories"] == [await agent.get_memory(key="ids")]

    handoff = context["handoff"]
    assert handoff["latestHandoff"]["id"] == newest["checkpointId"]
    assert handoff["latestHandoff"]["structured"]["liveState"]["verifyHints"]
    assert [checkpoint["scopeKey"] for checkpoint in handoff["latestCheckpoints"]] == [
        agent.repo,
        "web",
    ]
    consolidations = handoff["latestConsolidation"].values()
    assert [checkpoint["sessionId"] for checkpoint in consolidations] == ["s", None]
    assert context["memoryLifecycle"]["pendingReviewCount"] == 1
    assert context["storage"]["connection"]["accessPath"] == "http-mcp"
    assert {hit["group"] for hit in context["results"]} == {"primary", "shared"}
    assert [scope["includedBecause"] for scope in plan["includedScopes"]] == [
        ["primary_scope"],
        ["routing_rule:orders"],
    ]
    assert plan["excludedScopes"][0]["excludedBecause"] == ["no_query_signal"]
    for workspace in (context["workspace"], searched["workspace"]):
        assert [hit["source"]["scopeKey"] for hit in workspace["results"]] == ["web"]


async def test_resume_and_handoff(connect):
    async with connect("agent-core") as agent:
        await agent.distilled(DECISION, "codex:1")
        await agent.append_raw(sessionId="codex:1", role="assistant", content="Migration written.")
        await agent.upsert_session_working_context(sessionId="codex:1", currentTask="Ids")
        await agent.upsert_session_working_context(sessionId="codex:1", nonGoals=["Old rows"])
        context = await agent.bootstrap_context(query="unrelated", consultReason="resume")
        resumed = (
            await agent.sync_resume_context(query="order ids", sessionId="codex:1", rawTailLimit=1)
        )["handoff"]
        assert resumed["workingSummary"] == await agent.get_working_summary(sessionId="codex:1")
        notes = await agent.get_session_working_context(sessionId="codex:1")
    assert context["handoff"]["latestByAgent"]["codex"]["summaryText"] == "Migration written."
    assert [turn["content"] for turn in resumed["rawTail"]] == ["Migration written."]
    assert resumed["structuredWorkingContext"] == notes
    assert (notes["currentTask"], notes["nonGoals"]) == ("Ids", ["Old rows"])
    assert resumed["memoryCandidates"]["count"] == 1


async def test_manual_evidence_stream(connect):
    async with connect("agent-core") as agent:
        session = {"sessionId": (await agent.begin_session())["sessionId"]}
        await agent.append_raw(**session, role="user", content=DECISION)
        assert (await agent.session_status(**session, charThreshold=10))["shouldDistill"]
        assert (await agent.distill_checkpoint(**session))["memoryCandidateCount"] == 1
        assert (await agent.distill_usage(**session))["totals"]["succeeded"] == 1
        suggested = await agent.suggest_memory_promotions(**session, trigger="manual_closeout")
        (proposal,) = suggested["proposals"]
        memory = await agent.promote_memory_candidate(candidateId=proposal["candidateId"])
        assert memory["content"] == DECISION


async def test_adapter_ingested_stream(machine, connect):
    async with connect("agent-core") as agent:
        machine.run("ingest", SAMPLES, "--repo", agent.repo)
        repo = ("--scopeKey", agent.repo, "--agent", "codex")
        started = machine.json("agentStart", *repo, "--query=webhooks", "--limit", "2")
        session = started["context"]["handoff"]["latestByAgent"]["codex"]["sessionId"]
        assert (await agent.session_status(sessionId=session))["rawEventCount"] > 0
        assert (await agent.distill_checkpoint(sessionId=session))["sessionId"] == session
        await agent.append_raw(sessionId=session, role="user", content=DECISION)
        closed = machine.json("agentCloseout", *repo, "--sessionId", session, "--autoPromote")
        assert await agent.search(query=DECISION, types=["memory"]) == []
    assert closed["distill"] == {"executed": True, "skippedReason": None}
    for listed in (
        closed["audit"]["proposals"],
        closed["suggestions"]["proposals"],
        closed["autoPromote"]["wouldPromote"],
    ):
        assert DECISION in [proposal["content"] for proposal in listed]


async def test_durable_jobs(connect):
    async with connect("operator") as operator:
        await operator.append_raw(sessionId="s", role="user", content=DECISION)
        job = {"jobId": (await operator.submit_distill_job(sessionId="s"))["jobId"]}
        again = await operator.submit_distill_job(sessionId="s")
        assert (await operator.process_jobs(limit=25))["failed"] == 0
        assert (await operator.get_job(**job))["status"] == "succeeded"
        assert (again["deduplicated"], again["jobId"]) == (True, job["jobId"])
        distinct = await operator.submit_audit_job(**CLOSEOUT, idempotencyKey="twice")
        await operator.process_jobs(operation="audit_memory_candidates", limit=25)
        assert (await operator.get_job(jobId=distinct["jobId"]))["result"] == {"audited": 1}
        assert len(await operator.list_jobs(operation="audit_memory_candidates")) == 2
        assert (await operator.cancel_job(**job))["reason"] == "already_succeeded"
        assert (await operator.list_due_distill_sessions())["count"] == 0


async def test_consolidation(connect):
    async with connect("operator") as operator:
        hour = timedelta(hours=1)
        window = {
            "windowKind": "custom",
            "coversFrom": str(utc_now() - hour),
            "coversTo": str(utc_now() + hour),
        }
        reasons = []

        async def note_reason():
            due = await operator.list_due_consolidations(**window)
            reasons.append(due["items"][0]["reason"])

        for session, text in (("a", DECISION), ("b", "Add the index.")):
            await operator.distilled(text, session)
            preview = await operator.process_consolidations(**window, dryRun=True)
            assert preview["created"] == 0
            await note_reason()
        made = (await operator.process_consolidations(**window))["checkpoint"]
        await note_reason()
    assert reasons == ["below_min_checkpoints", "ready", "already_exists"]
    assert (made["level"], made["decisions"]) == (1, [f"The user said: {DECISION}"])
    assert "Add the index." in made["summaryText"]


async def test_closeout_promotion(connect):
    async with connect("review") as reviewer:
        await reviewer.remember(key="timeout", content="Always set the API timeout to 30 seconds.")
        turn = f"{DECISION} Always set the API timeout to 60 seconds. Never skip the linter."
        await reviewer.append_raw(sessionId="s", role="user", content=turn)
        checkpoint = await reviewer.distill_checkpoint(
            sessionId="s", auditTrigger="agent_merged_pr"
        )
        assert [checkpoint["candidateAudit"][name] for name in ("audited", "promoted")] == [3, 1]
        assert (await reviewer.search(query="UUIDv7"))[0]["memory"]["trust"] == "asserted"

        sourceless = await reviewer.audit_memory_candidates(trigger="manual_closeout", limit=11)
        assert [warning["code"] for warning in sourceless["requestWarnings"]] == [
            "missing_closeout_source",
            "limit_capped",
        ]
        audited = await reviewer.audit_memory_candidates(**CLOSEOUT)
        assert [proposal["audit"]["decision"] for proposal in audited["proposals"]] == [
            "needs_review",
            "approve",
        ]
        automatic = await reviewer.auto_promote_memory_candidates(**CLOSEOUT, dryRun=False)
        assert (automatic["promoted"], len(automatic["skipped"])) == ([], 2)

        suggested = await reviewer.suggest_memory_promotions(**CLOSEOUT)
        (update,) = suggested["updateCandidates"]
        (proposal,) = suggested["proposals"]
        applied = await reviewer.apply_memory_update_candidate(candidateId=update["id"])
        assert (applied["candidate"]["status"], applied["memory"]["key"]) == ("applied", "timeout")
        await reviewer.reject_memory_candidate(candidateId=proposal["candidateId"], reason="Vague.")
        reworded = {
            "key": "lint",
            "content": "Run `make lint` before every push to the main branch.",
        }
        await reviewer.promote_memory(**reworded, sourceCheckpointId=checkpoint["id"])
        provenance = await reviewer.get_provenance(key="lint")
        assert provenance["versions"][0]["checkpoint"]["id"] == checkpoint["id"]

        await reviewer.remember(key="copy", content=reworded["content"] + " Always.", importance=5)
        duplicates = await reviewer.audit_memory_duplicates(createUpdateCandidates=True)
        (pair,) = duplicates["duplicatePairs"]
        assert (pair["survivor"]["key"], pair["differingWords"]) == ("lint", ["always"])
        merged = await reviewer.apply_memory_update_candidate(
            candidateId=pair["updateCandidate"]["id"]
        )
        assert (merged["memory"]["status"], merged["memory"]["supersededBy"]) == (
            "inactive",
            pair["survivor"]["id"],
        )


async def test_corrections(connect):
    async with connect("review") as reviewer:
        await reviewer.remember(key="timeout", content="The API timeout is 30 seconds.")
        await reviewer.remember(key="money", content="Amounts in the API are integer cents.")
        safely = {"mode": "apply_safe", "query": "API timeout"}
        proposed = await reviewer.reconcile_memory(correction="The API timeout is 45 seconds.")
        assert [clash["key"] for clash in proposed["conflicts"]] == ["timeout"]
        assert (proposed["updateCandidates"][0]["status"], proposed["appliedActions"]) == (
            "proposed",
            [],
        )
        for correction, query, warning in (
            ("That's wrong!", "API timeout", "apply_safe_needs_replacement_text"),
            ("PR #12 is merged.", "API timeout", "apply_safe_skipped_live_state"),
            ("The API is gone.", "API", "ambiguous_durable_memory"),
        ):
            refused = await reviewer.reconcile_memory(
                **safely | {"query": query}, correction=correction
            )
            assert [notice["code"] for notice in refused["warnings"]] == [warning]
            assert refused["appliedActions"] == []
        await reviewer.reconcile_memory(
            **safely, correction="No, wrong. The API timeout is 60 seconds."
        )
        await reviewer.correct_memory(key="timeout", content="It is 90 seconds.", reason="Again.")
        assert (await reviewer.deactivate_memory(key="timeout"))["deactivatedAt"]
        events = await reviewer.list_memory_events(key="timeout")
    assert [event["eventType"] for event in events] == [
        "remember",
        "correct",
        "correct",
        "deactivate",
    ]
    assert events[2]["previousContent"] == "The API timeout is 60 seconds."


async def test_embedding_maintenance_and_clean_up(connect):
    async with connect("operator") as operator:
        for key, content in (("a", "First words."), ("a", "Second words."), ("b", "Soon over.")):
            await operator.remember(key=key, content=content)
            assert (await operator.process_embedding_jobs(retryFailed=True))["failed"] == 0
        await operator.deactivate_memory(key="b")
        assert {job["status"] for job in await operator.list_embedding_jobs()} == {"completed"}
        assert (await operator.embedding_inventory())["byReason"] == {
            "content_hash_mismatch": 1,
            "inactive_memory": 1,
        }
        assert (await operator.prune_embedding_artifacts())["deleted"]["vectors"] == 0

        cursor = None
        deleted = 0
        batch = {"dryRun": False, "batchSize": 1, "scanLimit": 20}
        while True:
            page = await operator.prune_embedding_artifacts(**batch, cursor=cursor)
            deleted += page["deleted"]["vectors"]
            cursor = page["nextCursor"]
            if not cursor:
                break
        assert (deleted, (await operator.embedding_inventory())["byReason"]) == (2, {})

        assert (await operator.rebuild_embeddings(force=True))["embedded"] > 0
        hits = await operator.search(query="other phrase", mode="semantic")
        assert hits[0]["memory"]["key"] == "a"


def test_review_why_and_purge_commands(machine):
    client = machine.client()
    repo = ("--repo", "reviewed")
    client.call(
        "remember", scopeKey="reviewed", key="ids", content="We chose serials for order ids."
    )
    turn = f"Never skip the linter. Always sign tags. Never push on Fridays. {DECISION} \x1b[31m"
    client.call("append_raw", scopeKey="reviewed", sessionId="s", role="user", content=turn)
    client.call("distill_checkpoint", scopeKey="reviewed", sessionId="s")

    process = machine.start("review", *repo, stdin=subprocess.PIPE)
    shown, _ = process.communicate("e\nLint first.\nr\nNo.\ns\na\n")
    assert "  - We chose serials for order ids.\n  + We chose UUIDv7" in shown
    assert "s #1:\n  > Never skip the linter." in shown
    assert shown.endswith("2 approved, 1 rejected, 1 skipped.\n")
    assert "\x1b" not in shown

    story = machine.run("why", "ids", *repo).stdout
    assert re.search("Version 2: reviewed.*Checkpoint.*> Never.*Version 1.*held until", story, re.S)

    assert "Nothing was erased" in machine.run("purge", "--session", "s", *repo).stdout
    assert "flagged for review: " in machine.run("purge", "--session", "s", *repo, "--yes").stdout
    assert client.call("list_events", scopeKey="reviewed", sessionId="s") == []
