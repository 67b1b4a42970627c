"""`/v0`, with the requests that ContextForge's command line makes in remote mode."""

import json

import pytest
from starlette.testclient import TestClient

from teamlore.access.keyring import Keyring
from teamlore_gateway.app import create_app
from teamlore_gateway.origins import OriginCheck
from tests.support.harness import REPO, REVIEWER
from tests.support.stand_in import StandIn

# What it sends with every command, as of its commit 2491b7c.
FLAGS = """
    allowLocal allowStatusOverride allowWarnings clearOpenAiCompatibleApiKey confirmMassRetired
    createUpdateCandidates force includeByDefault includeEvents includeInventory
    includePrimaryInWorkspaceResults includeProvenance includeRetired includeShared
    includeWorkspaceHandoffs live retryFailed watch watchFullScan watchVerbose
""".split()
DEFAULTS = dict.fromkeys(FLAGS, False)
DEFAULTS |= {"tags": [], "importance": 0, "limit": 10, "metadata": {}, "sourceRawEventIds": []}
# Its client adds this to each call that has a scope, and a timeout to the slow ones.
IN_REPO = {"scope": "repo", "scopeType": "repo", "scopeKey": REPO}
SLOW = {"_clientTimeoutMs": 30_000}
SESSION = {"sessionId": "codex:1"}
SHOP = {"workspaceKey": "shop"}


class CommandLine:
    def __init__(self, lore):
        keyring = Keyring(lore.database, {"t": REVIEWER})
        app = create_app(lore.backend, keyring, OriginCheck(None, "127.0.0.1"))
        self.http = TestClient(app, "http://127.0.0.1", headers={"Authorization": "Bearer t"})

    def send(self, method, arguments):
        reply = self.http.post(f"/v0/{method}", json=arguments).json()
        assert "error" not in reply, (method, reply)
        return reply["result"]

    def unscoped(self, method, **options):
        return self.send(method, DEFAULTS | options)

    def scoped(self, method, **options):
        return self.unscoped(method, **IN_REPO | options)

    def refusal(self, path, **options):
        return self.http.post(path, json=DEFAULTS | options).json()["error"]["message"]


@pytest.fixture
def cli(lore):
    return CommandLine(lore)


def test_memory_commands(cli):
    cli.scoped("remember", key="money", content="Amounts are in cents.", tags=["billing"])
    shared = {"scope": "shared", "scopeType": "shared", "scopeKey": "global"}
    cli.scoped("promoteMemory", **shared, key="time", content="Times are in UTC.")
    local = {"scope": "local", "scopeType": "local", "scopeKey": "path:0123456789abcdef:api"}
    assert cli.scoped("remember", **local, key="mine", content="I use vim.")["scopeType"] == "local"

    corrected = cli.scoped("correctMemory", key="money", content="Amounts are whole cents.")

    assert corrected.pop("proposal") is None
    assert corrected["tags"] == ["billing"]
    assert cli.scoped("getMemory", key="money") == corrected
    assert cli.scoped("listMemories") == [corrected]
    assert [hit["memory"] for hit in cli.scoped("search", query="cents")] == [corrected]
    assert cli.scoped("expandMemoryCluster", clusterId="note")["memories"] == [corrected]
    assert len(cli.scoped("listMemoryEvents", key="money")) == 2
    assert cli.scoped("auditMemoryDuplicates")["duplicatePairs"] == []
    assert cli.scoped("reconcileMemory", correction="Amounts are whole cents.")["basis"]
    started = cli.scoped("agentStart", agent="codex", query="cents UTC", includeShared=True)
    assert [hit["key"] for hit in started["context"]["results"]] == ["money", "time"]
    assert cli.scoped("deactivateMemory", key="money", reason="Old.")["status"] == "inactive"
    assert cli.send("getMemory", {"scopeType": "shared", "key": "time"})["trust"] == "reviewed"


