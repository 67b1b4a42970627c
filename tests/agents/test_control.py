"""A person's control over capture, in the agents' own programs."""

import pytest

from tests.agents.model import Script
from tests.capture.live import PLANTED

NOTICE = "teamlore captures your conversations in this repo."


def go_on(sandbox, driver, shop, prompt, steps, *options):
    """Give Claude Code's latest conversation one more prompt."""
    sandbox.uploaded()
    script = Script(prompt, steps)
    sandbox.model.play(script)
    sandbox.run_agent(driver, shop, *driver.arguments(prompt), "--continue", *options)
    assert not script.steps_left


@pytest.mark.agents("claude_code")
def test_paused_stretch_is_absent_and_the_turns_around_it_are_there(sandbox, shop, driver):
    sandbox.set_up(shop, driver)
    sandbox.converse(driver, shop, "Ask before.", ["Answer before."])

    sandbox.run("pause", cwd=shop)
    work = [*driver.shell(f"ls {PLANTED}"), *driver.plan(PLANTED)]
    go_on(sandbox, driver, shop, f"Look at {PLANTED}.", [*work, f"No {PLANTED}."])
    # The pause ends while this answer is being written.
    steps = [*driver.shell("teamlore unpause"), *work, f"Still no {PLANTED}."]
    go_on(sandbox, driver, shop, f"Unpause, and look at {PLANTED} again.", steps)
    go_on(sandbox, driver, shop, "Ask between.", [*driver.plan("Test"), "Answer between."])

    sandbox.settings["capture"] = "off"
    go_on(sandbox, driver, shop, f"Forget {PLANTED}.", [f"I forgot {PLANTED}."])
    del sandbox.settings["capture"]
    go_on(sandbox, driver, shop, "Ask after.", ["Answer after."])
    transcript = driver.transcript(sandbox)
    go_on(sandbox, driver, shop, "Ask the fork.", ["Answer the fork."], "--fork-session")
    sandbox.uploaded()
    sandbox.run("ingest", transcript.parent, "--wait")

    sessions = sandbox.captured(shop)
    assert [text for _, text in sessions.pop(f"claude_code:{transcript.stem}")] == [
        *("Ask before.", "Answer before."),
        *("Ask between.", "Plan: Test (to do)", "Answer between."),
        *("Ask after.", "Answer after."),
    ]
    [fork] = sessions.values()
    assert fork[-2:] == [("user", "Ask the fork."), ("assistant", "Answer the fork.")]
    assert PLANTED in transcript.read_text()
    assert PLANTED.encode() not in sandbox.on_disk()


def test_first_conversation_shows_the_person_one_line(sandbox, shop, driver):
    sandbox.set_up(shop, driver)

    screen = sandbox.watch_screen(driver, shop, "Good morning.", until=NOTICE)
    second = sandbox.converse(driver, shop, "Say hello.", ["Hello."])

    assert "".join(NOTICE.split()) in screen
    assert NOTICE not in second.output
    assert NOTICE not in second.requests[0]


def test_run_with_capture_off_stores_nothing_not_even_by_a_tool(sandbox, shop, driver):
    sandbox.set_up(shop, driver)
    if driver.id == "codex":
        # Codex would cancel a tool that writes, since nobody is there to approve it.
        settings = shop / ".codex" / "config.toml"
        approval = 'default_tools_approval_mode = "approve"\nenv_vars'
        settings.write_text(settings.read_text().replace("env_vars", approval))
    sandbox.settings["capture"] = "off"
    steps = [*driver.mcp("remember", {"content": f"Use {PLANTED}."}), f"Not {PLANTED}."]

    conversation = sandbox.converse(driver, shop, f"Remember {PLANTED}.", steps)
    del sandbox.settings["capture"]
    # This reads the repo's past transcripts.
    sandbox.run("setup", "--yes", f"--agent={driver.id.replace('_', '-')}", cwd=shop)

    assert "teamlore's capture is off, because TEAMLORE_CAPTURE" in conversation.requests[-1]
    assert not [name for name in sandbox.captured(shop) if name.startswith(driver.id)]
    assert PLANTED.encode() not in sandbox.on_disk()
