"""MemForge's examples, over HTTP and MCP."""

import json
from datetime import UTC, datetime

import httpx2
import pytest
from pydantic import BaseModel
from sqlalchemy import update

from teamlore.memories.models import Memory
from teamlore_gateway.registry import OPERATIONS
from tests.support.harness import REPO
from tests.support.machine import ADMIN_TOKEN, Machine
from tests.support.mcp_client import over_stdio

ROW = "id content metadata time_start time_end consolidated_at"
ENTITY = "id name entity_type mention_count first_seen last_seen"
REFLECTED = "id agent_id insights_count contradictions_count reflection_level"
KEYS = {
    "add": "id agent_id created_at",
    "query": f"{ROW} rank",
    "timeline": f"{ROW} access_count",
    "consolidate": "run_id agent_id hot_rows_processed warm_rows_created consolidation_mode status",
    "clear": "agent_id hot_archived warm_archived",
    "stats": "agent_id hot_count warm_count cold_count entity_count relationship_count "
    "reflection_count last_consolidation last_seen",
    "resume": "agent_id time_since_last_activity_ms top_memories active_procedures "
    "open_contradictions memory_health",
    "entities": f"{ENTITY} memory_ids",
    "dedup-entities": "agent_id entities_merged threshold",
    "reflect": f"{REFLECTED} source_memories_reviewed trigger_type",
    "meta-reflect": f"{REFLECTED} source_reflections_reviewed",
    "reflections": "id agent_id content key_insights contradictions source_warm_ids trigger_type "
    "reflection_level source_reflection_ids metadata created_at",
    "procedures": "id agent_id condition action source_reflection_id confidence access_count "
    "last_accessed active metadata created_at",
    "sleep": "agent_id phase1_scores_updated phase2_evicted phase2_flagged_for_revision "
    "phase3_revised phase3_skipped phase4_edges_invalidated phase4_entities_merged "
    "phase5_reflection tokens_used duration_ms",
    "health": "agent_id total_memories avg_importance avg_confidence memories_below_eviction "
    "memories_below_revision revision_velocity_24h knowledge_stability_pct retrieval_count_24h "
    "contradiction_rate",
    "feedback": "agent_id updated outcome",
    "active-recall": "agent_id memories procedures",
    "verify": "agent_id chains_checked chains_valid chains_broken broken_details checked_at",
}


class Agent:
    """Calls one agent's routes, and checks each reply for the keys that typed clients need."""

    def __init__(self, url, token, name):
        self.http = httpx2.Client(
            base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=60
        )
        self.path = f"/memory/{name}/"

    def get(self, route, **query):
        return self._data(route, self.http.get(self.path + route, params=query))

    def post(self, route, **body):
        return self._data(route, self.http.post(self.path + route, json=body))

    def _data(self, route, response):
        self.last_cache_header = response.headers.get("x-cache")
        reply = response.json()
        assert reply["ok"], reply
        data = reply["data"]
        required_keys = set(KEYS.get(route, "").split())
        rows = data if isinstance(data, list) else [data]
        for row in rows:
            assert row.keys() >= required_keys
        return data


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("laptop"), forks=True, embedding_model=None)
    machine.start_embedded_gateway()
    yield machine
    machine.close()


@pytest.fixture
def agent(machine, request):
    return Agent(machine.address()["url"], machine.address()["token"], request.node.name)


def test_curl_examples(agent):
    preference = "User prefers dark mode and compact layouts"
    added = agent.post("add", content=preference)
    again = agent.post("add", content=preference)
    assert again["id"] == added["id"]
    assert again["deduplicated"] is True

    (hit,) = agent.get("query", q="user preferences", mode="hybrid")
    assert hit["id"] == added["id"]
    assert hit["content"] == preference
    assert hit["metadata"]["_preferences"] == [preference]

    slept = agent.post("sleep", tokenBudget=50000)
    assert slept["phase1_scores_updated"] == 1
    assert slept["phase2_evicted"] == 0
    assert slept["tokens_used"] == 0

    recalled = agent.post("active-recall", context="About to modify the user dashboard layout")
    (memory,) = recalled["memories"]
    assert memory["content"] == preference
    assert memory["relevance"] != "low"


