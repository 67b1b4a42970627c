"""What is particular to Gemini CLI: its extension, its compression and its transcripts' folders."""

import json

import pytest

from tests.agents import scenario, wire_formats
from tests.agents.drivers.gemini_cli import EXTENSION
from tests.agents.model import Script

pytestmark = pytest.mark.agents("gemini_cli")

EDIT_TURNS = [
    ("user", scenario.PROMPT),
    ("tool", "Edited src/cart.py"),
    ("assistant", scenario.REPLY),
]


def install_extension(sandbox, driver, folder):
    sandbox.run_agent(driver, folder, "extensions", "install", EXTENSION, "--consent")


def assert_briefed_and_captured_once(sandbox, driver, checkout, folder):
    sandbox.client().call("remember", cwd=str(checkout), content=scenario.MEMORY)
    search = scenario.look_up(driver)
    steps = [*search, *scenario.edit(driver, checkout), scenario.REPLY]

    requests = sandbox.converse(driver, folder, scenario.PROMPT, steps).requests

    assert requests[0].count(scenario.MEMORY) == 1
    # The search has found it once more.
    assert requests[-1].count(scenario.MEMORY) > 1
    assert list(sandbox.captured(checkout).values()) == [EDIT_TURNS]


@pytest.mark.parametrize("start", ["src", "."])
def test_extension_serves_a_subfolder_and_doubles_nothing(sandbox, shop, driver, start):
    sandbox.set_up(shop, driver)
    install_extension(sandbox, driver, shop)
    assert_briefed_and_captured_once(sandbox, driver, shop, folder=shop / start)


def test_extension_is_idle_until_setup_backfills_a_subfolders_conversation(sandbox, shop, driver):
    install_extension(sandbox, driver, shop)
    subagent = Script("Edit the cart.", [*scenario.edit(driver, shop), "I edited the cart."])
    steps = [*driver.subagent(subagent.prompt), scenario.REPLY]

    conversation = sandbox.converse(driver, shop / "src", scenario.PROMPT, steps, subagent)

    assert "get_briefing" not in conversation.requests[0]
    assert not (sandbox.home / "spool").exists()
    sandbox.set_up(shop, driver)
    assert list(sandbox.captured(shop).values()) == [EDIT_TURNS]


def test_resuming_and_compressing_store_nothing_twice(sandbox, shop, driver, monkeypatch):
    sandbox.set_up(shop, driver)
    sandbox.converse(driver, shop, scenario.PROMPT, scenario.steps(driver, shop))
    # So full a context is compressed before the next request.
    monkeypatch.setattr(wire_formats, "_INPUT_TOKENS", 600_000)
    sandbox.model.play(Script("", [*driver.shell("true"), "It ran."]))

    sandbox.run_agent(driver, shop, *driver.arguments("Run it."), "--resume", "latest")

    records = map(json.loads, driver.transcript(sandbox).read_text().splitlines())
    assert any("Got it." in str(record.get("content")) for record in records)
    [turns] = sandbox.captured(shop).values()
    new_turns = [("user", "Run it."), ("tool", "Ran `true`: passed"), ("assistant", "It ran.")]
    assert turns == scenario.TURNS + new_turns
