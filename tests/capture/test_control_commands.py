"""Pausing, privacy and `whoami` as a person meets them: real hooks, commands and gateways."""

import shutil
import subprocess

import pytest
import sqlalchemy

from teamlore import Client
from teamlore_cli.capture.control import repo_file
from teamlore_cli.capture.control.exclusions import MARKER
from tests.capture.live import PLANTED, LiveClaude, as_text, exchanges
from tests.support import mcp_client
from tests.support.machine import commit, git, new_checkout
from tests.support.services import free_port

REPO = "example.com/acme/app"


@pytest.fixture
def app(tmp_path):
    return new_checkout(tmp_path / "app", f"https://{REPO}.git")


@pytest.fixture(params=["sqlite", "postgresql"])
def deployment(request, provider):
    """A machine whose gateway has a model, which also makes the vectors."""
    machine = request.getfixturevalue("laptop" if request.param == "sqlite" else "team")
    machine.settings |= provider.settings | {
        "embedding_model": "openai/scripted-vectors",
        "embedding_api_base": provider.url,
        "embedding_api_key": "key-for-tests",
        "embedding_price": "1,0",
    }
    if request.param == "sqlite":
        return machine.start_embedded_gateway()
    machine.start_worker()
    machine.start_gateway()
    return machine


def stored(machine, session="claude_code:c1", **arguments):
    events = machine.client().call("list_events", scopeKey=REPO, sessionId=session, **arguments)
    return [event["content"] for event in events]


def converse(machine, log, path, text, session="c1", before_reply=None, **settings):
    """Play one prompt and its reply through the hooks."""
    folder = log.common["cwd"]
    called = {"transcript_path": path, "session_id": session, "settings": settings}
    machine.hook("UserPromptSubmit", folder, prompt=f"Ask {text}.", **called)
    log.user(f"Ask {text}.").write(path)
    if before_reply:
        before_reply()
    if text == PLANTED:
        failure = {"tool_input": {"command": f"make {PLANTED}"}, "error": f"error: no {PLANTED}"}
        machine.hook("PostToolUseFailure", folder, tool_name="Bash", **failure, **called)
        log.bash(f"make {PLANTED}", failure["error"], error=True).edit(f"{PLANTED}.py")
        log.tool("TaskCreate", {"subject": PLANTED}, "Task #1 created")
    log.assistant(f"Answer {text}.").write(path)
    machine.hook("Stop", folder, last_assistant_message=f"Answer {text}.", **called)


def every_byte(machine):
    """Return all files of teamlore's folder, and every row of a PostgreSQL store."""
    files = [path.read_bytes() for path in machine.home.rglob("*") if path.is_file()]
    if url := machine.settings.get("database_url"):
        files += [machine.log.read_bytes(), machine.run("export").stdout.encode()]
        files.append(dump_of(url))
    return b"".join(files)


def dump_of(url):
    engine = sqlalchemy.create_engine(url.replace("postgresql://", "postgresql+psycopg://"))
    tables = sqlalchemy.MetaData()
    tables.reflect(engine)
    with engine.connect() as connection:
        rows = [connection.execute(table.select()).all() for table in tables.tables.values()]
    engine.dispose()
    return as_text([tuple(row) for table in rows for row in table]).encode()


@pytest.mark.slow
def test_word_typed_in_a_pause_or_with_capture_off_is_nowhere(deployment, provider, app, tmp_path):
    machine = deployment
    log = LiveClaude(cwd=str(app))
    path = tmp_path / "transcripts" / "c1.jsonl"
    machine.hook("SessionStart", app, transcript_path=path, source="startup")
    converse(machine, log, path, "first")

    machine.run("pause", cwd=app)
    converse(machine, log, path, PLANTED)
    hookless = LiveClaude("hookless", str(app)).exchange(PLANTED)
    hookless.write(path.with_name("hookless.jsonl"))
    machine.run("cycle", cwd=app)
    git(app, "commit", "--allow-empty", "-m", f"Try {PLANTED}, because it is quicker")
    machine.run("git-hook", "post-commit", cwd=app, stdin=subprocess.DEVNULL)
    converse(machine, log, path, PLANTED, before_reply=lambda: machine.run("unpause", cwd=app))
    converse(machine, log, path, "second")

    off = {"capture": "off"}
    machine.hook("SessionStart", app, transcript_path=path, source="resume", settings=off)
    converse(machine, log, path, PLANTED, **off)
    machine.hook("SessionStart", app, transcript_path=path, source="resume")
    converse(machine, log, path, "third")
    machine.hook("SessionEnd", app, transcript_path=path)
    machine.uploaded()
    assert stored(machine) == exchanges("first", "second", "third")

    log.fork("fork").exchange("fourth").write(path.with_name("fork.jsonl"))
    copy = shutil.copy(path, tmp_path / "copy.jsonl")
    report = machine.run("ingest", path.parent, "--git", app, "--wait").stdout
    machine.run("ingest", copy, "--repo", "example.com/acme/other", "--wait")

    assert "capture was paused or off" in report
    assert stored(machine) == exchanges("first", "second", "third")
    assert stored(machine, "claude_code:fork") == exchanges("fourth")
    assert machine.client().call("list_snapshots", scopeKey=REPO) == []
    for place in (every_byte(machine).decode(errors="replace"), as_text(provider.requests)):
        assert "Ask third." in place
        assert PLANTED not in place


