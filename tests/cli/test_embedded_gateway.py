import json
import os
import signal
import socket
import stat
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from teamlore import Client
from teamlore.local.endpoint import gateway_is_alive
from tests.support.services import accepts, eventually, free_port


def count_starts(laptop):
    return (laptop.home / "gateway.log").read_text().count('"serving"')


def test_eight_commands_at_once_start_one_gateway(laptop):
    commands = [laptop.start("status", "--json") for _ in range(8)]
    reports = [json.loads(command.communicate()[0]) for command in commands]

    assert [report["workers"] for report in reports] == [1] * 8
    assert count_starts(laptop) == 1
    assert laptop.address()["url"].startswith("http://127.0.0.1:")
    for name in ("gateway.json", "settings.json", "teamlore.db"):
        assert stat.S_IMODE((laptop.home / name).stat().st_mode) == 0o600

    assert "Stopped" in laptop.run("stop").stdout
    assert "No embedded gateway" in laptop.run("stop").stdout


def test_settings_are_kept_and_a_change_or_an_upgrade_replaces_the_gateway(laptop):
    laptop.run("status", lease_seconds=20)
    assert not laptop.json("status", embedding_model=None)["embeddings"]["enabled"]
    assert count_starts(laptop) == 1

    refused = laptop.run("status", lease_seconds="soon", exit_code=1)
    assert "TEAMLORE_LEASE_SECONDS" in refused.stderr
    laptop.run("status", lease_seconds="")
    assert count_starts(laptop) == 2
    assert json.loads((laptop.home / "settings.json").read_text()) == {"embedding_model": "none"}

    outdated = laptop.address() | {"build": "0.0.1"}
    (laptop.home / "gateway.json").write_text(json.dumps(outdated))
    assert not laptop.json("status", embedding_model=None)["embeddings"]["enabled"]
    assert count_starts(laptop) == 3


def test_client_outlives_a_killed_gateway_and_an_idle_one_exits(laptop, monkeypatch):
    for name, value in laptop.environment().items():
        monkeypatch.setenv(name, value)
    client = Client()
    client.call("append_raw", scopeKey="r", sessionId="s", role="user", content="Hello.")
    port = urlsplit(laptop.address()["url"]).port
    os.kill(laptop.address()["pid"], signal.SIGKILL)
    eventually(lambda: not accepts(port))

    monkeypatch.setenv("TEAMLORE_IDLE_SECONDS", "3")
    assert client.call("distill_checkpoint", scopeKey="r", sessionId="s")["throughSeq"] == 1
    eventually(lambda: not (laptop.home / "gateway.json").exists(), what="the idle exit")


def test_client_sends_nothing_to_the_port_of_a_killed_gateway(laptop, monkeypatch):
    for name, value in laptop.start_embedded_gateway().environment().items():
        monkeypatch.setenv(name, value)
    client = Client()
    client.call("status")
    port = urlsplit(laptop.address()["url"]).port
    os.kill(laptop.address()["pid"], signal.SIGKILL)
    eventually(lambda: not accepts(port) and not gateway_is_alive(laptop.home))
    with socket.create_server(("127.0.0.1", port)) as other_program:
        assert client.call("status")["healthy"]

        other_program.setblocking(False)
        with pytest.raises(BlockingIOError):
            other_program.accept()


def test_home_that_cannot_be_written_is_named_in_one_line(laptop):
    # A mode would not stop root, who often runs the tests.
    (laptop.home / "start.lock").mkdir(parents=True)

    (line,) = laptop.run("status", exit_code=1).stderr.splitlines()

    assert f"Cannot write in {laptop.home}" in line
    (laptop.home / "start.lock").rmdir()


def test_commands_use_a_foreground_gateway(laptop):
    port = free_port()
    server = laptop.start("serve", "--port", port, admin_token="chosen")
    eventually((laptop.home / "gateway.json").exists)

    assert laptop.json("status")["mode"] == "embedded"
    assert laptop.address()["pid"] == server.pid
    assert Client(f"http://127.0.0.1:{port}", "chosen").call("status")["healthy"]
    assert "already serves" in laptop.run("serve", "--port", free_port(), exit_code=1).stderr
    server.terminate()
    assert server.wait(30) == 0


def test_failed_start_names_its_cause(laptop):
    url = f"postgresql://app:hunter2@127.0.0.1:{free_port()}/db"
    error = laptop.run("status", database_url=url, exit_code=1).stderr
    assert "Cannot open the database" in error
    assert "hunter2" not in error
    assert not (laptop.home / "settings.json").exists()
    assert "TEAMLORE_REDIS_URL" in laptop.run("worker", exit_code=1).stderr


def test_client_and_commands_load_nothing_heavy():
    script = "import sys, teamlore, teamlore_cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = {"pydantic", "sqlalchemy", "celery", "fastapi", "mcp", "numpy", "httpx"}
    assert not heavy & set(loaded)
