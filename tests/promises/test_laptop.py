"""The files that a release left on a laptop are used by today's commands and hooks."""

import json
import socket
from contextlib import closing

import pytest

from teamlore import Client, Forbidden, Unauthorized
from tests.conftest import started
from tests.promises import corrections, files, placeholders, sample, stores
from tests.support.machine import Machine, Team, new_checkout
from tests.support.mcp_client import over_http, result_of
from tests.support.services import Redis, eventually

pytestmark = pytest.mark.slow

LIVE_SESSION = f"claude_code:{sample.LIVE_SESSION}"


@pytest.fixture(scope="module")
def gateway_url(release, tmp_path_factory):
    """A team's gateway on the store that the laptop used. It has no worker."""
    folder = tmp_path_factory.mktemp("team")
    database_url = stores.restore_sqlite(release, folder / "teamlore.db")
    redis = started(Redis)
    with closing(Team(folder, database_url, redis.url)) as team:
        yield team.start_gateway().url
    redis.stop()


@pytest.fixture
def absent_gateway_url():
    """A port that is ours, and where nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def restore(release, laptop, url):
    """Put the release's files on the laptop, and return its checkout."""
    texts = files.read_json(release / "laptop.json")
    placeholders.restore(laptop.folder, texts, placeholders.of_laptop(laptop.folder, url))
    return new_checkout(laptop.folder / "payments", sample.REMOTE, sample.BRANCH)


def client_for(release, url, token_name):
    return Client(url, files.read_json(release / "sqlite" / "tokens.json")[token_name])


def contents_of(client, session):
    events = client.call("list_events", scopeKey=sample.REPO, sessionId=session, limit=100)
    return [event["content"] for event in events]


def test_tokens_keep_their_rights(release, gateway_url):
    assert client_for(release, gateway_url, "reviewer").call("list_tokens")
    agent = client_for(release, gateway_url, "agent")
    assert agent.call("list_memories", scopeKey=sample.REPO)
    with pytest.raises(Forbidden):
        agent.call("list_memories", scopeKey=sample.CAPPED_REPO)
    with pytest.raises(Forbidden):
        agent.call("list_tokens")
    with pytest.raises(Unauthorized):
        client_for(release, gateway_url, "revoked").call("list_memories", scopeKey=sample.REPO)


@pytest.mark.anyio
async def test_tokens_lose_only_the_corrected_rights(release, gateway_url):
    reviewer = client_for(release, gateway_url, "reviewer")
    reviewers_token = files.read_json(release / "sqlite" / "tokens.json")["reviewer"]
    names = ",".join(corrections.TOOLS_THAT_MAY_WRITE)
    async with over_http(f"{gateway_url}/mcp?tools=whoami,{names}", reviewers_token) as agent:
        assert (await result_of(agent, "whoami"))["capabilities"] == corrections.AGENT_CAPABILITIES
        tools = (await agent.list_tools()).tools
    assert [tool.name for tool in tools if tool.annotations.read_only_hint] == ["whoami"]

    reviewer.call("remember", scopeKey="corrected", content="Use backoff.")
    reader = reviewer.call("create_token", name="reader", capabilities=["read"], scopes=["*:*"])
    query = {"agent_id": "corrected", "q": "backoff"}
    (hit,) = Client(gateway_url, reader["token"]).call("memforge_query", query)
    assert hit["retrieval_id"] == corrections.READERS_RETRIEVAL_ID
    assert reviewer.call("memforge_query", query)[0]["retrieval_id"] > 0


def test_spool_is_uploaded_under_the_saved_login(release, laptop, gateway_url):
    checkout = restore(release, laptop, gateway_url)
    client = client_for(release, gateway_url, "reviewer")
    spool = laptop.home / "spool" / placeholders.of_laptop(laptop.folder, gateway_url)["{spool}"]
    cursors = set(laptop.home.glob("cursors/*.json"))

    laptop.hook("SessionStart", checkout)
    eventually(
        lambda: not [*spool.glob("notes/*.json"), *spool.glob("outbox/*.json")], what="the upload"
    )

    assert list(spool.glob("refused/*")) == []
    turns = contents_of(client, LIVE_SESSION)
    # The first was in the outbox. The last was still behind a note and its cursor.
    assert turns[0].startswith("Webhook deliveries are lost")
    assert turns[-1].endswith("Should a 429 be retried as well?")
    assert len(turns) == len(contents_of(client, f"claude_code:{sample.DEMO_SESSION}"))
    assert set(laptop.home.glob("cursors/*.json")) == cursors
    assert contents_of(client, sample.LOG_SESSION)[-1].startswith("Committed")


def test_ingest_after_its_cursor_stores_nothing_twice(release, laptop, gateway_url):
    restore(release, laptop, gateway_url)
    report = laptop.json("ingest", laptop.folder / "codex.jsonl")
    assert report["repos"] == [sample.REPO]
    assert report["added"] == 0
    # The readers have been corrected since, so the file is read once more, and only once.
    assert laptop.json("ingest", laptop.folder / "codex.jsonl")["duplicates"] == 0


def test_cached_briefing_stands_in_for_the_gateway(release, laptop, absent_gateway_url):
    checkout = restore(release, laptop, absent_gateway_url)
    # A hook says nothing when it runs out of time, as it may on a busy machine.
    briefing = eventually(lambda: laptop.hook("SessionStart", checkout), what="a briefing")
    assert "Retry failed webhook deliveries" in briefing


def test_embedded_gateway_keeps_its_settings_store_and_spool(release, laptop, absent_gateway_url):
    checkout = restore(release, laptop, absent_gateway_url)
    stores.restore_sqlite(release, laptop.home / "teamlore.db")
    laptop.run("logout")
    # Only the kept settings turn vectors off.
    laptop.settings = {}

    client = laptop.client()
    settings = client.call("get_runtime_settings")
    assert settings["budgetUsdPerDay"] == 2.5
    assert settings["autoPromoteEnabled"] is True
    assert settings["embeddingModel"] == "none"
    assert client.call("get_memory", scopeKey=sample.REPO, key="signing")["trust"] == "reviewed"

    laptop.hook("SessionStart", checkout)
    turns = eventually(lambda: contents_of(client, "claude_code:alone"), what="the upload")
    assert turns == ["The replay command is half written."]


def test_variables_choose_the_home_the_gateway_and_the_token(
    release, laptop, gateway_url, tmp_path
):
    restore(release, laptop, gateway_url)
    agent_token = files.read_json(release / "sqlite" / "tokens.json")["agent"]
    with closing(Machine(tmp_path / "other")) as other:
        tokens = json.loads(other.run("call", "list_tokens", home=laptop.home).stdout)
        assert "reviewer" in [token["name"] for token in tokens]
        refused = other.run("call", "list_tokens", url=gateway_url, token=agent_token, exit_code=1)
        assert "[forbidden]" in refused.stderr