def test_state_is_changed_and_shown_without_a_gateway(laptop, app, tmp_path):
    url = f"http://127.0.0.1:{free_port()}"
    laptop.settings |= {"url": url, "token": "made-up"}

    assert f"paused in {REPO}" in laptop.run("pause", cwd=app).stdout
    assert laptop.json("whoami", cwd=app) == {
        "gateway": url,
        **dict.fromkeys(["name", "capabilities", "scopes", "expiresAt"]),
        "capture": {"state": "paused", "source": "repo", "problem": None},
    }
    assert "--everywhere" in laptop.run("pause", exit_code=1).stderr
    laptop.run("pause", "--everywhere")
    assert "`teamlore unpause --everywhere`" in laptop.run("unpause", cwd=app).stdout
    assert "is on" in laptop.run("unpause", "--everywhere", cwd=app).stdout
    assert "no teammate" in laptop.run("capture", "private", cwd=app).stdout
    assert "'of'" in laptop.run("capture", cwd=app, capture="of", exit_code=1).stdout
    assert "'of'" in laptop.run("ingest", tmp_path, capture="of", exit_code=1).stderr


def test_setup_login_and_whoami_say_who_reads(laptop, app):
    laptop.start_embedded_gateway()
    setup = laptop.run("setup", "--yes", "--no-backfill", "--agent", "codex", cwd=app).stdout
    assert "the store on this machine, where only you can read them" in setup
    assert "TEAMLORE_CAPTURE" in (app / ".codex" / "config.toml").read_text()

    url = laptop.address()["url"]
    grant = {"name": "writer", "capabilities": ["read", "write"], "scopes": [f"repo:{REPO}"]}
    token = laptop.client().call("create_token", grant)["token"]
    login = laptop.run("login", url, token=token).stdout

    assert f"{url}, where everyone with access to the repo can read them" in login
    assert "`teamlore pause`" in login
    assert laptop.run("whoami", cwd=app).stdout.splitlines()[:4] == [
        f"Gateway  {url}",
        "Name     writer",
        f"Rights   read, write in repo:{REPO}",
        "Capture  on, because that is the default.",
    ]


def test_ingest_follows_the_default_and_the_repos_list(laptop, app, tmp_path):
    laptop.start_embedded_gateway()
    listed = f"capture: private\npath: {PLANTED}/\ntext: Falcon\n"
    files = {"CLAUDE.md": "Never mention Falcon.", f"{PLANTED}/CLAUDE.md": "Keep these out."}
    commit(app, {repo_file.NAME: listed, **files})
    git(app, "commit", "--amend", "-m", "Add notes on Falcon, because agents need them")
    log = LiveClaude(cwd=str(app)).exchange("Falcon").edit(f"{PLANTED}/a.py")
    path = log.write(tmp_path / "c1.jsonl")

    report = laptop.run("ingest", path, "--git", app, "--wait").stdout

    assert f"Left out 1 fact about paths in {repo_file.NAME}." in report
    assert stored(laptop) == exchanges(MARKER)
    assert PLANTED.encode() not in laptop.on_disk()
    assert b"falcon" not in laptop.on_disk().lower()
    grant = {"name": "teammate", "capabilities": ["read"], "scopes": [f"repo:{REPO}"]}
    teammate = Client(laptop.address()["url"], laptop.client().call("create_token", grant)["token"])
    assert teammate.call("list_sessions", scopeKey=REPO) == []

    (app / repo_file.NAME).write_text("path secrets/")
    log.exchange("later").write(path)
    assert "line 1: " in laptop.run("ingest", path, exit_code=1).stderr
    assert "line 1: " in laptop.run("ingest", "--git", app, exit_code=1).stderr


@pytest.mark.anyio
async def test_relay_holds_writes_to_the_state_of_capture(laptop, app, tmp_path):
    laptop.start_embedded_gateway()
    (app / repo_file.NAME).write_text("text: Falcon")

    def memories(scope):
        found = laptop.client().call("list_memories", scope=scope, scopeKey=REPO)
        return sorted(memory["content"] for memory in found)

    async with mcp_client.over_stdio(laptop, "--profile", "all", cwd=app) as agent:
        await mcp_client.result_of(agent, "remember", content="Falcon ships on Fridays.")

        laptop.run("pause", cwd=app)
        refused = await agent.call_tool("remember", {"content": PLANTED})
        assert "Nothing was stored. teamlore's capture is paused" in refused.content[0].text
        assert await mcp_client.result_of(agent, "search", query="Fridays")
        laptop.run("unpause", cwd=app)

        # The relay has no variable, as when a private conversation is resumed.
        called = {"transcript_path": tmp_path / "c1.jsonl"}
        laptop.hook("SessionStart", app, settings={"capture": "private"}, **called)
        laptop.hook("UserPromptSubmit", app, prompt="yes", **called)
        await mcp_client.result_of(agent, "remember", content="Resumed.")
        laptop.hook("Stop", app, **called)
        await mcp_client.result_of(agent, "remember", content="Open again.")

        laptop.run("capture", "private", cwd=app)
        await mcp_client.result_of(agent, "remember", content="Mine.")
        for tool, arguments in [
            ("remember", {"content": PLANTED, "scope": "shared"}),
            ("memforge_add", {"agent_id": "a", "content": PLANTED}),
        ]:
            refused = await agent.call_tool(tool, arguments)
            assert "This conversation is private" in refused.content[0].text

    assert memories("repo") == ["Open again.", f"{MARKER} ships on Fridays."]
    assert memories("private") == ["Mine.", "Resumed."]
    assert PLANTED.encode() not in laptop.on_disk()
