"""A token that only reads changes nothing and spends nothing. Nor does a refused request."""

import contextlib
from dataclasses import replace

import pytest
from starlette.testclient import TestClient

from teamlore import Forbidden, InvalidRequest, NotFound, TeamloreError, Unavailable
from teamlore.access.keyring import Keyring
from teamlore.access.principal import EVERY_CAPABILITY, Capability
from teamlore_gateway.app import create_app
from teamlore_gateway.dialects.memforge.route_table import ROUTES
from teamlore_gateway.origins import OriginCheck
from teamlore_gateway.registry import OPERATIONS
from teamlore_gateway.tools import ToolSet
from tests.gateway.test_isolation import OWNER
from tests.support.every_request import fill_and_list_requests
from tests.support.harness import REPO

EVERYWHERE = replace(OWNER, scopes=frozenset({"*:*"}))
READER = replace(EVERYWHERE, capabilities=frozenset({Capability.READ}))
# The arguments that make an operation do more than it does by default.
EXTRAS = {
    "rerank": [True],
    "mode": ["hybrid", "semantic", "apply_safe"],
    "createUpdateCandidates": [True],
    "dryRun": [False],
    "force": [True],
}
# The arguments that name something stored, each with a value that names nothing.
MISSING = {
    "sessionId": "missing",
    "checkpointId": "missing",
    "candidateId": "missing",
    "sourceSessionId": "missing",
    "sourceCheckpointId": "missing",
    "jobId": "missing",
    "batchId": "missing",
    "tokenId": "missing",
    "workspaceKey": "missing",
    "key": "missing",
    "cursor": "missing",
    "cycleId": 999,
    "version": 999,
    "id": 999,
}


@pytest.fixture
def lore(open_lore, provider):
    """A store whose model and embeddings are both paid for."""
    return open_lore(
        **provider.settings, embedding_model="openai/scripted-embedder", sleep_model="rules"
    )


@pytest.fixture
def every_request(lore, monkeypatch):
    requests = fill_and_list_requests(lore)
    lore.call("memforge_add", agent_id=REPO, content="The zebra likes hay.")
    lore.drain()
    lore.call("submit_distill_job", sessionId="idle")
    # No worker runs from here on.
    monkeypatch.setattr("teamlore_gateway.call.WAIT_SECONDS", 0)
    return requests


@pytest.fixture
def state(lore, provider):
    return lambda: (lore.dump(), len(provider.requests))


def argument_names(name):
    fields = OPERATIONS[name].request_type.model_fields
    return {field.alias or field_name for field_name, field in fields.items()}


def with_extras(name, arguments):
    yield arguments
    for extra in EXTRAS.keys() & argument_names(name):
        for value in EXTRAS[extra]:
            yield arguments | {extra: value}


def refusal_of(lore, name, by, arguments):
    try:
        lore.call(name, by=by, **arguments)
    except Unavailable:
        # The request was taken, and its job has not run yet.
        return None
    except TeamloreError as error:
        assert error.status < 500, name
        return error
    return None


def test_reader_changes_and_spends_nothing_in_any_operation(lore, every_request, state):
    lore.reviewed("lion", "The lion sleeps.")
    before = state()
    answered = set()
    for name, arguments in every_request.items():
        for attempt in with_extras(name, arguments):
            if refusal_of(lore, name, READER, attempt) is None:
                answered.add(name)
        assert state() == before, name
    reads = {name for name in OPERATIONS if OPERATIONS[name].capability is Capability.READ}
    assert answered == reads | {"whoami"}


def test_reader_changes_and_spends_nothing_by_any_route(lore, every_request, state):
    app = create_app(
        lore.backend, Keyring(lore.database, {"t": READER}), OriginCheck(None, "127.0.0.1")
    )
    http = TestClient(app, "http://127.0.0.1", headers={"Authorization": "Bearer t"})
    # A browser's session is the one row that a reader adds.
    http.post("/console/enter", data={"token": "t"}).raise_for_status()
    csrf = http.get("/console").text.split('name="csrf" value="')[1].split('"')[0]
    query = {"scope": f"repo:{REPO}", "key": "zebra", "id": "s1", "q": "zebra"}
    form = {"csrf": csrf, "action": "deactivate", "seen": "1", "proposal": "new:1"}
    before = state()

    statuses = {}
    memforge_paths = {route.path for route in ROUTES}
    for route in app.routes:
        if route.path in {"/console/enter", "/console/leave", "/console/tickets", *memforge_paths}:
            continue
        for method in getattr(route, "methods", None) or ["POST"]:
            answer = http.request(method, route.path, params=query, data=form)
            statuses[f"{method} {route.path}"] = answer.status_code
    for route in ROUTES:
        arguments = every_request[route.operation]
        path = route.path.format(agent_id="zoo", table="warm_tier", id=1)
        statuses[path] = http.request(route.method, path, json=arguments).status_code
    search = {"name": "search", "arguments": {"scopeKey": REPO, "query": "zebra", "rerank": True}}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": search}
    assert "zebra" in http.post("/mcp", json=call, headers={"Accept": "application/json"}).text

    assert state() == before
    assert max(statuses.values()) < 500
    assert statuses["GET /console/memories"] == statuses["GET /console/briefing"] == 200
    assert statuses["POST /console/memory"] == statuses["GET /export"] == 403


