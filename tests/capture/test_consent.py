"""What hooks and the uploader send when capture is private, paused or limited by the repo."""

from unittest import mock

import pytest

from teamlore import Conflict
from teamlore.access.principal import EVERY_CAPABILITY, Principal
from teamlore.local.connection import Connection
from teamlore_cli.capture import hook_notes
from teamlore_cli.capture.control import choices, repo_file
from teamlore_cli.capture.control.exclusions import MARKER
from teamlore_cli.capture.problems import problem_log
from teamlore_cli.capture.spool import Spool
from teamlore_cli.capture.uploader import Uploader
from tests.capture.live import PLANTED, LiveClaude, as_text, exchanges
from tests.capture.test_moments import ERROR, FIX, LESSON, TASK, Agent, fix_the_failure
from tests.support.harness import AGENT, REPO
from tests.support.machine import commit, new_checkout

TEAMMATE = Principal("teammate", EVERY_CAPABILITY)
SESSION = "claude_code:c1"
FAILURE = {"error": f"Exit code 2\n{ERROR}"}


@pytest.fixture
def app(tmp_path):
    folder = new_checkout(tmp_path / "app", f"https://{REPO}.git")
    commit(folder, {"src/cart.py": ""})
    return folder


@pytest.fixture
def agent(spool, app, monkeypatch):
    # Tests empty the spool themselves, so no process is started.
    monkeypatch.setattr(Spool, "wake_uploader", lambda _spool: None)
    monkeypatch.setattr(hook_notes, "_run_detached", lambda work: work())
    return Agent(app)


@pytest.fixture
def requests(monkeypatch):
    """The operation and the arguments of each request that the gateway gets from now on."""
    received = []
    post = Connection.post

    def note_and_post(connection, path, arguments):
        received.append((path.removeprefix("/v1/"), arguments))
        return post(connection, path, arguments)

    monkeypatch.setattr(Connection, "post", note_and_post)
    return received


def finish(agent, log, **given):
    transcript = log.write(agent.folder.parent / "c1.jsonl")
    agent.hook("SessionEnd", transcript_path=str(transcript), **given)
    Uploader(Spool()).work_off()


def stored(lore, by=AGENT):
    return [event["content"] for event in lore.call("list_events", by=by, sessionId=SESSION)]


def prepare_remarks(lore, agent):
    """Start a conversation that would hear of a fix and of a file's lesson."""
    agent.session = "earlier"
    fix_the_failure(lore, agent)
    agent.session = "c1"
    agent.hook("SessionStart")
    lore.call("remember", content=LESSON)
    Uploader(Spool()).work_off()


def test_hook_reads_the_choices_once(agent, monkeypatch):
    load = mock.Mock(wraps=choices.load)
    monkeypatch.setattr(choices, "load", load)
    agent.hook("Stop")
    assert load.call_count == 1


def test_every_request_of_a_private_conversation_says_so(lore, agent, app, requests, monkeypatch):
    prepare_remarks(lore, agent)
    requests.clear()
    monkeypatch.setenv("TEAMLORE_CAPTURE", "private")

    agent.hook("UserPromptSubmit", prompt="Rename the flag.", transcript_path="../c1.jsonl")
    assert LESSON in agent.edit("src/cart.py")
    assert FIX in agent.run("make test", FAILURE)
    agent.hook("SessionStart", source="compact")
    edit = {"file_path": f"{app}/src/cart.py", "old_string": "", "new_string": "total = cents(a)"}
    finish(agent, LiveClaude(cwd=str(app)).user("Mine.").tool("Edit", edit, "updated"))

    # The uploader also refreshes the repo's caches, which belong to no conversation.
    caches = ("get_briefing", "get_hook_cues", "get_recent_work")
    own = [(name, sent) for name, sent in requests if name not in caches or "sessionId" in sent]
    assert {sent.get("scope") for _, sent in own} == {"private"}
    assert {name for name, _ in own} >= {
        *("get_briefing", "get_reminders", "get_edit_context", "get_failure_hint"),
        *("append_events", "record_lines", "record_uses", "submit_distill_job"),
    }
    assert stored(lore) == ["Mine.", "Edited src/cart.py"]
    assert stored(lore, by=TEAMMATE) == []


def test_private_turns_wait_for_a_gateway_that_is_too_old(lore, agent, app, spool, monkeypatch):
    post = Connection.post

    def post_to_old_gateway(connection, path, arguments):
        unknown = {"scope": "unknown"} if arguments.get("scope") == "private" else {}
        return post(connection, path, arguments | unknown)

    monkeypatch.setenv("TEAMLORE_CAPTURE", "private")
    with monkeypatch.context() as old_gateway:
        old_gateway.setattr(Connection, "post", post_to_old_gateway)
        with pytest.raises(Conflict, match="too old for private"):
            finish(agent, LiveClaude(cwd=str(app)).exchange("mine"))
    assert stored(lore) == []
    assert spool.waiting("refused") == []

    monkeypatch.delenv("TEAMLORE_CAPTURE")
    Uploader(spool).work_off()

    assert stored(lore) == exchanges("mine")
    assert stored(lore, by=TEAMMATE) == []


