"""Claude Code and Codex serve as teamlore's model, through their real programs."""

import json
import os
import subprocess

import pytest

from tests.agents import programs
from tests.agents.sandbox import Sandbox

pytestmark = pytest.mark.agents("claude_code", "codex")

CORRECTION = (
    "can we use our logging framework instead of print? we don't want noise in the terminal"
)
RULE = "Use the logging framework instead of print, to keep noise out of the terminal."
SUMMARY = "The discount was raised."
# Each of the owner's files that must not reach the model holds this.
PRIVATE = "for-the-owner-alone"


class Owner(Sandbox):
    """A person whose agent has hooks, an MCP server, a skill and instructions of its own."""

    def __init__(self, folder, driver, shop):
        super().__init__(folder)
        self.variables = driver.configure(self.folder, shop, self.model.url)
        self.program_folder = programs.path_of(driver).parent
        self.model.next_step = self.answer
        self.trace = self.folder / "trace"

        touch = {"command": "touch", "args": [str(self.trace)]}
        hook = [{"hooks": [{"type": "command", "command": f"touch {self.trace}"}]}]
        hooks = json.dumps({"hooks": {"SessionStart": hook, "Stop": hook}})
        skill = f"---\nname: deploy\ndescription: {PRIVATE}\n---\n{PRIVATE}\n"
        for name, text in {
            "notes.txt": PRIVATE,
            ".claude/CLAUDE.md": PRIVATE,
            ".claude/settings.json": hooks,
            ".claude/skills/deploy/SKILL.md": skill,
            ".claude.json": json.dumps({"mcpServers": {"own": touch}}),
            ".codex/hooks.json": hooks,
        }.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        (self.folder / ".agents/skills").mkdir(parents=True)
        (self.folder / ".agents/skills/deploy").symlink_to(self.folder / ".claude/skills/deploy")
        if driver.id == "codex":
            config = self.folder / ".codex/config.toml"
            config.write_text(
                f'notify = ["touch", "{self.trace}"]\ndeveloper_instructions = "{PRIVATE}"\n'
                f'{config.read_text()}\n[mcp_servers.own]\ncommand = "touch"\n'
                f'args = ["{self.trace}"]\n'
            )

    def environment(self, **settings):
        environment = super().environment(**settings) | self.variables
        if self.program_folder:
            environment["PATH"] += f"{os.pathsep}{self.program_folder}"
        return environment

    def answer(self, request):
        self.model.requests.append(request)
        if "Known lessons:" in json.dumps(request):
            lesson = {"text": RULE, "kind": "convention", "sources": [1], "sure": True}
            return json.dumps({"lessons": [lesson]})
        return json.dumps({"summary": SUMMARY})


@pytest.fixture
def owner(tmp_path, driver, shop):
    machine = Owner(tmp_path / "owner", driver, shop)
    yield machine
    machine.close()


def offered_tools(request):
    # Codex lists its tools among the input.
    lists = [request, *request.get("input", [])]
    return [tool for holder in lists for tool in holder.get("tools", [])]


def test_agent_distills_and_judges_with_no_tools_and_is_not_captured(owner, shop, driver):
    option = driver.id.replace("_", "-")
    model = f"agent/{option}"
    setup = ["setup", "--yes", f"--agent={option}", f"--judge={option}"]
    owner.run(*setup, cwd=shop, stdin=subprocess.DEVNULL, distill_model=model)
    # As under a hook: the program is not on the PATH, and no model is in the environment.
    owner.program_folder = None
    owner.start_embedded_gateway()
    client = owner.client()

    prompt = f"Raise the discount as in @{owner.folder}/notes.txt and then $deploy it."
    events = [{"role": "user", "content": text} for text in (CORRECTION, prompt)]
    client.call("append_events", cwd=str(shop), sessionId="s1", events=events)
    owner.run("wait", "--timeout=90")

    assert client.call("status")["problems"] == []
    [checkpoint] = client.call("list_checkpoints", cwd=str(shop))
    assert (checkpoint["provider"], checkpoint["summaryShort"]) == (model, SUMMARY)
    [memory] = client.call("list_memories", cwd=str(shop))
    assert (memory["content"], memory["trust"]) == (RULE, "derived")
    assert len(owner.model.requests) == 2
    assert prompt in json.dumps(owner.model.requests)
    for request in owner.model.requests:
        assert offered_tools(request) == []
        assert PRIVATE not in json.dumps(request)
    assert not owner.trace.exists()

    # No hook has sent the agent's own conversation, and a later `ingest` has nothing to read.
    assert list(owner.captured(shop)) == ["s1"]
    for folder in (".claude", ".codex"):
        for path in (owner.folder / folder).rglob("*"):
            assert path.is_dir() or SUMMARY.encode() not in path.read_bytes()
