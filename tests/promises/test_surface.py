"""A program written against a release keeps working."""

import pytest

from teamlore.settings import load_settings
from tests.promises import files, strictness, surface
from tests.support.harness import REPO, Harness


@pytest.fixture(scope="module")
def current_surface(running_laptop):
    return surface.describe(running_laptop)


@pytest.fixture
def empty_store(tmp_path):
    harness = Harness(database_url=f"sqlite:///{tmp_path}/teamlore.db")
    yield harness
    harness.close()


@pytest.mark.slow
def test_nothing_released_is_gone_or_stricter(release, current_surface):
    problems = strictness.breaks(files.read_json(release / "surface.json"), current_surface)
    assert not problems, "\n".join(problems)


def test_released_migrations_are_unchanged(release):
    released = files.read_json(release / "migrations.json")
    current = files.migration_digests()
    assert released
    assert {name: current.get(name) for name in released} == released


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("auto_promote_enabled", "true", True),
        ("mcp_profile", "review", "review"),
        ("mcp_tools", "search,remember", "search,remember"),
        ("scope_aliases", "acme/old=acme/new", "acme/old=acme/new"),
    ],
)
@pytest.mark.parametrize("prefix", ["TEAMLORE_", "CONTEXTFORGE_"])
def test_contextforge_variables_are_read_like_our_own(monkeypatch, prefix, name, text, value):
    monkeypatch.setenv(prefix + name.upper(), text)
    assert getattr(load_settings(), name) == value


def test_arguments_that_only_released_clients_send_are_taken(empty_store):
    """No schema lists these, and a laptop may be older than its team's gateway."""
    cites = {"commit": "a" * 40, "files": {"webhooks/deliver.py": "b" * 40}}
    paths = {"cwd": "/srv/checkouts/payments", "repoPath": "/srv/checkouts/payments"}
    for operation in ("remember", "promote_memory", "correct_memory"):
        content = f"Webhook retries are in webhooks/deliver.py, says {operation}."
        memory = empty_store.call(operation, key="retries", content=content, cites=cites, **paths)
        assert memory["cites"]["files"] == cites["files"]

    assert empty_store.call("get_briefing", withMarks=True)["marks"]
    assert empty_store.call("get_reminders", query="webhook retries", withMarks=True)["marks"]
    inferred = {"kind": "cwd_inferred", "scopeKey": REPO}
    assert "Webhook retries" in str(empty_store.call("cx_recall", scope=inferred))


def test_null_stands_for_an_argument_that_is_left_out(empty_store):
    empty_store.call("remember", content="Use backoff.", key=None, tags=None, importance=None)
    memories = empty_store.call("list_memories", scope=None, scopeKey=REPO, status=None, limit=None)
    assert [memory["content"] for memory in memories] == ["Use backoff."]
