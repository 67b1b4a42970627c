"""The commands that `setup` writes run on any machine, with or without teamlore on the PATH."""

import json
import shutil
import subprocess
import sys

import mcp
import pytest

from teamlore_cli import program
from teamlore_cli.agents import all_agents, find_agent
from teamlore_cli.setup import commands
from tests.support.machine import new_checkout

BARE_PATH = "/usr/bin:/bin"
SHELLS = [shell for shell in ("sh", "bash", "zsh") if shutil.which(shell)]
STOP = commands.hook_commands(find_agent("codex"))["Stop"]


def run(shell, home, path=BARE_PATH):
    done = subprocess.run(
        [shutil.which(shell), "-c", STOP],
        env={"HOME": str(home), "PATH": path},
        input="{}",
        capture_output=True,
        text=True,
    )
    return done.returncode, done.stdout, done.stderr


def write_program(path, name):
    """Write a program that prints its name, its arguments and its input."""
    path.parent.mkdir(parents=True)
    path.write_text(f'#!/bin/sh\necho {name} "$@"\ncat\n')
    path.chmod(0o755)
    return path


@pytest.fixture
def home(tmp_path, monkeypatch):
    folder = tmp_path / "a home's $name"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.mark.parametrize("shell", SHELLS)
def test_hook_is_silent_without_teamlore_and_after_it_is_uninstalled(shell, home, monkeypatch):
    assert run(shell, home) == (0, "", "")
    monkeypatch.setattr(sys, "executable", str(home / "removed" / "python"))
    program.install_launcher()
    assert run(shell, home) == (0, "", "")


@pytest.mark.parametrize("shell", SHELLS)
def test_hook_prefers_the_path_and_falls_back_on_the_launcher(shell, home, monkeypatch):
    python = write_program(home / "my venv" / "python", "python")
    monkeypatch.setattr(sys, "executable", str(python))
    program.install_launcher()
    assert run(shell, home) == (0, "python -P -m teamlore_cli hook Stop --agent codex\n{}", "")

    on_path = write_program(home / "bin" / "teamlore", "teamlore")
    result = run(shell, home, path=f"{on_path.parent}:{BARE_PATH}")
    assert result == (0, "teamlore hook Stop --agent codex\n{}", "")


def test_launcher_keeps_the_home_private_and_warns_if_it_cannot_be_written(home, capsys):
    program.install_launcher()
    assert (home / ".teamlore").stat().st_mode & 0o777 == 0o700

    program.launcher().unlink()
    program.launcher().mkdir()
    program.install_launcher()
    assert "Cannot write" in capsys.readouterr().err


def test_files_are_the_same_whoever_runs_setup(home, monkeypatch):
    def written():
        return [edit.add(None) for agent in all_agents() for edit in agent.edits()]

    mine = written()
    monkeypatch.setenv("PATH", BARE_PATH)
    monkeypatch.setenv("HOME", "/home/teammate")
    monkeypatch.setattr(sys, "executable", "/opt/python")
    assert written() == mine


def test_login_leaves_the_launcher(laptop, shared_laptop):
    address = shared_laptop.address()
    laptop.run("login", address["url"], token=address["token"])
    launcher = laptop.home / "bin" / "teamlore"
    assert subprocess.run([launcher, "--help"], capture_output=True).returncode == 0


@pytest.mark.anyio
async def test_server_starts_on_a_bare_path(shared_laptop, tmp_path):
    app = new_checkout(tmp_path / "app")
    shared_laptop.run("setup", "--yes", "--agent=claude-code", cwd=app)
    server = json.loads((app / ".mcp.json").read_text())["mcpServers"]["teamlore"]
    environment = {"HOME": str(shared_laptop.folder), "PATH": BARE_PATH}
    async with mcp.Client(mcp.StdioServerParameters(**server, env=environment, cwd=app)) as client:
        listing = await client.list_tools()
    assert "get_briefing" in {tool.name for tool in listing.tools}
