"""Nothing of a private conversation reaches a teammate, even one who holds every right."""

import contextlib
import json
import re

import pytest
from sqlalchemy import select
from starlette.testclient import TestClient

from teamlore import TeamloreError
from teamlore.access.keyring import Keyring
from teamlore.access.principal import EVERY_CAPABILITY, Principal
from teamlore.schema import tables
from teamlore.settings import DEFAULT_EMBEDDING_MODEL
from teamlore.transfer.export import export
from teamlore_gateway.app import create_app
from teamlore_gateway.origins import OriginCheck
from teamlore_gateway.registry import OPERATIONS
from tests.gateway.test_isolation import OWNER, fill, requests, shown
from tests.support.harness import REPO, REVIEWER, Harness

OPERATOR = Principal("lead", EVERY_CAPABILITY)
# `fill` stores these, and no request of `requests` holds them.
PRIVATE_WORDS = ("noon", "lock the gate", "prefer tabs", "slowly", "Pen a", "make seed", "tastes")
# These set up the team, and are no part of a conversation.
TEAM_SETUP = ("set_budgets", "upsert_workspace_profile", "upsert_workspace_member")
# Private work counts in what is spent, and in the size of the store.
SHOW_TOTALS = {"status", "llm_usage_rollup", "cx_stats", "get_budgets", "get_batch", "list_batches"}


def fill_privately(lore, monkeypatch):
    real_call = lore.call

    def call_privately(name, /, by=None, **arguments):
        if name in TEAM_SETUP:
            return real_call(name, by=REVIEWER, **arguments)
        if "scope_key" in OPERATIONS[name].request_type.model_fields:
            arguments |= {"scope": "private", "scopeKey": REPO}
        return real_call(name, by=OWNER, **arguments)

    with monkeypatch.context() as patch:
        patch.setattr(lore, "call", call_privately)
        ids = fill(lore)
        lore.call("set_task", objective="Come back at noon.")
        lore.call("record_event", summary="The trough filled slowly.")
    return ids


@pytest.fixture
def settings(provider):
    return provider.settings | {"embedding_model": DEFAULT_EMBEDDING_MODEL, "sleep_model": "rules"}


@pytest.fixture
def store(open_lore, settings, monkeypatch):
    lore = open_lore(**settings)
    lore.ids = fill_privately(lore, monkeypatch)
    lore.secrets = [*PRIVATE_WORDS, *uuids_of_records(lore)]
    # No worker runs from here on.
    monkeypatch.setattr("teamlore_gateway.call.WAIT_SECONDS", 0)
    return lore


def uuids_of_records(lore):
    uuids = []
    for name in ("events", "checkpoints", "proposals", "memories"):
        uuids += lore.rows(select(tables.metadata.tables[name].c.uuid))
    return uuids + list(lore.rows(select(tables.metadata.tables["jobs"].c.id)))


def attempts(name, arguments):
    """Name the repo, one's own private part of it and, where that is allowed, no scope at all."""
    if "scope_key" not in OPERATIONS[name].request_type.model_fields:
        return [arguments]
    scopes = [{"scopeKey": REPO}, {"scope": "private", "scopeKey": REPO}, {"scopeKey": None}]
    return [arguments | scope for scope in scopes]


def answer(lore, name, arguments):
    try:
        return shown(lore.call(name, by=OPERATOR, **arguments))
    except TeamloreError as refusal:
        assert refusal.code != "internal_error", (name, arguments)
        return refusal.code


def leaks(lore, text, asked=""):
    return [secret for secret in lore.secrets if secret in text and secret not in asked]


def private_lines(lore):
    """The lines that the author's export has, and the operator's lacks."""
    authors, operators = (
        set(b"".join(export(lore.database, person.name)).splitlines()[:-1])
        for person in (OWNER, OPERATOR)
    )
    return authors - operators


def test_every_read_answers_a_teammate_as_an_empty_store_does(store, settings, tmp_path):
    with contextlib.closing(Harness(home=tmp_path / "empty", **settings)) as empty:
        empty.call("set_budgets", usdPerDay=2)
        empty.call("upsert_workspace_profile", workspaceKey="zoo")
        empty.call("upsert_workspace_member", workspaceKey="zoo", name="api")
        differing = set()
        for name, arguments in requests(store.ids).items():
            if OPERATIONS[name].writes:
                continue
            for attempt in attempts(name, arguments):
                answers = {without_times(answer(lore, name, attempt)) for lore in (store, empty)}
                if len(answers) > 1:
                    differing.add(name)
    assert differing <= SHOW_TOTALS


def without_times(text):
    return re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+|cf_[\w-]+", "", text)


def test_no_operation_shows_or_changes_a_teammates_private_work(store):
    # A change of a cap or of a batch rightly reaches the jobs that it pays for.
    before = {line for line in private_lines(store) if not line.startswith(b'{"table":"jobs"')}
    previews = {"purge_text": {"leakedText": "fed at noon"}, "purge_person": {"name": OWNER.name}}
    for name, arguments in (previews | requests(store.ids)).items():
        for attempt in attempts(name, arguments):
            assert leaks(store, answer(store, name, attempt), json.dumps(attempt)) == [], name
    assert before <= private_lines(store)


def test_no_page_export_or_metric_shows_it(store):
    keyring = Keyring(store.database, {"lead": OPERATOR, "owner": OWNER})
    app = create_app(store.backend, keyring, OriginCheck([], "127.0.0.1"))
    pages = [
        route.path
        for route in app.routes
        if "GET" in (route.methods or ()) and "{" not in route.path
    ]

    def all_that_is_shown_to(token):
        client = TestClient(app, "http://127.0.0.1", headers={"authorization": f"Bearer {token}"})
        client.post("/console/enter", data={"token": token})
        texts = []
        for scope in ("", f"repo:{REPO}", f"private:{REPO}"):
            query = {"scope": scope, "id": "done", "key": "zebra"}
            texts += [client.get(page, params=query).text for page in pages]
        return "".join(texts)

    assert {"/export", "/metrics", "/console/session"} <= set(pages)
    assert set(PRIVATE_WORDS) <= set(leaks(store, all_that_is_shown_to("owner")))
    assert leaks(store, all_that_is_shown_to("lead")) == []


def test_an_export_has_no_row_or_vector_of_it(store):
    rows = [json.loads(line) for line in b"".join(export(store.database, "lead")).splitlines()]
    team_tables = {"scopes", "scope_aliases", "workspaces", "audit_log"}
    money_tables = {"limits", "counters", "batches"}
    assert {row["table"] for row in rows[1:-1]} <= team_tables | money_tables
    assert "private" not in json.dumps(rows)
