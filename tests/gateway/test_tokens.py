import json
import stat
import urllib.error
import urllib.request

import anyio
import pytest

from teamlore import Client, Forbidden, InvalidRequest, Unauthorized
from teamlore.access.principal import Capability, Principal
from teamlore.common.redaction import redact
from tests.support.machine import Machine
from tests.support.mcp_client import over_http, over_stdio, result_of

REPO = "github.com/acme/api"


def post(url, token, **headers):
    request = urllib.request.Request(url, b"{}", {"Authorization": f"Bearer {token}", **headers})
    try:
        with urllib.request.urlopen(request) as response:
            return response.status, None, response.headers
    except urllib.error.HTTPError as refusal:
        with refusal:
            return refusal.status, json.load(refusal)["error"]["code"], refusal.headers


def test_token_works_and_stops_working_without_a_restart(shared_laptop):
    grant = ("--scope", "repo:git@github.com:acme/api.git")
    secret = shared_laptop.run("token", "create", "ci", *grant).stdout.strip()
    url = shared_laptop.address()["url"]
    client = Client(url, secret)

    assert client.call("remember", scopeKey=REPO, content="A fact.")["author"] == "ci"
    with pytest.raises(Forbidden, match="no grant for repo:other"):
        client.call("search", scopeKey="other", query="x")
    with pytest.raises(Forbidden, match="operator capability"):
        client.call("list_tokens")

    async def over_mcp():
        async with over_http(url + "/mcp", secret) as agent:
            return await agent.call_tool("search", {"scopeKey": "other", "query": "x"})

    assert anyio.run(over_mcp).structured_content["error"]["code"] == "forbidden"
    assert secret not in shared_laptop.run("token", "list").stdout + redact(f"use {secret}")
    assert not any(
        secret.encode() in file.read_bytes() for file in shared_laptop.home.glob("*.db*")
    )

    shared_laptop.run("token", "revoke", shared_laptop.json("token", "list")[-1]["id"])
    with pytest.raises(Unauthorized):
        client.call("status")


def test_nobody_hands_out_more_than_they_have(lore):
    operator = Principal("ops", frozenset({Capability.OPERATOR, Capability.READ}))
    with pytest.raises(Forbidden, match="review"):
        lore.call("create_token", by=operator, name="x", capabilities=["review"], scopes=["*:*"])
    for grant in (REPO, "repo:", "repo:github.com/acme/*", "local:ops"):
        with pytest.raises(InvalidRequest, match="repo:KEY"):
            lore.call("create_token", name="x", capabilities=["read"], scopes=[grant])


def test_login_is_used_by_commands_and_without_review_by_agents(shared_laptop, tmp_path):
    rights = ("--can", "read,write,review", "--scope", "repo:*")
    secret = shared_laptop.json("token", "create", "lead", *rights)["token"]
    url = shared_laptop.address()["url"]
    member = Machine(tmp_path / "member", forks=True)
    assert "unknown or revoked" in member.run("login", url, token="wrong", exit_code=1).stderr
    member.run("login", url, token=secret)
    assert stat.S_IMODE((member.home / "login.json").stat().st_mode) == 0o600

    async def promote_as_agent():
        session = {"scopeKey": "login", "sessionId": "s"}
        async with over_stdio(member) as agent:
            await result_of(
                agent, "append_raw", **session, role="user", content="Never force a push."
            )
            checkpoint = await result_of(agent, "distill_checkpoint", **session)
            return await result_of(agent, "promote_memory_candidate", checkpointId=checkpoint["id"])

    assert anyio.run(promote_as_agent)["trust"] == "asserted"
    assert "Handoff by lead" in member.run("resume", "--repo", "login").stdout
    elsewhere = url.replace("127.0.0.1", "localhost")
    assert "Send a bearer token" in member.run("status", url=elsewhere, exit_code=1).stderr
    member.run("logout")
    # Only the launcher stays, which the hooks of any repo may use.
    assert [path.name for path in member.home.iterdir()] == ["bin"]


def test_each_token_has_its_own_rate_limit_and_clients_wait_it_out(laptop):
    laptop.settings["token_requests_per_minute"] = 30
    laptop.start_embedded_gateway()
    busy, quiet = (laptop.json("token", "create", name, "--scope", "*:*")["token"] for name in "ab")
    url = laptop.address()["url"]

    answers = (post(url + "/v1/db_info", busy) for _ in range(100))
    status, code, headers = next(answer for answer in answers if answer[0] != 200)
    assert (status, code) == (429, "rate_limited")
    assert 1 <= int(headers["Retry-After"]) <= 2
    assert post(url + "/v1/db_info", quiet)[0] == 200
    assert Client(url, busy).call("status")["healthy"]


@pytest.mark.parametrize("path", ["/v1/status", "/mcp"])
def test_foreign_host_and_origin_are_refused(shared_laptop, path):
    url = shared_laptop.address()["url"]
    token = shared_laptop.address()["token"]
    assert post(url + path, token, Host="other.example")[:2] == (403, "host_not_allowed")
    for origin in ("https://other.example", "null"):
        assert post(url + path, token, Origin=origin)[:2] == (403, "origin_not_allowed")
    assert post(url + "/v1/status", token, Origin=url)[0] == 200