def test_paused_hooks_ask_nothing_but_the_briefing(lore, agent, spool, requests):
    prepare_remarks(lore, agent)
    choices.pause(None)
    requests.clear()

    assert agent.prompt(TASK) == ""
    assert agent.edit("src/cart.py") == ""
    assert agent.run("make test", FAILURE) == ""
    assert requests == []
    assert LESSON in agent.hook("SessionStart", source="compact")
    assert spool.waiting("outbox") == []


def test_listed_paths_and_texts_are_in_no_request(lore, agent, app, requests):
    prepare_remarks(lore, agent)
    lore.call("remember", content=f"The file {PLANTED}/keys.py is generated.")
    (app / repo_file.NAME).write_text(f"path: {PLANTED}/\ntext: Project Falcon\n")
    agent.hook("SessionStart")
    Uploader(Spool()).work_off()
    requests.clear()

    prompt = f"Move {PLANTED}/keys.py for Project Falcon."
    agent.hook("UserPromptSubmit", prompt=prompt, transcript_path="../c1.jsonl")
    agent.edit(f"{PLANTED}/keys.py")
    assert agent.run(f"python {PLANTED}/keys.py", FAILURE) == ""
    assert agent.run("make test", {"error": f"Exit code 2\n{PLANTED}/keys.py:3\n{ERROR}"}) == ""
    assert FIX in agent.run("make test NAME='project falcon'", FAILURE)
    log = LiveClaude(cwd=str(app)).user(prompt)
    log.tool("Write", {"file_path": f"{app}/{PLANTED}/keys.py", "content": "key = load_key(1)"})
    log.bash(f"cat {PLANTED}/keys.py").edit("src/cart.py").bash("echo Project Falcon")
    log.bash("make", f"Exit code 1\nerror: cannot open {PLANTED}/keys.py for reading", error=True)
    finish(agent, log, last_assistant_message="Project Falcon is moved.")

    assert PLANTED not in as_text(requests)
    assert "falcon" not in as_text(requests).lower()
    assert "record_lines" not in dict(requests)
    assert stored(lore) == [
        f"Move {MARKER} for {MARKER}.",
        "Edited src/cart.py",
        f"Ran `echo {MARKER}`: passed",
        f"{MARKER} is moved.",
    ]


def test_turns_wait_in_the_transcript_while_the_repos_file_is_broken(lore, agent, app, spool):
    (app / repo_file.NAME).write_text(f"capture: private\ntxt: {PLANTED}\n")

    for _ in range(2):
        assert f"{repo_file.NAME}, line 2: " in agent.hook("SessionStart")
    finish(agent, LiveClaude(cwd=str(app)).exchange(PLANTED), last_assistant_message=PLANTED)
    assert stored(lore) == []
    assert "line 2" in problem_log().read_text()

    (app / repo_file.NAME).write_text(f"capture: private\ntext: {PLANTED}\n")
    Uploader(spool).work_off()

    assert stored(lore) == exchanges(MARKER)
    assert stored(lore, by=TEAMMATE) == []


def test_person_is_told_once_for_each_repo_gateway_and_state(agent, tmp_path, monkeypatch):
    def start(option="claude-code"):
        agent.session += "+"
        return agent.hook("session.start" if option == "opencode" else "SessionStart", option)

    assert '"systemMessage": "teamlore captures your conversations in this repo.' in start()
    assert start() == ""
    choices.pause(None)
    assert "`teamlore unpause --everywhere` ends the pause" in start("codex")
    choices.unpause(None)
    assert "where everyone with access to the repo can read them" in start("gemini-cli")
    monkeypatch.setenv("TEAMLORE_CAPTURE", "private")
    assert '"notice": "teamlore\'s capture is private, because TEAMLORE_CAPTURE' in start(
        "opencode"
    )

    agent.folder = new_checkout(tmp_path / "web", "https://github.com/acme/web")
    assert start("copilot-cli").startswith('{"type": "progress", "message": "teamlore')
    monkeypatch.setenv("TEAMLORE_URL", "http://me:hunter2@127.0.0.1:1")
    assert "go to http://127.0.0.1:1, where no teammate can read them" in start()

    monkeypatch.setenv("TEAMLORE_CAPTURE", "privat")
    for _ in range(2):
        assert "TEAMLORE_CAPTURE is 'privat', and must be on, private or off" in start()
