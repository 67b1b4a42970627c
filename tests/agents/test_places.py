"""Agents work wherever and however they are started."""

import pytest

from tests.agents import scenario
from tests.agents.model import Script
from tests.agents.sandbox import Sandbox
from tests.support.machine import git


@pytest.fixture(autouse=True)
def repo_is_set_up(sandbox, shop, driver):
    sandbox.set_up(shop, driver)
    sandbox.client().call("remember", cwd=str(shop), content=scenario.MEMORY)


def assert_briefing_tools_and_capture_work(sandbox, driver, checkout, folder):
    search = scenario.look_up(driver)
    steps = [*search, *scenario.edit(driver, checkout), scenario.REPLY]

    conversation = sandbox.converse(driver, folder, scenario.PROMPT, steps)

    first_request, *_, last_request = conversation.requests
    assert scenario.MEMORY in first_request
    # The search has found it once more.
    assert last_request.count(scenario.MEMORY) > first_request.count(scenario.MEMORY)
    [turns] = sandbox.captured(checkout).values()
    assert turns == [
        ("user", scenario.PROMPT),
        ("tool", "Edited src/cart.py"),
        ("assistant", scenario.REPLY),
    ]


# Gemini CLI needs its extension for this: see `test_gemini_cli.py`.
@pytest.mark.agents("claude_code", "codex", "copilot_cli", "opencode")
def test_agent_started_in_a_subfolder(sandbox, shop, driver):
    assert_briefing_tools_and_capture_work(sandbox, driver, shop, folder=shop / "src")


def test_agent_started_in_a_linked_worktree(sandbox, shop, driver, tmp_path):
    worktree = tmp_path / "discount"
    git(shop, "worktree", "add", "-q", worktree)

    assert_briefing_tools_and_capture_work(sandbox, driver, worktree, folder=worktree)


def test_agent_started_with_a_bare_path(sandbox, shop, driver):
    sandbox.is_teamlore_on_path = False

    assert_briefing_tools_and_capture_work(sandbox, driver, shop, folder=shop)


def test_file_that_a_subagent_edits_is_captured(sandbox, shop, driver):
    subagent = Script("Edit the cart.", [*scenario.edit(driver, shop), "I edited the cart."])
    steps = [*driver.subagent(subagent.prompt), scenario.REPLY]

    sandbox.converse(driver, shop, scenario.PROMPT, steps, subagent)

    [turns] = sandbox.captured(shop).values()
    assert turns == [
        ("user", scenario.PROMPT),
        ("tool", "Edited src/cart.py"),
        ("assistant", scenario.REPLY),
    ]


@pytest.fixture
def teammate(tmp_path):
    machine = Sandbox(tmp_path / "teammate")
    machine.is_teamlore_on_path = False
    yield machine
    machine.close()


# Only these two tell how their hooks ended.
@pytest.mark.agents("claude_code", "codex")
def test_hooks_are_silent_for_a_teammate_without_teamlore(teammate, shop, driver, tmp_path):
    clone = tmp_path / "clone"
    git(tmp_path, "clone", "-q", shop, clone)

    conversation = teammate.converse(driver, clone, "Say hello.", ["Hello."])

    assert set(driver.hook_results(conversation.output)) == {
        ("SessionStart", True),
        ("UserPromptSubmit", True),
        ("Stop", True),
    }
    assert not teammate.home.exists()
