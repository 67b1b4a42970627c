"""Hooks that are slow, killed, doubled, or run on a machine that is in trouble."""

import json
import os
import shutil
import signal
import socket
import subprocess

import pytest
from filelock import FileLock

from teamlore_cli.capture import repeats
from teamlore_cli.capture.spool import Spool
from tests.support.machine import git, new_checkout
from tests.support.services import eventually
from tests.support.transcripts import Claude

SECRET = "sk-ant-" + "a1B2" * 8


@pytest.fixture
def app(tmp_path):
    return new_checkout(tmp_path / "app", f"git@example.com:acme/{tmp_path.name}.git")


def events(machine, checkout):
    return machine.client().call("list_events", cwd=str(checkout), sessionId="claude_code:c1")


def turns(machine, checkout):
    return [event["content"] for event in events(machine, checkout)]


class StalledGit:
    """A git on the PATH that waits for `release`, as on a machine with no processor to spare."""

    def __init__(self, folder, monkeypatch):
        self._caller_file = folder / "caller"
        self._release_file = folder / "released"
        script = folder / "bin" / "git"
        script.parent.mkdir()
        script.write_text(
            "#!/bin/sh\n"
            f"echo $PPID > {self._caller_file}\n"
            f"until [ -e {self._release_file} ]; do sleep 0.02; done\n"
            f'exec {shutil.which("git")} "$@"\n'
        )
        script.chmod(0o755)
        monkeypatch.setenv("PATH", str(script.parent), prepend=os.pathsep)

    def caller(self):
        """Wait until git is called, and return the id of the process that waits for it."""
        return int(eventually(lambda: self._caller_file.exists() and self._caller_file.read_text()))

    def release(self):
        self._release_file.touch()


@pytest.mark.parametrize("is_killed", [False, True])
def test_note_is_written_before_anything_slow(shared_laptop, app, tmp_path, monkeypatch, is_killed):
    head = git(app, "rev-parse", "HEAD")
    reply = f"Done with {SECRET}."
    path = Claude(cwd=str(app)).user("Go on.").assistant(reply).write(tmp_path / "c1.jsonl")
    stalled_git = StalledGit(tmp_path, monkeypatch)

    try:
        shared_laptop.hook("Stop", app, transcript_path=path, last_assistant_message=reply)
        waiting_process = stalled_git.caller()
        (note,) = shared_laptop.home.glob("spool/*/notes/*.json")
        assert json.loads(note.read_text())["transcript"] == str(path)
        assert SECRET.encode() not in shared_laptop.on_disk()
        if is_killed:
            os.kill(waiting_process, signal.SIGKILL)
    finally:
        stalled_git.release()
    shared_laptop.run("wait")
    shared_laptop.uploaded()

    assert turns(shared_laptop, app) == ["Go on.", "Done with [REDACTED:api_key]."]
    commit = events(shared_laptop, app)[-1]["metadata"].get("commit")
    assert commit == (None if is_killed else head)


def test_wait_catches_up_on_a_conversation_that_only_a_prompt_named(shared_laptop, app, tmp_path):
    path = tmp_path / "c1.jsonl"
    shared_laptop.hook("UserPromptSubmit", app, prompt="Go on.", transcript_path=path)
    Claude(cwd=str(app)).user("Go on.").assistant("Done.").write(path)

    shared_laptop.run("wait")

    assert turns(shared_laptop, app) == ["Go on.", "Done."]


def test_plugin_does_nothing_in_a_repo_that_was_not_set_up(laptop, app):
    for event in ("SessionStart", "UserPromptSubmit", "Stop"):
        assert laptop.hook(event, app, "--plugin", prompt="Go on.", transcript_path="t") == ""
    assert not laptop.home.exists()


def test_plugin_and_repo_hooks_together_brief_and_capture_once(shared_laptop, app):
    shared_laptop.run("setup", "--yes", "--no-backfill", "--agent", "claude-code", cwd=app)
    shared_laptop.client().call("remember", cwd=str(app), content="Deploys need a tag.")
    # This caches the briefing, so that there is one however busy the machine is.
    shared_laptop.hook("SessionStart", app, session_id="earlier")
    shared_laptop.uploaded()

    def fire_both(event, **given):
        commands = [["hook", event], ["hook", event, "--plugin"]]
        hooks = [shared_laptop.start(*command, stdin=subprocess.PIPE) for command in commands]
        for hook in hooks:
            json.dump({"session_id": "c1", "cwd": str(app), **given}, hook.stdin)
            hook.stdin.close()
        return "".join(hook.stdout.read() for hook in hooks)

    assert fire_both("SessionStart").count("Deploys need a tag.") == 1
    for _ in range(2):
        fire_both("UserPromptSubmit", prompt="Go on.")
        fire_both("Stop", last_assistant_message="Done.")
    shared_laptop.uploaded()
    assert turns(shared_laptop, app) == ["Go on.", "Done."] * 2


@pytest.mark.parametrize(
    ("command", "seconds_later", "stamp", "expected"),
    [
        ("--plugin", 1, None, True),
        ("--plugin", 60, None, False),
        ("", 1, None, False),
        ("", 1, "09:00:00.001", True),
        ("", 1, "09:00:00.002", False),
    ],
)
def test_which_call_is_a_repeat(command, seconds_later, stamp, expected):
    note = {"session": "c1", "agent": "codex", "event": "SessionStart", "at": 0}
    assert not repeats.is_repeat(Spool(), note, [], "09:00:00.001")
    later_note = note | {"at": seconds_later}
    assert repeats.is_repeat(Spool(), later_note, command.split(), stamp) is expected


def test_prompt_does_not_go_to_the_address_that_a_crash_left(laptop, app):
    laptop.home.mkdir()
    with FileLock(laptop.home / "run.lock"):
        pass
    with socket.create_server(("127.0.0.1", 0)) as other_program:
        url = f"http://127.0.0.1:{other_program.getsockname()[1]}"
        address = {"url": url, "token": "old", "agent_token": "old", "pid": os.getpid()}
        (laptop.home / "gateway.json").write_text(json.dumps(address))

        laptop.hook("UserPromptSubmit", app, prompt="Why is it slow?", transcript_path="t")

        other_program.setblocking(False)
        with pytest.raises(BlockingIOError):
            other_program.accept()


def test_spool_that_cannot_be_written_costs_no_briefing(laptop, app, tmp_path):
    laptop.start_embedded_gateway()
    path = Claude(cwd=str(app)).user("Rename the flag.").write(tmp_path / "c1.jsonl")
    laptop.hook("Stop", app, transcript_path=path)
    laptop.uploaded()
    notes = laptop.home / "spool" / "embedded" / "notes"
    notes.rmdir()
    notes.touch()

    assert "Rename the flag." in laptop.hook("SessionStart", app, session_id="c2")