def test_sdk_example(machine, agent):
    agent.post("add", content="User requested dark mode", metadata={"ticket": 7})
    agent.post("add", content="Deployed v2.3.0 to production")
    agent.post("add", content="Before a deploy, run the migrations.")
    consolidated = agent.post("consolidate", mode="summarize")
    assert consolidated["hot_rows_processed"] == 3
    assert consolidated["warm_rows_created"] == 1
    assert consolidated["status"] == "complete"

    (hit,) = agent.get("query", q="deployment", mode="hybrid")
    assert "Deployed v2.3.0" in hit["content"]
    assert hit["metadata"]["ticket"] == 7
    assert len(hit["metadata"]["_sources"]) == 3

    assert agent.post("reflect")["source_memories_reviewed"] == 1
    assert agent.post("sleep", tokenBudget=50000)["phase1_scores_updated"] == 1
    recalled = agent.post("active-recall", context="About to deploy v2.4.0")
    advice = {"condition": "Before a deploy", "action": "run the migrations", "confidence": 0.5}
    assert recalled["memories"][0]["id"] == hit["id"]
    assert recalled["procedures"] == [advice]

    retrieval_id = str(hit["metadata"]["retrieval_id"])
    feedback = agent.post(
        "feedback", retrieval_ids=[retrieval_id], outcome="positive", metadata=["task_completed"]
    )
    assert feedback["updated"] == 1

    assert agent.http.post(agent.path + "meta-reflect", json={}).status_code == 400
    for _ in range(2):
        agent.post("reflect")
    assert agent.post("meta-reflect")["source_reflections_reviewed"] == 3
    meta_reflection, *_, first_reflection = agent.get("reflections")
    assert meta_reflection["reflection_level"] == 2
    assert first_reflection["source_warm_ids"] == [hit["id"]]
    (procedure,) = agent.get("procedures", q="DEPLOY")
    assert procedure["source_reflection_id"] == first_reflection["id"]

    hinted = agent.post("hints", keywords=["dark mode", "layout"], entities=["dashboard"])
    assert hinted["memories_matched"] == 1

    resumed = agent.get("resume")
    assert resumed["top_memories"][0]["id"] == hit["id"]
    assert resumed["active_procedures"] == [advice]
    assert agent.get("health")["avg_confidence"] == 0.6
    assert agent.get("timeline")[0]["access_count"] == 3
    assert "dark mode" in machine.run("resume", "--repo", "test_sdk_example").stdout


def test_tiers_and_history(agent):
    for number in range(60):
        agent.post("add", content=f"Filler {number}.")
    assert agent.post("consolidate")["warm_rows_created"] == 2
    agent.post("add", content="Standup takes place on Mondays.", hints={"importance": 0.9})
    agent.post("consolidate")
    old = agent.get("timeline", **{"from": "2020-01-01T00:00:00Z"})[-1]
    assert agent.get("timeline", to="2020-01-01T00:00:00Z") == []
    assert agent.get("query", q="standup", before="2020-01-01") == []

    secret = "ghp_" + "a1" * 18
    agent.post(
        "add", content=f"Standup happens daily, token={secret}", hints={"supersedes": old["id"]}
    )
    newer, older = agent.get("query", q="standup", mode="keyword")
    assert "ghp_" not in newer["content"]
    assert older["metadata"]["_superseded"] is True
    assert agent.post("sleep")["phase2_evicted"] == 1
    history = agent.get(f"audit/warm_tier/{old['id']}")
    assert [record["operation"] for record in history] == ["create", "revise", "evict"]
    assert agent.get(f"audit/warm_tier/{old['id']}/at", t=history[1]["created_at"]) == history[1]

    agent.post("add", content="Still hot.")
    assert agent.post("clear")["warm_archived"] == 3
    stats = agent.get("stats")
    assert stats["hot_count"] == 0
    assert stats["warm_count"] == 0
    assert stats["cold_count"] == 5
    assert agent.get("verify")["chains_valid"] == 6
    assert agent.get("query", q="standup") == []


def test_graph(lore):
    for content in (
        "Checkout calls Payment Gateway.",
        "Payment Gateways uses Vault.",
        "Vault runs on Nomad.",
        "Checkout calls Payment Gateway again.",
    ):
        lore.call("memforge_add", agent_id="a", content=content)
        lore.waited("memforge_consolidate", agent_id="a")

    def graph_around(entity, depth):
        return lore.call("memforge_graph", agent_id="a", entity=entity, depth=depth)

    def names_around(entity, depth):
        return [node["name"] for node in graph_around(entity, depth)["nodes"]]

    assert names_around("Checkout", depth=5) == ["Checkout", "Payment Gateway"]
    merged = lore.call("memforge_dedup_entities", agent_id="a")
    assert merged["entities_merged"] == 1
    edges = [
        (edge["source"], edge["relation_type"], edge["target"], edge["weight"])
        for edge in graph_around("Checkout", depth=2)["edges"]
    ]
    assert edges == [
        ("Checkout", "calls", "Payment Gateway", 2),
        ("Payment Gateway", "uses", "Vault", 1),
    ]
    assert names_around("Nomad", depth=1) == ["Nomad", "Vault"]

    most_mentioned = lore.call("memforge_entities", agent_id="a")[0]
    assert most_mentioned["name"] == "Payment Gateway"
    assert most_mentioned["mention_count"] == 3
    assert len(most_mentioned["memory_ids"]) == 3
    assert graph_around("Nobody", depth=2) == {"nodes": [], "edges": []}

    lore.call("undo_sleep", scopeKey="a", cycleId=merged["cycle_id"])
    assert names_around("Checkout", depth=5) == ["Checkout", "Payment Gateway"]


