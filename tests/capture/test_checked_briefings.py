"""The hook, `resume`, MCP and the continuity files all check a briefing against git."""

import time

import pytest

from teamlore.errors import InvalidRequest
from teamlore.local import checked_briefing
from teamlore_cli.capture import briefings, context, cues
from teamlore_cli.capture.control import state
from teamlore_cli.capture.places import Place
from teamlore_cli.capture.spool import Spool
from tests.support.harness import REPO
from tests.support.machine import commit, git, new_checkout
from tests.support.mcp_client import over_stdio, result_of
from tests.support.transcripts import Claude

STEP = "Add jitter to the backoff"
MERGED = "This work is merged into main, so it has no next steps."


@pytest.fixture
def anyio_backend():
    return "asyncio"


def work_on_retry(laptop, tmp_path):
    """Return a checkout in which a conversation has left a branch with one step to do."""
    app = new_checkout(tmp_path / "app")
    git(app, "checkout", "-qb", "retry")
    commit(app, {"src/deliver.py": "tries = 5\n"})
    log = Claude(cwd=str(app), branch="retry").user("Make webhook delivery retry.")
    log.edit("src/deliver.py").tool(
        "TodoWrite", {"todos": [{"content": STEP, "status": "pending"}]}
    )
    log.assistant("Delivery now retries five times.")
    laptop.hook("SessionEnd", app, transcript_path=log.write(tmp_path / "c1.jsonl"))
    laptop.uploaded()
    return app


def squash_into_main(app):
    git(app, "checkout", "-q", "main")
    git(app, "merge", "-q", "--squash", "retry")
    git(app, "commit", "-qm", "Retry (#7)")
    git(app, "checkout", "-q", "retry")


@pytest.mark.anyio
async def test_merged_branch_has_no_next_steps_wherever_it_is_briefed(shared_laptop, tmp_path):
    app = work_on_retry(shared_laptop, tmp_path)

    async def briefings_of(session):
        async with over_stdio(shared_laptop, cwd=app) as agent:
            over_mcp = await result_of(agent, "get_briefing", includeSections=True)
        assert over_mcp.keys() == {"text", "tokens", "trace", "sections"}
        assert (STEP in str(over_mcp["sections"])) == (STEP in over_mcp["text"])
        shared_laptop.run("task", "files", tmp_path / "files", cwd=app)
        return [
            shared_laptop.hook("SessionStart", app, session_id=session),
            shared_laptop.run("resume", cwd=app).stdout,
            over_mcp["text"],
            (tmp_path / "files" / "rehydrated" / "latest.md").read_text(),
        ]

    for text in await briefings_of("c2"):
        assert STEP in text
        assert "no new commit" in text
    squash_into_main(app)
    for text in await briefings_of("c3"):
        assert STEP not in text
        assert MERGED in text


def test_cached_briefing_is_checked_too(laptop, tmp_path):
    app = work_on_retry(laptop, tmp_path)
    laptop.run("stop")
    squash_into_main(app)
    text = laptop.hook("SessionStart", app, session_id="c2")
    assert "This briefing was cached" in text
    assert MERGED in text
    assert STEP not in text


class OlderGateway:
    """Passes calls on, but refuses the arguments that came later."""

    def __init__(self, lore, *unknown):
        self._lore = lore
        self._unknown = set(unknown)

    def get_briefing(self, arguments):
        if self._unknown & arguments.keys():
            raise InvalidRequest("Extra inputs are not permitted.")
        return self._lore.call("get_briefing", **arguments)

    def post(self, _path, arguments):
        return {"result": self.get_briefing(arguments)}


@pytest.mark.parametrize("unknown", [["checkout"], ["checkout", "sessionId"]])
def test_older_gateway_still_gives_its_briefing(lore, tmp_path, unknown):
    app = new_checkout(tmp_path / "app")
    seen = {"commit": git(app, "rev-parse", "HEAD")}
    turn = lore.call("append_raw", sessionId="s", role="user", content="Fix it.", metadata=seen)
    commit(app, {"a.py": ""})
    gateway = OlderGateway(lore, *unknown)

    asked = checked_briefing.fetch(gateway.get_briefing, str(app), str(app))
    for_hook = briefings.fetch(
        gateway, Place(turn["scopeKey"]), briefings.Continued("s", memory_ids=[])
    )
    assert "in this checkout: 1 new commit." in asked["text"]
    assert "in this checkout: 1 new commit." in checked_briefing.check(for_hook, str(app))["text"]


def test_each_package_has_a_cached_briefing_of_its_own(tmp_path, monkeypatch):
    class Echo:
        def post(self, _path, arguments):
            return {"result": arguments["checkout"]}

    monkeypatch.setenv("TEAMLORE_HOME", str(tmp_path / "home"))
    app = new_checkout(tmp_path / "app")
    commit(app, {"packages/web/package.json": "{}", "packages/api/package.json": "{}"})
    for folder in ("packages/web", "packages/api", "."):
        briefings.refresh(Spool(), Echo(), "acme/app", "main", str(app / folder))

    def cached(package):
        return briefings.cached(Spool(), Place("acme/app", "main", package=package))["briefing"]

    assert cached("packages/web") == {"defaultBranch": "main", "package": "packages/web"}
    assert cached("packages/api")["package"] == "packages/api"
    assert cached("packages/new")["package"] is None


def test_first_start_in_a_clone_waits_for_the_cues(lore, spool, tmp_path):
    app = new_checkout(tmp_path / "app", f"https://{REPO}.git")
    lore.call("remember", content="Refunds in src/cart.py are in cents.")
    note = {"folder": str(app), "session": "c1", "agent": "claude_code", "at": time.time()}
    context.at_start(spool, note, "startup", state.here())
    assert cues.cached(str(app))["files"] == ["src/cart.py"]
