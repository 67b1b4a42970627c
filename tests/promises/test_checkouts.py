"""What a release installed in a checkout runs as written, and `setup` still knows it as its own."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import mcp
import pytest

from teamlore_cli.agents import find_agent
from teamlore_cli.setup import commands as agent_commands
from tests.promises import files, placeholders, sample
from tests.support.machine import git, new_checkout
from tests.support.services import eventually

pytestmark = pytest.mark.slow

AGENTS = ["--agent=claude-code", "--agent=codex", "--agent=cursor"]
HOOK_FILES = {"claude_code": ".claude/settings.json", "codex": ".codex/hooks.json"}
GIT_HOOKS = {
    "pre-commit": "About to commit",
    "post-commit": "Committed",
    "post-checkout": "Checked out",
    "post-merge": "Merged",
}


@pytest.fixture(params=["on-path", "off-path"])
def checkout(request, release, tmp_path, monkeypatch):
    """Its files call `teamlore` by name, or through the Python that it was installed in."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    folder = new_checkout(tmp_path / "checkout", f"git@github.com:acme/{tmp_path.name}.git")
    texts = files.read_json(release / f"checkout-{request.param}.json")
    placeholders.restore(folder, texts, placeholders.of_checkout())
    return folder


def hook_commands(checkout, agent):
    """The commands of each event."""
    hooks = json.loads((checkout / HOOK_FILES[agent]).read_text())["hooks"]
    return {
        event: [hook["command"] for group in groups for hook in group["hooks"]]
        for event, groups in hooks.items()
    }


def mcp_servers(checkout):
    return [
        json.loads((checkout / ".mcp.json").read_text())["mcpServers"],
        json.loads((checkout / ".cursor/mcp.json").read_text())["mcpServers"],
        tomllib.loads((checkout / ".codex/config.toml").read_text())["mcp_servers"],
    ]


def run_in_shell(machine, checkout, command, given=""):
    done = subprocess.run(
        command,
        shell=True,
        input=given,
        cwd=checkout,
        env=machine.environment(),
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stderr == ""
    return done.stdout


@pytest.mark.parametrize(
    ("checkout", "agent"),
    [("on-path", "claude_code"), ("off-path", "codex")],
    indirect=["checkout"],
)
def test_hooks_brief_and_capture(running_laptop, checkout, agent):
    client = running_laptop.client()
    here = {"cwd": str(checkout)}
    client.call("remember", here, content="Invoices are numbered without gaps.")
    commands = hook_commands(checkout, agent)

    def fire(event, **given):
        (command,) = commands[event]
        given |= {"hook_event_name": event, "session_id": "c1", **here}
        return run_in_shell(running_laptop, checkout, command, json.dumps(given))

    # A hook says nothing when it runs out of time, as it may on a busy machine.
    assert "without gaps" in eventually(lambda: fire("SessionStart"), what="a briefing")
    fire("UserPromptSubmit", prompt="Add credit notes.")
    fire("Stop", last_assistant_message="They are added.")
    fire("PreCompact", last_assistant_message="The context is full.")
    fire("SessionEnd", last_assistant_message="That is all.")

    def captured():
        events = client.call("list_events", here, sessionId=f"{agent}:c1")
        return [event["content"] for event in events]

    said = ["Add credit notes.", "They are added.", "The context is full.", "That is all."]
    eventually(lambda: captured() == said, what="the conversation")


@pytest.mark.parametrize("checkout", ["on-path"], indirect=True)
def test_git_hooks_record_events(running_laptop, checkout):
    # The release set this along with the hooks.
    git(checkout, "config", "teamlore.githooks", "true")
    for hook in GIT_HOOKS:
        run_in_shell(running_laptop, checkout, f".git/hooks/{hook}")

    def has_recorded_all():
        events = running_laptop.client().call(
            "list_events", cwd=str(checkout), sessionId=sample.LOG_SESSION
        )
        return all(words in str(events) for words in GIT_HOOKS.values())

    eventually(has_recorded_all, what="the events")


@pytest.mark.anyio
@pytest.mark.parametrize("checkout", ["on-path"], indirect=True)
async def test_mcp_servers_start(running_laptop, checkout):
    servers = [by_name["teamlore"] for by_name in mcp_servers(checkout)]
    for command, *arguments in {(server["command"], *server["args"]) for server in servers}:
        parameters = mcp.StdioServerParameters(
            command=command, args=arguments, env=running_laptop.environment(), cwd=checkout
        )
        async with mcp.Client(parameters) as client:
            listing = await client.list_tools()
        assert {"get_briefing", "search", "remember"} <= {tool.name for tool in listing.tools}


def test_setup_again_upgrades_and_adds_no_duplicates(laptop, checkout):
    released_events = {agent: hook_commands(checkout, agent).keys() for agent in HOOK_FILES}
    laptop.run("setup", "--yes", *AGENTS, cwd=checkout)
    laptop.run("git-hooks", "install", *[f"--hook={hook}" for hook in GIT_HOOKS], cwd=checkout)

    for agent, events in released_events.items():
        commands = hook_commands(checkout, agent)
        current = agent_commands.hook_commands(find_agent(agent))
        assert commands.keys() >= events
        assert commands == {event: [command] for event, command in current.items()}
    for servers in mcp_servers(checkout):
        assert list(servers) == ["teamlore"]
        assert servers["teamlore"].items() >= agent_commands.mcp_server().items()
    for hook in GIT_HOOKS:
        assert (checkout / ".git" / "hooks" / hook).read_text().count(f"git-hook {hook}") == 1


def test_remove_takes_everything_out(laptop, checkout):
    assert git(checkout, "status", "--short")
    laptop.run("setup", "--remove", "--yes", cwd=checkout)
    laptop.run("git-hooks", "uninstall", cwd=checkout)

    assert git(checkout, "status", "--short") == ""
    assert [hook for hook in GIT_HOOKS if (checkout / ".git" / "hooks" / hook).exists()] == []


def test_proposal_staged_in_the_notes_can_be_applied(release, laptop, tmp_path):
    checkout = new_checkout(tmp_path / "checkout", sample.REMOTE)
    texts = files.read_json(release / "checkout-notes.json")
    placeholders.restore(checkout, texts, placeholders.of_checkout())

    laptop.run("notes", "apply", "--latest", cwd=checkout)
    assert "card details" in (checkout / ".agent-memory" / "conventions.md").read_text()
