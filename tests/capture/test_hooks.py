import json
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from filelock import FileLock

from teamlore_cli.agents.hook_protocol import EVENTS
from tests.support.machine import ADMIN_TOKEN, Machine, commit, git, new_checkout
from tests.support.services import eventually, free_port
from tests.support.transcripts import Claude

SECRET = "sk-ant-" + "a1B2" * 8


@pytest.fixture
def app(tmp_path):
    """A checkout with a repo key of its own."""
    return new_checkout(tmp_path / "app", f"git@example.com:acme/{tmp_path.name}.git")


def turns(machine, checkout, session="claude_code:c1"):
    events = machine.client().call("list_events", cwd=str(checkout), sessionId=session)
    return [event["content"] for event in events]


def teammate(team, url, folder):
    """A machine with a token of its own for github.com/acme/api, named after its folder."""
    created = team.client().call(
        "create_token",
        name=folder.name,
        capabilities=["read", "write"],
        scopes=["repo:github.com/acme/api"],
    )
    return Machine(folder, url=url, token=created["token"])


def outbox(machine):
    return sorted(machine.home.glob("spool/*/outbox/*.json"))


@pytest.mark.slow
def test_one_persons_claude_code_work_reaches_anothers_codex(team, tmp_path):
    team.start_worker()
    url = team.start_gateway().url
    admin = team.client()
    first = new_checkout(tmp_path / "first", "https://user:zebra@github.com/acme/api.git", "retry")
    commit(first, {"src/deliver.py": "tries = 1\n", "src/old.py": "", "README.md": ""})
    second = tmp_path / "second"
    git(tmp_path, "clone", "-q", first, second)
    git(second, "remote", "set-url", "origin", "git@github.com:acme/api.git")
    # A clone takes the branch that was checked out for the default one.
    git(second, "remote", "set-head", "origin", "--delete")
    one = teammate(team, url, tmp_path / "one")
    other = teammate(team, url, tmp_path / "other")
    log = Claude(cwd=str(first / "src"), branch="retry").user("Make webhook delivery retry.")
    called = {"transcript_path": log.write(tmp_path / "c1.jsonl")}

    assert one.hook("SessionStart", first / "src", source="startup", **called) == ""
    assert (
        one.hook("UserPromptSubmit", first, prompt="Make webhook delivery retry.", **called) == ""
    )
    commit(first, {"src/deliver.py": "tries = 5\n", "src/old.py": "# Old.\n"})
    log.edit("deliver.py").edit("old.py").assistant("Delivery now retries five times.")
    log.write(called["transcript_path"])
    one.hook(
        "Stop", first / "src", last_assistant_message="Delivery now retries five times.", **called
    )
    one.hook("SessionEnd", first / "src", reason="exit", **called)
    one.uploaded()
    elsewhere = {"scopeKey": "github.com/acme/api", "sessionId": "later", "branch": "main"}
    admin.call("append_raw", elsewhere, role="user", content="Paint the shed.")

    def briefing():
        return other.hook("SessionStart", second, "--agent", "codex", transcript_path=None)

    assert "its commit is not in this clone" in eventually(briefing)
    git(second, "pull", "-q", first, "retry")
    text = briefing()
    assert "Handoff by one with Claude Code" in text
    assert "Delivery now retries five times." in text
    assert "no commit recorded" not in text
    assert "no new commit; its files are as it left them" in text

    (second / "src" / "old.py").unlink()
    commit(second, {"src/deliver.py": "tries = 9\n"})
    text = briefing()
    assert "1 new commit; gone: src/old.py; changed: src/deliver.py" in text
    assert "gone: src/old.py" in other.run("resume", cwd=second).stdout
    assert b"zebra" not in one.on_disk() + team.run("export").stdout.encode()
    # The uploader waited for the distillation before it cached the briefing.
    assert b"Distilled by rules" in one.on_disk()


def test_previous_conversation_is_shown_with_the_embedded_gateway_stopped(laptop, app, tmp_path):
    laptop.start_embedded_gateway()
    log = Claude(cwd=str(app)).user("Rename the flag.").assistant("It is now called --strict.")
    laptop.hook("Stop", app, transcript_path=log.write(tmp_path / "c1.jsonl"))
    laptop.uploaded()
    laptop.run("stop")

    text = laptop.hook("SessionStart", app, session_id="c2")

    assert "This briefing was cached" in text
    assert "It is now called --strict." in text
    laptop.uploaded()
    assert "cached" not in laptop.hook("SessionStart", app, session_id="c3")


def test_nothing_is_lost_or_kept_in_the_clear_while_the_gateway_is_away(team, app, tmp_path):
    port = free_port()
    laptop = Machine(tmp_path / "laptop", url=f"http://127.0.0.1:{port}", token=ADMIN_TOKEN)
    said = f"Use export API_KEY={SECRET} <private>for my clinic</private> and go on."
    path = Claude(cwd=str(app)).user(said).write(tmp_path / "c1.jsonl")

    laptop.hook("Stop", app, transcript_path=path, last_assistant_message=f"Done with {SECRET}.")
    eventually(lambda: len(outbox(laptop)) == 2)
    path.unlink()

    assert SECRET.encode() not in laptop.on_disk()
    assert b"clinic" not in laptop.on_disk()
    assert "Last reply: Done with [REDACTED" in laptop.hook("SessionStart", app, session_id="c2")
    team.start_gateway(port)
    laptop.hook("SessionStart", app, session_id="c3")
    laptop.uploaded()
    assert turns(laptop, app) == [
        "Use export API_KEY=[REDACTED:api_key] [REDACTED:private] and go on.",
        "Done with [REDACTED:api_key].",
    ]


