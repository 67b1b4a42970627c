"""An agent's server outlives the worktree that it was started in."""

import shutil

import pytest

from teamlore_cli import main
from tests.support.machine import git, new_checkout
from tests.support.mcp_client import over_stdio, result_of

pytestmark = pytest.mark.anyio


@pytest.fixture
def clone(tmp_path):
    return new_checkout(tmp_path / "clone", f"git@example.test:acme/{tmp_path.name}.git")


@pytest.fixture
def worktree(clone, tmp_path):
    git(clone, "worktree", "add", tmp_path / "tree")
    return tmp_path / "tree"


@pytest.fixture
def removed_working_directory(worktree, monkeypatch):
    monkeypatch.chdir(worktree)
    shutil.rmtree(worktree)


async def test_server_goes_on_with_the_repo_that_it_started_in(shared_laptop, clone, worktree):
    async with over_stdio(shared_laptop, cwd=worktree) as agent:
        git(clone, "worktree", "remove", worktree)
        stored = await result_of(agent, "remember", key="vat", content="VAT is in tax/rates.py.")
        for named in ({}, {"scopeKey": stored["scopeKey"]}, {"repoPath": str(worktree)}):
            assert "VAT is in" in (await result_of(agent, "get_briefing", **named))["text"]
        assert "VAT is in" in str((await agent.call_tool("cx_browse", {})).content)
        relative = await agent.call_tool("get_briefing", {"repoPath": "../clone"})

    assert stored["scopeKey"] == f"example.test/acme/{clone.parent.name}"
    assert "has been removed" in relative.structured_content["error"]["message"]


async def test_server_follows_a_folder_that_was_made_again(shared_laptop, clone, worktree):
    async with over_stdio(shared_laptop, cwd=worktree) as agent:
        git(clone, "worktree", "remove", worktree)
        git(clone, "worktree", "add", "-b", "again", worktree)
        turn = await result_of(agent, "append_raw", sessionId="s", role="user", content="Go on.")
    assert turn["branch"] == "again"


async def test_notes_tools_say_that_their_folder_is_gone(shared_laptop, clone, worktree):
    async with over_stdio(shared_laptop, "--profile", "markdown", cwd=worktree) as agent:
        git(clone, "worktree", "remove", worktree)
        answer = await agent.call_tool("memory_status", {})
    assert "has been removed" in answer.structured_content["error"]["message"]


def test_python_client_needs_no_folder_with_a_scope_key(shared_laptop, removed_working_directory):
    client = shared_laptop.client()
    stored = client.call("remember", scopeKey="python", key="k", content="See tax/rates.py.")
    assert stored["content"] == "See tax/rates.py."


def test_command_says_that_its_folder_is_gone(removed_working_directory, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["teamlore", "resume"])
    with pytest.raises(SystemExit):
        main.main()
    assert "has been removed" in capsys.readouterr().err
