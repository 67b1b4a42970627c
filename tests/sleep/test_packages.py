"""The memories of a monorepo's packages are told apart."""

import subprocess

import pytest

from teamlore import Client
from teamlore.errors import InvalidRequest
from teamlore.local.arguments import prepare_arguments
from teamlore.local.connection import Connection

WEB = "packages/web"
API = "packages/api"


def port(number):
    return f"The dev server port is {number}."


def active(lore):
    return {(row.get("package"), row["content"]) for row in lore.call("list_memories")}


def sleep(lore):
    lore.waited("sleep")


def say(lore, text, package, session):
    event = {"role": "user", "content": text, "metadata": {"package": package}}
    lore.call("append_events", sessionId=session, events=[event])
    lore.call("submit_distill_job", sessionId=session)
    lore.drain()


@pytest.fixture
def monorepo(tmp_path):
    for folder in ("packages/web/src", "tools/lint/rules", "tools/lint/node_modules/x", "docs"):
        (tmp_path / folder).mkdir(parents=True)
    for manifest in ("", "tools/lint", "tools/lint/node_modules/x"):
        (tmp_path / manifest / "package.json").write_text("{}")
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    return tmp_path


@pytest.mark.parametrize(
    ("folder", "package"),
    [
        (".", None),
        ("docs", None),
        ("packages", None),
        ("packages/web/src", WEB),
        ("tools/lint/rules", "tools/lint"),
        ("tools/lint/node_modules/x", "tools/lint"),
    ],
)
def test_client_names_the_package_of_its_folder(monorepo, monkeypatch, folder, package):
    monkeypatch.chdir(monorepo)
    prepared = prepare_arguments("remember", {"content": "A fact.", "cwd": folder})
    assert prepared.get("package") == package


@pytest.mark.parametrize("scope", [{"scopeKey": "github.com/acme/other"}, {"scope": "shared"}])
def test_memory_of_another_scope_gets_no_package(monorepo, monkeypatch, scope):
    monkeypatch.chdir(monorepo / WEB)
    assert "package" not in prepare_arguments("remember", {"content": "A fact.", **scope})


def test_gateway_that_knows_no_packages_still_remembers(lore, monorepo, monkeypatch):
    def post(_connection, _path, body):
        if "package" in body:
            raise InvalidRequest("package: remember has no such argument.")
        return {"result": lore.call("remember", **body)}

    monkeypatch.setattr(Connection, "post", post)
    memory = Client().call("remember", content=port(3000), cwd=str(monorepo / WEB))
    assert (memory["content"], memory.get("package")) == (port(3000), None)


def test_sleep_compares_only_within_a_package(lore):
    for package, number in [(WEB, 3000), (API, 8080), (WEB, 4000), ("apps/admin", 8080)]:
        lore.call("remember", content=port(number), package=package)
    sleep(lore)
    assert active(lore) == {(WEB, port(4000)), (API, port(8080)), ("apps/admin", port(8080))}
    assert lore.call("list_memory_update_candidates") == []


def test_package_does_not_supersede_the_whole_repo(lore):
    lore.call("remember", content=port(3000))
    lore.call("remember", content=port(8080), package=API)
    sleep(lore)
    assert active(lore) == {(None, port(3000)), (API, port(8080))}


def test_update_keeps_what_a_memory_is_about(lore):
    lore.call("remember", content=port(3000))
    lore.call("remember", content=port(3000), package=WEB)
    lore.call("remember", key="api-port", content=port(80), package=API)
    lore.call("remember", key="api-port", content=port(8080))
    assert active(lore) == {(None, port(3000)), (API, port(8080))}


def test_each_package_gets_its_own_proposal_without_a_warning(lore):
    rules = [(WEB, "Always use tabs."), (API, "Always use tabs."), ("apps/x", "Never use tabs.")]
    for package, rule in rules:
        say(lore, rule, package, session=package)
        (candidate,) = lore.call("list_memory_candidates", status="pending")
        assert candidate["targetMemoryKey"] is None
        lore.call("promote_memory_candidate", candidateId=candidate["id"])
    assert active(lore) == set(rules)


def test_briefing_names_packages_and_puts_the_askers_first(lore):
    lore.call("remember", content=port(3000), package=WEB)
    lore.call("remember", content=port(8080), package=API)
    lines = {WEB: f"In {WEB}: {port(3000)}", API: f"In {API}: {port(8080)}"}
    for own, other in [(WEB, API), (API, WEB)]:
        text = lore.briefing(checkout={"package": own})
        assert text.index(lines[own]) < text.index(lines[other])