def test_session_and_review_commands(lore, cli):
    assert cli.scoped("beginSession", **SESSION)["sessionId"] == "codex:1"
    said = "We chose UUIDv7 for order ids. Never deploy on a Friday."
    cli.scoped("appendRaw", **SESSION, role="user", content=said)
    cli.scoped("upsertSessionWorkingContext", **SESSION, currentTask="Ids")
    assert cli.scoped("getSessionWorkingContext", **SESSION)["currentTask"] == "Ids"
    assert cli.scoped("sessionStatus", **SESSION)["rawEventCount"] == 1
    closeout = SESSION | SLOW | {"trigger": "manual_closeout"}
    with lore.working():
        checkpoint = cli.scoped("distillCheckpoint", **closeout, provider="mock")
        assert checkpoint["candidateAudit"]["reason"] == "manual_closeout"
        assert cli.scoped("auditMemoryCandidates", **closeout)["source"] == {"mode": "session"}
        assert cli.scoped("autoPromoteMemoryCandidates", **closeout)["dryRun"]
        assert cli.scoped("agentCloseout", **closeout, agent="codex")["suggestions"]

    assert [row["id"] for row in cli.scoped("listCheckpoints")] == [checkpoint["id"]]
    assert cli.scoped("getWorkingSummary", **SESSION)["id"] == checkpoint["id"]
    context = cli.scoped("bootstrapContext", query="ids")
    assert context["handoff"]["latestHandoff"]["id"] == checkpoint["id"]
    resumed = cli.scoped("syncResumeContext", **SESSION, query="ids")
    assert resumed["handoff"]["latestHandoff"]["id"] == checkpoint["id"]
    assert cli.scoped("distillUsage", **SESSION)["totals"]["succeeded"] == 1
    first, second = cli.scoped("listMemoryCandidates", **SESSION)
    promoted = cli.scoped("promoteMemoryCandidate", candidateId=first["id"], allowWarnings=True)
    assert promoted["content"] == first["candidate"]["content"]
    rejected = cli.scoped("rejectMemoryCandidate", candidateId=second["id"], reason="No.")
    assert rejected["status"] == "rejected"


def test_operator_commands_answer_as_without_the_defaults(lore, cli):
    job_id = lore.submit_distill("Add retries.")
    lore.drain()
    unscoped = {
        "dbInfo": {},
        "getRuntimeSettings": {},
        "getJob": {"jobId": job_id},
        "cancelJob": {"jobId": job_id},
        "listJobs": {},
        "processJobs": {},
        "listDueDistillSessions": {},
        "processDueDistills": {},
        "embeddingInventory": {},
        "pruneEmbeddingArtifacts": {},
        "pruneRawEvents": {},
        "migrateScope": {"fromScopeKey": REPO, "toScopeKey": "new"},
    }
    scoped = """
        listDueConsolidations processConsolidations listEmbeddingJobs processEmbeddingJobs
        rebuildEmbeddings listLlmUsageEvents llmUsageRollup listPreferenceOccurrences
        listMemoryUpdateCandidates
    """.split()
    for method, options in unscoped.items():
        assert cli.unscoped(method, **options) == cli.send(method, options), method
    for method in scoped:
        assert cli.scoped(method) == cli.send(method, {"scopeKey": REPO}), method


def test_workspace_commands(cli):
    cli.unscoped(
        "upsertWorkspaceProfile", **SHOP, canonicalScopeType="repo", canonicalScopeKey=REPO
    )
    cli.unscoped("upsertWorkspaceMember", **SHOP, memberName="api", scopeKey=REPO)
    cli.unscoped("upsertWorkspaceMember", **SHOP, name="web", scopeKey="web", role="ui")
    rule = {"matchJson": '{"termsAny": ["cart"]}', "includeJson": '{"roles": ["ui"]}'}
    cli.unscoped("upsertWorkspaceRoutingRule", **SHOP, ruleKey="cart", **rule)

    def consulted(query):
        plan = cli.unscoped("resolveWorkspace", **SHOP, primaryScopeKey=REPO, query=query)
        return [scope["scopeKey"] for scope in plan["includedScopes"]]

    assert (consulted("the cart"), consulted("a refund")) == ([REPO, "web"], [REPO])
    assert cli.unscoped("listWorkspaceProfiles") == [cli.unscoped("getWorkspaceProfile", **SHOP)]
    broken = SHOP | {"ruleKey": "cart", "matchJson": "{"}
    assert "matchJson: It is not JSON" in cli.refusal("/v0/upsertWorkspaceRoutingRule", **broken)
    assert cli.unscoped("removeWorkspaceRoutingRule", **SHOP, ruleKey="cart") == {"removed": 1}
    assert cli.unscoped("removeWorkspaceMember", **SHOP, memberName="web") == {"removed": 1}
    assert cli.unscoped("deleteWorkspaceProfile", **SHOP)["status"] == "inactive"