def test_no_expired_memory_or_task_is_recalled(lore):
    lore.call("remember", key="expired", content="Atlas uses Redis.")
    lore.call("set_task", objective="Move Atlas to Valkey.")
    lore.call("remember", key="current", content="Atlas runs on Nomad.")
    # The graph learns of the first memory while it is still current.
    lore.waited("sleep")
    long_ago = datetime(2020, 1, 1, tzinfo=UTC)
    lore.execute(update(Memory).filter_by(key="expired").values(expires_at=long_ago))

    hits = lore.call("memforge_query", agent_id=REPO, q="Atlas")
    timeline = lore.call("memforge_timeline", agent_id=REPO, limit=1)
    top_memories = lore.call("memforge_resume", agent_id=REPO)["top_memories"]
    for rows in (hits, timeline, top_memories):
        assert [row["content"] for row in rows] == ["Atlas runs on Nomad."]

    graph = lore.call("memforge_graph", agent_id=REPO, entity="Atlas")
    assert [node["name"] for node in graph["nodes"]] == ["Atlas", "Nomad"]
    assert lore.call("get_graph")["common"] == ["Atlas", "Nomad"]
    assert lore.call("memforge_stats", agent_id=REPO)["warm_count"] == 1


def test_errors_and_open_routes(machine, agent):
    def assert_refused(response, status):
        assert response.status_code == status
        assert response.json()["ok"] is False

    stranger = {"Authorization": "Bearer wrong"}
    assert_refused(agent.http.post(agent.path + "add", json={}), 400)
    assert_refused(agent.http.get(agent.path + "query", params={"q": "x", "limit": "many"}), 400)
    assert_refused(agent.http.get("/memory/a b/stats"), 400)
    assert_refused(agent.http.post(agent.path + "reflect", json={}), 400)
    assert_refused(agent.http.get(agent.path + "stats", headers=stranger), 401)
    assert_refused(agent.http.get(agent.path + "dreams"), 404)
    assert agent.get("stats")["warm_count"] == 0
    assert agent.get("health")["total_memories"] == 0

    url = machine.address()["url"]
    assert httpx2.get(url + "/health").json()["status"] == "ok"
    assert "/active-recall" in httpx2.get(url + "/api/docs").text
    paths = httpx2.get(url + "/api/spec.json").json()["paths"]
    parameters = paths["/memory/{agent_id}/query"]["get"]["parameters"]
    required = [parameter["name"] for parameter in parameters if parameter["required"]]
    assert required == ["agent_id", "q"]

    agent.http.post("/memory/one@host:1/add", json={"content": "Mine."})
    assert agent.http.get("/memory/other@host:1/query?q=mine").json()["data"] == []


@pytest.mark.anyio
async def test_mcp_profile_and_tool_definitions(machine):
    async with over_stdio(machine, "--profile", "memforge") as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        await client.call_tool("memforge_add", {"agent_id": "mcp", "content": "Tabs, please."})
        await client.call_tool("memforge_sleep", {"agent_id": "mcp", "token_budget": 10})
        timeline = await client.call_tool(
            "memforge_timeline", {"agent_id": "mcp", "from": "2020-01-01"}
        )
    assert len(names) == 17
    assert json.loads(timeline.content[0].text)[0]["content"] == "Tabs, please."

    gateway = machine.client()
    openai = gateway.call("get_tool_definitions", format="openai", profile="memforge")
    anthropic = gateway.call("get_tool_definitions", format="anthropic", profile="memforge")
    assert [tool["function"]["name"] for tool in openai] == names
    anthropic_schemas = [tool["input_schema"] for tool in anthropic]
    assert [tool["function"]["parameters"] for tool in openai] == anthropic_schemas