@pytest.mark.parametrize("data", ["", "not json", "[1]", '{"cwd": 5, "transcript_path": [0]}'])
def test_hook_exits_0_and_says_nothing_whatever_it_is_given(laptop, data):
    laptop.settings["url"] = f"http://127.0.0.1:{free_port()}"
    command_lines = [[], ["Nonsense"], ["Stop", "--unknown"]]
    command_lines += [[event] for event in EVENTS]
    for arguments in command_lines:
        process = laptop.start("hook", *arguments, stdin=subprocess.PIPE)
        assert (*process.communicate(data), process.returncode) == ("", "", 0)


def test_hook_gives_up_on_a_silent_gateway_and_on_input_that_never_ends(laptop, app):
    process = laptop.start("hook", "Stop", stdin=subprocess.PIPE)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        laptop.settings["url"] = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert laptop.hook("UserPromptSubmit", app, prompt="Why is it slow?") == ""
        assert laptop.hook("SessionStart", app) == ""
        laptop.notes_finished()
        assert b"Why is it slow?" in laptop.on_disk()
    assert process.wait(30) == 0


def test_hooks_import_only_the_standard_library():
    code = (
        "import sys; before = set(sys.modules);"
        "import teamlore_cli.entry, teamlore_cli.capture.hook, teamlore_cli.capture.context;"
        "import teamlore_cli.capture.hook_events, teamlore_cli.capture.tool_context;"
        "import teamlore.local.connection, teamlore.common.redaction;"
        "teamlore_cli.agents.all_agents();"
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before})"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert set(loaded.split()) - sys.stdlib_module_names == {"teamlore", "teamlore_cli"}


def test_stop_hook_loads_nothing_slow(laptop, app):
    laptop.settings["url"] = f"http://127.0.0.1:{free_port()}"
    laptop.program = [sys.executable, "-X", "importtime", "-m", "teamlore_cli"]
    payload = {"session_id": "c1", "cwd": str(app), "transcript_path": "c1.jsonl"}

    _, report = laptop.start("hook", "Stop", stdin=subprocess.PIPE).communicate(json.dumps(payload))

    # Some installations load modules at every start, before `runpy` runs the program.
    _, _, own_report = report.partition(" runpy\n")
    loaded = {line.split()[-1] for line in own_report.splitlines()}
    assert "teamlore_cli.capture.hook_notes" in loaded
    assert not loaded & {"pathlib", "subprocess", "shutil", "dataclasses", "hashlib", "datetime"}


def test_briefing_stays_under_the_agents_cap_with_next_steps_first(shared_laptop, app):
    client = shared_laptop.client()
    here = {"scopeKey": client.call("begin_session", cwd=str(app))["scopeKey"]}
    for number in range(500):
        client.call("remember", here, content=f"Fact {number}: " + "detail " * 60)
    client.call("append_raw", here, sessionId="s", role="user", content="Fix the login page.")

    text = eventually(lambda: shared_laptop.hook("SessionStart", app))

    assert len(text) < 10_000
    assert text.index("## Next steps") < text.index("## Memory")
    assert f"Left out: {500 - text.count('- Fact ')} memories" in text


def test_resumed_conversation_is_not_told_its_memories_again(shared_laptop, app, tmp_path):
    shared_laptop.client().call("remember", cwd=str(app), content="Amounts are in cents.")
    path = Claude("own", cwd=str(app)).user("Fix the till.").write(tmp_path / "own")

    def start(source):
        return shared_laptop.hook("SessionStart", app, session_id="own", source=source)

    assert "in cents" in start("startup")
    shared_laptop.hook("Stop", app, session_id="own", transcript_path=path)
    shared_laptop.run("wait")
    resumed = start("resume")
    assert "Fix the till." in resumed
    assert "in cents" not in resumed
    assert "in cents" in start("compact")


def test_compacted_conversation_gets_its_own_state_first(shared_laptop, app, tmp_path):
    for number, session_id in enumerate(["own", "later"]):
        log = Claude(session_id, cwd=str(app))
        log.count = 100 * number
        path = log.user(f"The {session_id} task.").assistant("Done.").write(tmp_path / session_id)
        shared_laptop.hook("Stop", app, session_id=session_id, transcript_path=path)
    shared_laptop.run("wait")

    briefing = shared_laptop.hook("SessionStart", app, session_id="own", source="compact")

    assert "Objective: The own task." in briefing


