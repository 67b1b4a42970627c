"""MemForge's examples, over HTTP and MCP."""

import json

import httpx2
import pytest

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
    """Every reply is checked for the keys that MemForge's typed clients need."""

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
        self.cache, reply = response.headers.get("x-cache"), response.json()
        assert reply["ok"], reply
        for each in reply["data"] if isinstance(reply["data"], list) else [reply["data"]]:
            assert each.keys() >= set(KEYS.get(route, "").split())
        return reply["data"]


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("laptop"), embedding_model=None)
    machine.run("status")
    yield machine
    machine.close()


@pytest.fixture
def agent(machine, request):
    return Agent(machine.address()["url"], machine.address()["token"], request.node.name)


def test_curl_examples(agent):
    said = "User prefers dark mode and compact layouts"
    added, again = (agent.post("add", content=said) for _ in range(2))
    assert (again["id"], again["deduplicated"]) == (added["id"], True)
    (hot,) = agent.get("query", q="user preferences", mode="hybrid")
    assert (hot["id"], hot["content"], hot["metadata"]["_preferences"]) == (
        added["id"],
        said,
        [said],
    )

    slept = agent.post("sleep", tokenBudget=50000)
    assert (slept["phase1_scores_updated"], slept["phase2_evicted"], slept["tokens_used"]) == (
        1,
        0,
        0,
    )
    (recalled,) = agent.post("active-recall", context="About to modify the user dashboard layout")[
        "memories"
    ]
    assert recalled["content"] == said
    assert recalled["relevance"] != "low"


def test_sdk_example(machine, agent):
    agent.post("add", content="User requested dark mode", metadata={"ticket": 7})
    agent.post("add", content="Deployed v2.3.0 to production")
    agent.post("add", content="Before a deploy, run the migrations.")
    consolidated = agent.post("consolidate", mode="summarize")
    assert [consolidated[key] for key in ("hot_rows_processed", "warm_rows_created", "status")] == [
        3,
        1,
        "complete",
    ]
    (hit,) = agent.get("query", q="deployment", mode="hybrid")
    assert "Deployed v2.3.0" in hit["content"]
    assert (hit["metadata"]["ticket"], len(hit["metadata"]["_sources"])) == (7, 3)

    assert agent.post("reflect")["source_memories_reviewed"] == 1
    assert agent.post("sleep", tokenBudget=50000)["phase1_scores_updated"] == 1
    recalled = agent.post("active-recall", context="About to deploy v2.4.0")
    advice = {"condition": "Before a deploy", "action": "run the migrations", "confidence": 0.5}
    assert (recalled["memories"][0]["id"], recalled["procedures"]) == (hit["id"], [advice])
    retrieval = str(hit["metadata"]["retrieval_id"])
    assert (
        agent.post(
            "feedback", retrieval_ids=[retrieval], outcome="positive", metadata=["task_completed"]
        )["updated"]
        == 1
    )

    assert agent.http.post(agent.path + "meta-reflect", json={}).status_code == 400
    for _ in range(2):
        agent.post("reflect")
    assert agent.post("meta-reflect")["source_reflections_reviewed"] == 3
    meta, *_, first = agent.get("reflections")
    assert (meta["reflection_level"], first["source_warm_ids"]) == (2, [hit["id"]])
    assert [each["source_reflection_id"] for each in agent.get("procedures", q="DEPLOY")] == [
        first["id"]
    ]
    assert (
        agent.post("hints", keywords=["dark mode", "layout"], entities=["dashboard"])[
            "memories_matched"
        ]
        == 1
    )
    resumed = agent.get("resume")
    assert (resumed["top_memories"][0]["id"], resumed["active_procedures"]) == (hit["id"], [advice])
    assert (agent.get("health")["avg_confidence"], agent.get("timeline")[0]["access_count"]) == (
        0.6,
        3,
    )
    assert "dark mode" in machine.run("resume", "--repo", "test_sdk_example").stdout


def test_tiers_and_history(agent):
    for number in range(60):
        agent.post("add", content=f"Filler {number}.")
    assert agent.post("consolidate")["warm_rows_created"] == 2
    agent.post("add", content="Standup takes place on Mondays.", hints={"importance": 0.9})
    agent.post("consolidate")
    *_, old = agent.get("timeline", **{"from": "2020-01-01T00:00:00Z"})
    assert (
        agent.get("timeline", to="2020-01-01T00:00:00Z")
        == agent.get("query", q="standup", before="2020-01-01")
        == []
    )

    agent.post(
        "add",
        content="Standup happens daily, token=ghp_" + "a1" * 18,
        hints={"supersedes": old["id"]},
    )
    newer, older = agent.get("query", q="standup", mode="keyword")
    assert ("ghp_" in newer["content"], older["metadata"]["_superseded"]) == (False, True)
    assert agent.post("sleep")["phase2_evicted"] == 1
    history = agent.get(f"audit/warm_tier/{old['id']}")
    assert [each["operation"] for each in history] == ["create", "revise", "evict"]
    assert agent.get(f"audit/warm_tier/{old['id']}/at", t=history[1]["created_at"]) == history[1]

    agent.post("add", content="Still hot.")
    assert agent.post("clear")["warm_archived"] == 3
    assert [agent.get("stats")[f"{tier}_count"] for tier in ("hot", "warm", "cold")] == [0, 0, 5]
    assert (agent.get("verify")["chains_valid"], agent.get("query", q="standup")) == (6, [])


