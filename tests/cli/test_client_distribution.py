"""teamlore-client, installed beside nothing but the libraries that it declares."""

import json
import shutil
import subprocess
import tomllib

import pytest

from teamlore import __version__
from tests.support import installing
from tests.support.machine import Machine, new_checkout
from tests.support.mcp_client import over_stdio, result_of
from tests.support.services import eventually
from tests.support.transcripts import ROOT, SAMPLES, Claude

pytestmark = pytest.mark.slow

ADVICE = "Run `teamlore login` to use your team's gateway, or install teamlore"
IMPORT_EVERY_MODULE = """
import importlib, pkgutil, teamlore, teamlore_cli
for package in (teamlore, teamlore_cli):
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        if module.name not in ("teamlore_cli.__main__", "teamlore_cli.hosting"):
            importlib.import_module(module.name)
"""


def project_in(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


CLIENT = project_in(ROOT / "packaging" / "client")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("client")
    source = installing.copy_sources(folder / "source")
    wheel = installing.build_wheel(source / "packaging" / "client", folder)
    assert wheel.name.startswith(f"teamlore_client-{__version__}-")
    target = folder / "installed"
    installing.install(wheel, target)
    shutil.rmtree(source)
    dependencies = installing.link_dependencies(CLIENT["dependencies"], folder / "dependencies")
    python = installing.new_interpreter(folder / "environment", target, dependencies)
    return [str(python), str(target / "bin" / "teamlore")]


@pytest.fixture
def member(program, tmp_path):
    """The machine of a person who has only the client."""
    machine = Machine(tmp_path / "member", program)
    yield machine
    machine.close()


@pytest.fixture
def app(tmp_path):
    return new_checkout(tmp_path / "app", "git@github.com:acme/api.git")


def finish_a_conversation(machine, app):
    conversation = Claude(cwd=str(app)).user("Rename the ledger table.").assistant("Renamed it.")
    transcript = conversation.write(machine.folder / "c1.jsonl")
    machine.hook("SessionEnd", app, transcript_path=transcript)


def test_client_is_declared_like_the_full_distribution():
    full = project_in(ROOT)
    assert set(CLIENT["dependencies"]) < set(full["dependencies"])
    assert CLIENT["scripts"] == full["scripts"]
    assert CLIENT["requires-python"] == full["requires-python"]


def test_every_module_imports_and_the_server_side_does_not(program):
    def errors_of(script):
        command = [program[0], "-I", "-c", script]
        return subprocess.run(command, capture_output=True, text=True).stderr

    assert errors_of(IMPORT_EVERY_MODULE) == ""
    for module in ("teamlore.db", "teamlore.settings", "teamlore_gateway", "sqlalchemy", "celery"):
        assert f"No module named '{module}'" in errors_of(f"import {module}")


@pytest.mark.parametrize(
    "command",
    [["serve"], ["worker"], ["flower"], ["migrate"], ["resume"], ["export"], ["ingest", SAMPLES]],
    ids=lambda command: command[0],
)
def test_command_that_needs_the_server_side_says_what_to_do(member, command):
    (line,) = member.run(*command, exit_code=1).stderr.splitlines()
    assert ADVICE in line


def test_doctor_says_what_to_do(member):
    findings = member.json("doctor", exit_code=1)
    (fault,) = [finding for finding in findings if not finding["ok"]]
    assert ADVICE in fault["fix"]


def test_uploader_without_a_login_says_what_to_do_and_keeps_the_turns(member, app):
    finish_a_conversation(member, app)
    log = member.home / "capture.log"
    eventually(lambda: log.exists() and ADVICE in log.read_text())
    outbox = member.home / "spool" / "embedded" / "outbox"
    assert any("Rename the ledger table." in file.read_text() for file in outbox.iterdir())


@pytest.mark.anyio
async def test_member_logs_in_sets_up_captures_resumes_and_serves_mcp(member, app, laptop):
    laptop.run("status")
    gateway = laptop.address()
    member.run("login", gateway["url"], token=gateway["token"])

    member.run("setup", "--yes", "--agent", "claude-code", "--agent", "codex", cwd=app)
    assert "teamlore" in json.loads((app / ".mcp.json").read_text())["mcpServers"]

    finish_a_conversation(member, app)
    member.uploaded()
    assert "Rename the ledger table." in member.hook("SessionStart", app, session_id="c2")

    member.run("ingest", SAMPLES, "--repo", "r", "--wait")
    assert "Honour Retry-After on 429" in member.run("resume", "--repo", "r").stdout

    async with over_stdio(member, cwd=app) as agent:
        briefing = await result_of(agent, "get_briefing")
    assert "Rename the ledger table." in briefing["text"]
    assert not (member.home / "capture.log").exists()

    purge = member.start("purge", "--text", "--yes", stdin=subprocess.PIPE)
    purge.communicate("ledger table", timeout=60)
    memory = {"scopeKey": "r", "key": "k", "content": "The ledger table is renamed."}
    member.run("call", "remember", json.dumps(memory))
    stored = laptop.client().call("get_memory", scopeKey="r", key="k")
    assert stored["content"] == "The [REDACTED:erased] is renamed."