def test_prompt_gets_only_strong_matches_and_each_only_once(shared_laptop, app):
    commit(app, {"billing/money.py": ""})
    for content in ("Refund amounts in billing/money.py are integer cents.", "Deploys need a tag."):
        shared_laptop.client().call("remember", cwd=str(app), content=content)
    (app / "billing" / "money.py").write_text("changed = True\n")

    def added(prompt):
        return shared_laptop.hook("UserPromptSubmit", app, prompt=prompt, transcript_path="t")

    assert [added(text) for text in ("yes", "Why does the tag cloud render slowly?")] == ["", ""]
    text = added("Why are the refund amounts off by a few cents?")
    assert "integer cents" in text
    assert "[file changed]" in text
    assert "Deploys" not in text
    assert added("Why are the refund amounts off by a few cents?") == ""


def test_only_new_turns_are_sent_and_a_late_transcript_repeats_nothing(
    shared_laptop, app, tmp_path
):
    log = Claude(cwd=str(app)).user("First.")
    path = tmp_path / "c1.jsonl"
    shared_laptop.hook("Stop", app, transcript_path=log.write(path), last_assistant_message="Done.")
    shared_laptop.uploaded()
    later = (datetime.now(UTC) + timedelta(minutes=1)).isoformat()
    log.assistant("Done.").user("Second.").assistant("Done.", timestamp=later).write(path)

    for _ in range(3):
        shared_laptop.hook("Stop", app, transcript_path=path, last_assistant_message="Done.")
    shared_laptop.run("wait")
    shared_laptop.run("ingest", path)

    assert turns(shared_laptop, app) == ["First.", "Done.", "Second.", "Done."]

    laptop = Machine(tmp_path / "laptop", url=f"http://127.0.0.1:{free_port()}")
    for count in (1, 2):
        laptop.hook("Stop", app, transcript_path=log.user(f"More {count}.").write(path))
        eventually(lambda n=count: len(outbox(laptop)) == n)
    requests = [json.loads(file.read_text()) for file in outbox(laptop)]
    laptop.close()
    assert [len(request["arguments"]["events"]) for request in requests] == [5, 1]


def test_codex_without_a_transcript_is_captured_from_its_hooks(shared_laptop, app):
    called = {"transcript_path": None, "session_id": "x9", "turn_id": "1"}
    for _ in range(2):
        shared_laptop.hook("UserPromptSubmit", app, prompt="Go on.", **called)
        shared_laptop.hook("Stop", app, last_assistant_message="Done.", **called)
    shared_laptop.uploaded()
    assert turns(shared_laptop, app, "codex:x9") == ["Go on.", "Done."] * 2


def test_conversation_keeps_its_repo_its_one_reply_and_no_removed_file(
    shared_laptop, app, tmp_path
):
    other = new_checkout(tmp_path / "other")
    path = tmp_path / "c1.jsonl"
    log = Claude(cwd=str(app)).user("First.").assistant("One.").user("Typed ahead.")
    shared_laptop.hook(
        "Stop", other, transcript_path=log.write(path), last_assistant_message="One."
    )
    shared_laptop.uploaded()
    assert turns(shared_laptop, app) == ["First.", "One.", "Typed ahead."]

    created = {"file_path": f"{app}/scratch.py"}
    log.tool("Write", created, "File created successfully").bash("rm scratch.py").assistant("Two.")
    shared_laptop.hook("Stop", app, transcript_path=log.write(path))
    shared_laptop.uploaded()
    assert "scratch.py" not in shared_laptop.run("resume", cwd=app).stdout


def test_turns_that_a_restored_store_lacks_are_sent_again(laptop, app, tmp_path):
    laptop.start_embedded_gateway()
    log = Claude(cwd=str(app))
    path = tmp_path / "c1.jsonl"
    backup = tmp_path / "backup"

    def say(text):
        laptop.hook("Stop", app, transcript_path=log.user(text).write(path))
        laptop.uploaded()

    say("One.")
    laptop.run("export", backup)
    say("Two.")
    laptop.run("import", backup, database_url=f"sqlite:///{tmp_path}/restored.db")
    say("Three.")
    assert turns(laptop, app) == ["One.", "Two.", "Three."]


def test_hook_of_an_unknown_agent_stores_nothing(laptop, app):
    assert laptop.hook("UserPromptSubmit", app, "--agent", "unheard-of", prompt="Go on.") == ""
    assert laptop.on_disk() == b""


def test_note_has_the_commit_and_branch_in_each_state_of_a_checkout(laptop, tmp_path):
    spool = laptop.home / "spool" / "embedded"
    spool.mkdir(parents=True)

    def noted():
        laptop.hook("Stop", tmp_path)
        laptop.notes_finished()
        note = json.loads(max(spool.glob("notes/*.json")).read_text())
        return note["commit"], note["branch"]

    # While it is held, no uploader starts and takes the notes away.
    with FileLock(spool / "uploader.lock"):
        git(tmp_path, "init", "-q", "-b", "fix/login")
        assert noted() == (None, "fix/login")
        git(tmp_path, "commit", "-q", "--allow-empty", "-m", "Start")
        head = git(tmp_path, "rev-parse", "HEAD")
        assert noted() == (head, "fix/login")
        git(tmp_path, "checkout", "-q", "--detach")
        assert noted() == (head, None)
