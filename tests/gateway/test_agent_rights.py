"""An agent never reviews or operates, however its token arrives."""

import httpx
import pytest

from teamlore import Forbidden
from teamlore.access.principal import Capability
from teamlore.common.protocol import AS_AGENT_HEADER
from teamlore.local.connection import Connection
from teamlore_gateway.registry import OPERATIONS
from tests.support.harness import REVIEWER
from tests.support.machine import ADMIN_TOKEN, Machine
from tests.support.mcp_client import over_stdio, result_of

EVERYTHING = ["read", "write", "review", "operator"]
AS_AN_AGENT = ["read", "write"]
# As the programs send them.
USER_AGENTS = (
    "claude-code/2.1.358 (sdk-cli)",
    "codex-mcp-client/0.177.3",
    "copilot-cli/1.0.102",
    "opencode/1.19.5",
    "node",
)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("host"), forks=True, admin_token=ADMIN_TOKEN)
    machine.start_embedded_gateway()
    yield machine
    machine.close()


@pytest.fixture(scope="module")
def url(host):
    return host.address()["url"]


@pytest.fixture(scope="module")
def token(host):
    created = host.client().call(
        "create_token", name="ana", capabilities=EVERYTHING, scopes=["*:*"]
    )
    return created["token"]


@pytest.fixture(params=["variable", "admin", "login", "embedded", "embedded with a variable"])
def machine(request, host, url, token, tmp_path, monkeypatch):
    """A machine whose person may do everything, by each of the ways that a token arrives."""
    if request.param.startswith("embedded"):
        if request.param.endswith("variable"):
            monkeypatch.setitem(host.settings, "token", token)
        return host
    member = Machine(tmp_path / "member", forks=True)
    if request.param == "login":
        member.run("login", url, token=token)
    else:
        member.settings |= {"url": url, "token": ADMIN_TOKEN if request.param == "admin" else token}
    return member


@pytest.mark.anyio
async def test_relay_neither_reviews_nor_operates(machine, request):
    memory = {"scopeKey": "relay", "key": request.node.name}
    async with over_stdio(machine, "--profile", "all") as agent:
        promoted = await result_of(agent, "promote_memory", **memory, content="Use tabs.")
        refusals = [
            await agent.call_tool(name, memory) for name in ("purge_memory", "approve_memory")
        ]

    assert promoted["trust"] == "asserted"
    assert [each.structured_content["error"]["code"] for each in refusals] == ["forbidden"] * 2
    assert '"operator"' in machine.run("call", "whoami").stdout


def test_connection_of_hooks_is_an_agents(machine, monkeypatch):
    for name, value in machine.environment().items():
        monkeypatch.setenv(name, value)
    connection = Connection(as_agent=True, starts_gateway=False)
    assert connection.post("/v1/whoami", {})["result"]["capabilities"] == AS_AN_AGENT


def capabilities_over_mcp(url, token, query, headers=None):
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "whoami"}}
    sent = {"Authorization": f"Bearer {token}", "Accept": "application/json"} | (headers or {})
    reply = httpx.post(f"{url}/mcp{query}", json=call, headers=sent, trust_env=False).json()
    return reply["result"]["structuredContent"]["result"]["capabilities"]


@pytest.mark.parametrize(
    "query",
    ["", "?tools=whoami", *(f"?profile={name}" for name in ("essential", "agent-core", "cx"))],
)
def test_mcp_over_http_is_an_agents(url, token, query):
    assert capabilities_over_mcp(url, token, query) == AS_AN_AGENT
    assert capabilities_over_mcp(url, ADMIN_TOKEN, query) == AS_AN_AGENT


@pytest.mark.parametrize("profile", ["review", "operator", "workspace-admin", "all"])
def test_profile_for_people_serves_their_programs_and_not_their_agents(url, token, profile):
    query = f"?profile={profile}"
    assert capabilities_over_mcp(url, token, query) == EVERYTHING
    assert capabilities_over_mcp(url, token, query, {AS_AGENT_HEADER: "1"}) == AS_AN_AGENT
    for user_agent in USER_AGENTS:
        assert capabilities_over_mcp(url, token, query, {"User-Agent": user_agent}) == AS_AN_AGENT


@pytest.mark.parametrize("way", ["ticket", "form"])
def test_agents_console_does_not_review(host, url, token, way):
    memory = {"scopeKey": "console", "key": way}
    host.client().call("promote_memory", **memory, content="Use tabs.")
    with httpx.Client(base_url=url, trust_env=False, follow_redirects=True) as browser:
        if way == "ticket":
            headers = {"Authorization": f"Bearer {token}", AS_AGENT_HEADER: "1"}
            browser.get(browser.post("/console/tickets", headers=headers).json()["result"]["path"])
        else:
            browser.post("/console/enter", data={"token": host.address()["agent_token"]})
        page = f"/console/memory?scope=repo:console&key={way}"
        csrf = browser.get(page).text.split('name="csrf" value="')[1].split('"')[0]
        answer = browser.post(page, data={"csrf": csrf, "action": "deactivate", "seen": "1"})

    assert "waits for a reviewer" in answer.text
    assert host.client().call("get_memory", **memory)["status"] == "active"


def test_agent_neither_exports_nor_imports(url, token):
    headers = {"Authorization": f"Bearer {token}", AS_AGENT_HEADER: "1"}
    with httpx.Client(base_url=url, headers=headers, trust_env=False) as http:
        assert http.get("/export").status_code == 403
        assert http.post("/import", content=b"").status_code == 403


def test_agent_is_told_that_a_person_must_do_it(lore):
    for name, operation in OPERATIONS.items():
        if operation.capability in (Capability.REVIEW, Capability.OPERATOR):
            with pytest.raises(Forbidden, match="A person must do this"):
                lore.call(name, by=REVIEWER.as_agent())