def test_graph(lore):
    agent = {"agent_id": "a"}
    for content in (
        "Checkout calls Payment Gateway.",
        "Payment Gateways uses Vault.",
        "Vault runs on Nomad.",
        "Checkout calls Payment Gateway again.",
    ):
        lore.call("memforge_add", **agent, content=content)
        lore.waited("memforge_consolidate", **agent)

    def reach(entity, depth):
        return lore.call("memforge_graph", **agent, entity=entity, depth=depth)

    assert [each["name"] for each in reach("Checkout", 5)["nodes"]] == [
        "Checkout",
        "Payment Gateway",
    ]
    assert lore.call("memforge_dedup_entities", **agent)["entities_merged"] == 1
    edges = [
        (e["source"], e["relation_type"], e["target"], e["weight"])
        for e in reach("Checkout", 2)["edges"]
    ]
    assert edges == [
        ("Checkout", "calls", "Payment Gateway", 2),
        ("Payment Gateway", "uses", "Vault", 1),
    ]
    assert [each["name"] for each in reach("Nomad", 1)["nodes"]] == ["Nomad", "Vault"]
    top = lore.call("memforge_entities", **agent)[0]
    assert (top["name"], top["mention_count"], len(top["memory_ids"])) == ("Payment Gateway", 3, 3)
    assert reach("Nobody", 2) == {"nodes": [], "edges": []}


def test_errors_and_open_routes(machine, agent):
    url, stranger = machine.address()["url"], {"Authorization": "Bearer wrong"}
    refusals = [
        agent.http.post(agent.path + "add", json={}),
        agent.http.get(agent.path + "query", params={"q": "x", "limit": "many"}),
        agent.http.get("/memory/a b/stats"),
        agent.http.post(agent.path + "reflect", json={}),
        agent.http.get(agent.path + "stats", headers=stranger),
        agent.http.get(agent.path + "dreams"),
    ]
    assert [(each.status_code, each.json()["ok"]) for each in refusals] == [
        (status, False) for status in (400, 400, 400, 400, 401, 404)
    ]
    assert agent.get("stats")["warm_count"] == agent.get("health")["total_memories"] == 0
    assert httpx2.get(url + "/health").json()["status"] == "ok"
    assert "/active-recall" in httpx2.get(url + "/api/docs").text
    query = httpx2.get(url + "/api/spec.json").json()["paths"]["/memory/{agent_id}/query"]["get"]
    assert [each["name"] for each in query["parameters"] if each["required"]] == ["agent_id", "q"]

    agent.http.post("/memory/one@host:1/add", json={"content": "Mine."})
    assert agent.http.get("/memory/other@host:1/query?q=mine").json()["data"] == []


@pytest.mark.anyio
async def test_mcp_profile_and_tool_definitions(machine):
    async with over_stdio(machine, "--profile", "memforge") as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        await client.call_tool("memforge_add", {"agent_id": "mcp", "content": "Tabs, please."})
        await client.call_tool("memforge_sleep", {"agent_id": "mcp", "token_budget": 10})
        found = await client.call_tool(
            "memforge_timeline", {"agent_id": "mcp", "from": "2020-01-01"}
        )
    assert len(names) == 17
    assert json.loads(found.content[0].text)[0]["content"] == "Tabs, please."
    openai, anthropic = (
        machine.client().call("get_tool_definitions", format=form, profile="memforge")
        for form in ("openai", "anthropic")
    )
    assert [each["function"]["name"] for each in openai] == names
    assert [each["function"]["parameters"] for each in openai] == [
        each["input_schema"] for each in anthropic
    ]


def test_cache_is_shared_outdated_by_writes_and_harmless_without_redis(team, redis):
    one, other = (Agent(team.start_gateway().url, ADMIN_TOKEN, "a") for _ in range(2))

    def asked(agent):
        return len(agent.get("query", q="fact")), agent.cache

    one.post("add", content="A first fact.")
    assert [asked(one), asked(other)] == [(1, "MISS"), (1, "HIT")]
    assert one.get("health")["retrieval_count_24h"] == 2
    other.post("add", content="Another fact, of more words.")
    assert [asked(one), asked(one)] == [(2, "MISS"), (2, "HIT")]

    token = team.client().call("create_token", name="b", capabilities=["read"], scopes=["repo:b"])[
        "token"
    ]
    for path in ("/memory/a/query?q=fact", "/admin/cache/stats", "/admin/cache/dashboard"):
        assert one.http.get(path, headers={"Authorization": f"Bearer {token}"}).status_code == 403
    assert one.http.get("/admin/cache/stats").json()["data"]["application"]["hits"] == 1
    assert "application hits<td>1" in one.http.get("/admin/cache/dashboard").text
    assert one.http.post("/admin/cache/clear", json={"agentId": "a"}).json()["data"]["deleted"] == 2

    redis.stop()
    assert [asked(one), asked(one)] == [(2, "MISS")] * 2


def test_query_prefers_the_entity_that_it_names(lore):
    others = [f"The {name} service listens on port 80." for name in ("media", "fraud", "ledger")]
    noise = [f"Reran the flaky billing test, attempt {n}." for n in range(2)]
    wanted = "The billing service is on port 8049."
    for content in (*others, *noise, wanted):
        lore.call("memforge_add", agent_id="a", content=content, hints={"retention": "normal"})
    lore.waited("memforge_consolidate", agent_id="a")
    hits = lore.call("memforge_query", agent_id="a", q="Which port does billing listen on?")
    ranks = {hit["content"]: hit["rank"] for hit in hits}
    assert ranks[wanted] > 1.2 * ranks[others[0]]
