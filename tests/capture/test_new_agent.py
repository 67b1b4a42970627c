"""A new agent takes one module in `teamlore_cli.agents`, and one line in `AGENT_NAMES`."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.machine import Machine, git, new_checkout

# Python runs it at the start of every process, and so in the hooks' uploader too.
SITE_CUSTOMIZE = """
from teamlore.common import agent_names
from teamlore_cli import agents

agent_names.AGENT_NAMES += (agent_names.AgentName("toy", "Toy"),)
agents.__path__.append(__file__.removesuffix("sitecustomize.py"))
"""


@pytest.fixture
def machine(shared_laptop, tmp_path, monkeypatch):
    """A machine whose teamlore has the toy agent. Its gateway has never heard of it."""
    shared_laptop.run("status")
    address = shared_laptop.address()

    additions = tmp_path / "additions"
    additions.mkdir()
    (additions / "sitecustomize.py").write_text(SITE_CUSTOMIZE)
    (additions / "toy.py").symlink_to(Path(__file__).with_name("toy_agent.py"))
    monkeypatch.setenv("PYTHONPATH", str(additions))

    machine = Machine(tmp_path / "machine", url=address["url"], token=address["token"])
    yield machine
    machine.close()


@pytest.fixture
def app(tmp_path):
    return new_checkout(tmp_path / "app", f"git@example.com:acme/{tmp_path.name}.git")


def write_chat(path, *texts):
    """Write the whole document again. Its first field changes each time."""
    messages = [{"id": text, "role": "user", "text": text} for text in texts]
    document = {"length": len(texts), "toyChat": "t1", "messages": messages}
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(document, indent=2))
    return path


def stored_texts(machine, **scope):
    events = machine.client().call("list_events", scope, sessionId="toy:t1")
    return [event["content"] for event in events]


def run_hook(machine, event_name, **payload):
    process = machine.start("hook", event_name, "--agent", "toy", stdin=subprocess.PIPE)
    stdout, _ = process.communicate(json.dumps(payload, default=str))
    return stdout


def test_edits_of_one_file_compose_and_remove_undoes_them(machine, app):
    (machine.folder / ".toy").mkdir()
    done = machine.run("setup", "--yes", "--no-backfill", cwd=app)
    assert "Wind the toy up." in done.stdout

    settings = json.loads((app / ".toy/settings.json").read_text())
    (group,) = settings["hooks"]["answered"]
    assert " hook answered --agent toy " in group["hooks"][0]["command"]
    assert settings["mcpServers"].keys() == {"teamlore"}

    machine.run("setup", "--yes", "--remove", cwd=app)
    assert git(app, "status", "--short") == ""


def test_rewritten_document_is_read_on_from_its_own_cursor(machine, tmp_path):
    chats = tmp_path / "chats"
    path = write_chat(chats / "chat.json", "One.", "Two.")
    (report,) = machine.json("ingest", chats, "--repo", "toys")["files"]
    assert (report["agent"], report["added"]) == ("toy", 2)

    half_written = write_chat(path, "One.", "Two.", "Three.").read_text()[:-20]
    path.write_text(half_written)
    assert machine.json("ingest", chats, "--repo", "toys")["skipped"] == {"damaged_lines": 1}

    write_chat(path, "One.", "Two.", "Three.")
    grown = machine.json("ingest", chats, "--repo", "toys")
    assert (grown["added"], grown["duplicates"]) == (1, 0)
    assert stored_texts(machine, scopeKey="toys") == ["One.", "Two.", "Three."]


def test_hooks_capture_and_brief_in_the_agents_own_terms(machine, app, tmp_path):
    path = write_chat(tmp_path / "chat.json", "Rename the flag.")
    assert run_hook(machine, "answered", folder=app, chat="t1", file=path) == ""
    machine.uploaded()
    assert stored_texts(machine, cwd=str(app)) == ["Rename the flag."]

    reply = json.loads(run_hook(machine, "begin", folder=app, chat="t2"))
    assert "Rename the flag." in reply["context"]


def test_hooks_are_recognised_whatever_their_events_are_called(machine, app):
    (machine.folder / ".toy").mkdir()
    path = app / ".toy/settings.json"
    machine.run("setup", "--yes", "--no-backfill", cwd=app)
    settings = json.loads(path.read_text())
    assert settings["hooks"].keys() >= {
        "before-compaction",
        "prompt.sent",
        "chat:end",
        "window closed",
    }

    machine.run("setup", "--yes", "--no-backfill", cwd=app)
    assert json.loads(path.read_text()) == settings

    path.write_text(json.dumps(settings | {"theme": "dark"}))
    machine.run("setup", "--yes", "--remove", cwd=app)
    assert json.loads(path.read_text()) == {"theme": "dark"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"toyChat": "t0", "messages": [{"id": "1", "text": "Hi."}]}', "KeyError: 'role'"),
        (b'{"toyChat": "t0", "messages": [{"id": "1", "text": "Hi.", "role": 7}]}', "role 7"),
        (b'{"toyChat": "t0", "messages": 7}', "TypeError"),
        (b'{"toyChat": "\xff', "UnicodeDecodeError"),
    ],
)
def test_reader_that_raises_fails_only_its_own_file(machine, tmp_path, content, cause):
    chats = tmp_path / "chats"
    write_chat(chats / "good.json", "One.", "Two.")
    damaged = chats / "damaged.json"
    damaged.write_bytes(content)

    done = machine.run("ingest", chats, "--repo", tmp_path.name, "--json", exit_code=1)
    (error,) = json.loads(done.stdout)["errors"]
    assert error.startswith(f"Cannot read {damaged}: it is damaged")
    assert cause in error
    assert "Traceback" not in done.stderr
    assert stored_texts(machine, scopeKey=tmp_path.name) == ["One.", "Two."]


def test_help_names_the_agent(machine):
    assert "Toy" in machine.run("ingest", "--help").stdout