def test_its_ingest_finds_every_turn_that_it_sent(lore, cli):
    lore.say(*[f"Turn {number}." for number in range(120)], session="codex:1")
    turns = {
        "user": "Add retries.",
        "tool_call": json.dumps({"name": "shell", "arguments": "ls"}),
        "tool_result": "a.py",
    }
    ingest_ids = [f"codex-rollout:019da3f1-7c2e-7b10-9c55-3e1f0a6b8d42:{n}" for n in range(3)]
    for (role, content), ingest_id in zip(turns.items(), ingest_ids, strict=True):
        metadata = {"source": "codex_rollout_jsonl", "ingestId": ingest_id, "truncated": False}
        turn = {"role": role, "content": content, "metadata": metadata, "conversationId": "c"}
        cli.send("appendRaw", IN_REPO | SESSION | turn)

    events = cli.send("listRawEvents", IN_REPO | SESSION)

    assert len(events) == 123
    assert [event["metadata"]["ingestId"] for event in events[-3:]] == ingest_ids
    assert [event["role"] for event in events[-3:]] == ["user", "tool", "tool"]
    assert events[-1]["conversationId"] == "c"
    assert cli.scoped("listRawEvents", **SESSION) == events[:10]
    assert cli.send("listRawEvents", IN_REPO | {"sessionId": "new"}) == []
    lore.call("submit_distill_job", **SESSION)
    lore.drain()
    assert lore.checkpoints()[-1]["throughSeq"] == 123


def test_distill_runs_are_the_sessions_jobs(lore, cli):
    lore.distill("Add retries.", "Done.", session="codex:1")
    lore.distill("Another session.")
    job_id = lore.submit_distill("Add a test.", session="codex:1")

    done, waiting = cli.scoped("listDistillRuns", **SESSION)

    assert (done["status"], done["sourceEventCount"]) == ("succeeded", 2)
    assert done["checkpointId"] == lore.call("list_checkpoints", **SESSION)[0]["id"]
    assert (waiting["id"], waiting["status"], waiting["completedAt"]) == (job_id, "started", None)
    lore.call("cancel_job", jobId=job_id)
    assert cli.scoped("listDistillRuns", **SESSION, order="desc")[0]["status"] == "failed"


def test_doctor_says_what_codex_exec_lacks(open_lore, tmp_path, monkeypatch):
    # No agent that is really installed can be found.
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    programs = StandIn(tmp_path / "programs").folder
    forbidding = CommandLine(open_lore(agent_path=str(programs)))
    allowing = CommandLine(open_lore(agent_path=str(programs), allow_codex_exec=True))

    assert "TEAMLORE_ALLOW_CODEX_EXEC" in forbidding.unscoped("checkCodexExec")["error"]["message"]
    assert allowing.unscoped("checkCodexExec") == {"ok": True, "error": None}
    (programs / "codex").unlink()
    checked = allowing.unscoped("checkCodexExec")
    assert not checked["ok"]
    assert "Codex" in checked["error"]["message"]


def test_what_is_still_refused(lore, cli):
    memory = IN_REPO | {"key": "k", "content": "Text."}
    assert "has no such argument" in cli.refusal("/v1/remember", **memory)
    assert "has no such argument" in cli.refusal("/v0/purgeScope", **IN_REPO)
    assert "dryRun: remember has no" in cli.refusal("/v0/remember", **memory, dryRun=True)
    assert "scopeKey: prune_raw_events has no" in cli.refusal("/v0/pruneRawEvents", scopeKey=REPO)
    assert "Did you mean dryRun?" in cli.refusal("/v0/pruneRawEvents", dryrun=True)
    # The gateway reads no path. ContextForge's client turns one into a key before it calls.
    assert "scopeKey" in cli.refusal("/v0/getMemory", key="k", repoPath="/src/api")
    assert lore.call("list_memories") == []


def test_argument_that_narrows_a_change_is_not_dropped_for_its_spelling(lore, cli):
    for name in ("scope_key", "session_id", "repoPath", "scope", "ttl_days", "dry-run"):
        assert f"{name}: prune_raw_events has no" in cli.refusal("/v0/pruneRawEvents", **{name: 1})
    private = {"scope_type": "private", "scopeKey": REPO, "content": "Text."}
    assert "scope_type: remember has no" in cli.refusal("/v0/remember", **private)
    assert lore.call("list_memories") == []