def test_cache_is_shared_outdated_by_writes_and_harmless_without_redis(team, redis):
    # The same agent, through two gateways.
    first = Agent(team.start_gateway().url, ADMIN_TOKEN, "a")
    second = Agent(team.start_gateway().url, ADMIN_TOKEN, "a")

    def hit_count_and_header(agent):
        hits = agent.get("query", q="fact")
        return len(hits), agent.last_cache_header

    first.post("add", content="A first fact.")
    assert hit_count_and_header(first) == (1, "MISS")
    assert hit_count_and_header(second) == (1, "HIT")
    assert first.get("health")["retrieval_count_24h"] == 2
    second.post("add", content="Another fact, of more words.")
    assert hit_count_and_header(first) == (2, "MISS")
    assert hit_count_and_header(first) == (2, "HIT")

    created = team.client().call("create_token", name="b", capabilities=["read"], scopes=["repo:b"])
    outsider = {"Authorization": f"Bearer {created['token']}"}
    for path in ("/memory/a/query?q=fact", "/admin/cache/stats", "/admin/cache/dashboard"):
        assert first.http.get(path, headers=outsider).status_code == 403
    assert first.http.get("/admin/cache/stats").json()["data"]["application"]["hits"] == 1
    assert "application hits<td>1" in first.http.get("/admin/cache/dashboard").text
    cleared = first.http.post("/admin/cache/clear", json={"agentId": "a"}).json()["data"]
    assert cleared["deleted"] == 2

    assert hit_count_and_header(first) == (2, "MISS")
    first.post("add", content="A kiwi fact.", namespace="kiwi")
    assert hit_count_and_header(first) == (2, "HIT")
    assert [hit["content"] for hit in first.get("query", q="fact", namespace="kiwi")] == [
        "A kiwi fact."
    ]

    redis.stop()
    assert hit_count_and_header(first) == (2, "MISS")
    assert hit_count_and_header(first) == (2, "MISS")


def test_query_prefers_the_entity_that_it_names(lore):
    others = [f"{name}-worker restarts at weekends." for name in ("mail", "image", "export")]
    noise = [f"Read the log of audit-worker, page {n}." for n in range(2)]
    wanted = "audit-worker restarts on Mondays."
    for content in (*others, *noise, wanted):
        lore.call("memforge_add", agent_id="a", content=content, hints={"retention": "normal"})
    lore.waited("memforge_consolidate", agent_id="a")
    hits = lore.call("memforge_query", agent_id="a", q="When does audit-worker restart?")
    ranks = {hit["content"]: hit["rank"] for hit in hits}
    assert ranks[wanted] > 1.2 * ranks[others[0]]


@pytest.mark.parametrize(
    "metadata",
    [
        {"hints": {"entities": None}},
        {"hints": {"entities": 7, "importance": 10**400, "retention": [1], "supersedes": {}}},
        {"hints": [], "metadata": "text", "outcome_type": {"a": None}, "id": None},
    ],
)
def test_malformed_hot_row_stops_no_sleep(lore, metadata):
    event = {"role": "user", "content": "Deploys are on Tuesdays.", "metadata": metadata}
    lore.call("append_events", sessionId="memforge:hot", events=[event])

    assert lore.waited("sleep")["status"] == "complete"
    assert [memory["content"] for memory in lore.call("list_memories")] == [event["content"]]


def test_namespace_comes_from_the_arguments_or_else_the_header(agent):
    agent.http.headers["X-Memforge-Namespace"] = "kiwi"
    agent.post("add", content="Kiwis are ripe.")
    agent.post("add", content="Mangoes are ripe.", namespace="mango")

    assert [hit["content"] for hit in agent.get("query", q="ripe")] == ["Kiwis are ripe."]
    (mango,) = agent.get("query", q="ripe", namespace="mango")
    assert mango["content"] == "Mangoes are ripe."
    del agent.http.headers["X-Memforge-Namespace"]
    assert agent.get("query", q="ripe") == []


def test_replies_have_security_headers_and_a_pool_gets_a_readable_error(agent):
    refusal = agent.http.post("/pool/team/join/a", json={})
    assert refusal.status_code == 404
    assert refusal.json() == {"ok": False, "error": "There is no such route. /api/docs lists them."}
    for reply in (refusal, agent.http.get(agent.path + "stats"), agent.http.get("/api/docs")):
        assert reply.headers["X-Content-Type-Options"] == "nosniff"
        assert reply.headers["X-Frame-Options"] == "DENY"


def test_write_names_the_arguments_that_it_ignored(lore):
    hints = {"tpe": "fact"}
    added = lore.call("memforge_add", agent_id="bot", content="Use pnpm.", hints=hints)
    assert added["warning"].endswith("hints.tpe: memforge_add has no such argument.")
    cleared = lore.call("memforge_clear", agent_id="bot", namespce="kiwi")
    assert cleared["warning"].endswith("Did you mean namespace?")
    (row,) = lore.call("memforge_cold", agent_id="bot")
    assert "warning" not in lore.call("memforge_restore", agent_id="bot", cold_id=row["id"])


def test_every_write_that_ignores_arguments_has_a_result_that_can_name_them():
    for operation in OPERATIONS.values():
        if operation.writes and operation.request_type.model_config.get("extra") == "ignore":
            assert issubclass(operation.result_type, BaseModel), operation.name