def test_reader_is_answered_by_keywords_and_told_what_was_left_out(lore, every_request):
    hits = lore.call("search", by=READER, query="zebra", rerank=True)
    assert {hit["retrieval"]["method"] for hit in hits} == {"keyword"}
    assert "not reranked: A token that only reads spends nothing." in str(hits[0])
    with pytest.raises(Forbidden, match="keyword or hybrid"):
        lore.call("search", by=READER, query="zebra", mode="semantic")

    hits = lore.call("memforge_query", by=READER, agent_id=REPO, q="zebra")
    assert {hit["retrieval_id"] for hit in hits} == {0}


def test_writer_still_has_searches_charged_and_logged(lore, every_request, provider):
    request_count = len(provider.requests)
    hits = lore.call("memforge_query", by=OWNER.as_agent(), agent_id=REPO, q="zebra", rerank=True)
    assert all(hit["retrieval_id"] for hit in hits)
    # One embeds the query, and at least one reranks.
    assert len(provider.requests) >= request_count + 2


def test_tool_that_declares_it_only_reads_writes_for_nobody(open_lore, provider, monkeypatch):
    lore = open_lore(**provider.settings, sleep_model="rules")
    requests = fill_and_list_requests(lore)
    monkeypatch.setattr("teamlore_gateway.call.WAIT_SECONDS", 0)
    tools = ToolSet.of("all", None).tools()
    declared = [tool["name"] for tool in tools if tool["annotations"].get("readOnlyHint")]
    before = lore.dump()

    for name in declared:
        for attempt in with_extras(name, requests[name]):
            with contextlib.suppress(TeamloreError):
                lore.call(name, by=EVERYWHERE, **attempt)
        assert lore.dump() == before, name
    assert "get_memory" in declared
    assert not {"search", "memforge_query", "memforge_active_recall"}.intersection(declared)


def test_request_without_the_capability_or_the_grant_writes_nothing(lore, every_request, state):
    ungranted = replace(OWNER, name="stranger", scopes=frozenset())
    before = state()
    for name, arguments in every_request.items():
        if capability := OPERATIONS[name].capability:
            incapable = replace(EVERYWHERE, capabilities=EVERY_CAPABILITY - {capability})
            assert isinstance(refusal_of(lore, name, incapable, arguments), Forbidden), name
        refusal = refusal_of(lore, name, ungranted, arguments)
        if refusal is None:
            before = state()
        assert state() == before, name


def bad_variants(name, arguments):
    """Spoil a request in each way, in the repo and in one that does not exist yet."""
    names = argument_names(name)
    spoilt = [arguments | {"unknown": 1}]
    for good in with_extras(name, arguments):
        spoilt += [good | {key: MISSING[key]} for key in sorted(MISSING.keys() & names)]
    if "autoPromote" in names:
        spoilt.append(arguments | {"sessionId": "long", "autoPromote": True, "dryRun": False})
    for repo_argument in {"scopeKey", "agent_id"} & names:
        spoilt += [each | {repo_argument: f"new/{name}"} for each in [arguments, *spoilt]]
    return spoilt


def test_request_with_bad_arguments_writes_nothing(lore, every_request, state):
    refusals = []
    for name, arguments in every_request.items():
        before = state()
        for attempt in bad_variants(name, arguments):
            refusal = refusal_of(lore, name, EVERYWHERE, attempt)
            after = state()
            if refusal:
                refusals.append(type(refusal))
                assert after == before, (name, attempt)
            before = after
    assert refusals.count(InvalidRequest) >= len(every_request)
    assert refusals.count(NotFound) >= 50
