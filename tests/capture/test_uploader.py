"""Notes, the outbox and the start of a conversation, against a gateway in this process."""

import contextlib
import json
import os
import time
from types import SimpleNamespace
from unittest import mock

import pytest
from sqlalchemy.exc import OperationalError

from teamlore import Forbidden, InvalidRequest, TeamloreError
from teamlore.checkpoints import intake
from teamlore_cli.capture import (
    context,
    conversations,
    health,
    spool_limits,
    unsent,
    uploader,
    uploader_process,
)
from teamlore_cli.capture.control import state
from teamlore_cli.capture.formats import Note
from teamlore_cli.capture.spool import Spool
from teamlore_cli.capture.uploader import Uploader
from teamlore_gateway import invoke
from tests.support.harness import REPO
from tests.support.machine import commit, git, new_checkout
from tests.support.transcripts import Claude


@pytest.fixture
def app(tmp_path):
    return new_checkout(tmp_path / "app", f"https://{REPO}.git")


class Conversation:
    def __init__(self, spool, folder, name):
        self.spool = spool
        self.folder = folder
        self.name = name
        self.log = Claude(name, cwd=str(folder))
        self.path = folder.parent / f"{name}.jsonl"

    def note(self, event):
        return Note(
            event=event,
            folder=str(self.folder),
            transcript=str(self.path),
            session=self.name,
            agent="claude_code",
            at=time.time(),
        )

    def say(self, text, hook="Stop"):
        self.log.user(text).write(self.path)
        if hook:
            self.spool.add_note(self.note(hook))
        return self

    def stored(self, lore, repo=REPO):
        events = lore.call("list_events", scopeKey=repo, sessionId=f"claude_code:{self.name}")
        return [event["content"] for event in events]


def upload(spool):
    Uploader(spool).work_off()


def fail_to_store(monkeypatch, error, text=""):
    """Make the gateway raise while it stores any batch that contains the text."""
    add_new_turns = intake.add_new_turns

    def add_or_fail(tx, session, events, **options):
        if any(text in event.content for event in events):
            raise error
        return add_new_turns(tx, session, events, **options)

    monkeypatch.setattr(intake, "add_new_turns", add_or_fail)


@pytest.mark.parametrize("earlier_hook", ["SessionStart", "Stop", "PreCompact"])
def test_conversation_whose_last_hook_never_ran_is_caught_up(lore, spool, app, earlier_hook):
    first = Conversation(spool, app, "first").say("One.", earlier_hook)
    upload(spool)
    first.say("Two.", hook=None)

    spool.add_note(Conversation(spool, app, "second").note("SessionStart"))
    upload(spool)

    assert first.stored(lore) == ["One.", "Two."]
    assert conversations.missed_notes(spool) == []


@pytest.mark.parametrize(("age_seconds", "has_commit"), [(0, True), (3_600, False)])
def test_turns_read_just_before_their_hook_have_the_commit(
    lore, spool, app, age_seconds, has_commit
):
    commit(app, {"README.md": ""})
    head = git(app, "rev-parse", "HEAD").strip()
    chat = Conversation(spool, app, "chat").say("One.", "SessionStart")
    written_at = time.time() - age_seconds
    os.utime(chat.path, (written_at, written_at))

    upload(spool)

    (turn,) = lore.call("list_events", sessionId="claude_code:chat")
    assert (turn["metadata"].get("commit") == head) is has_commit


@pytest.mark.parametrize("ending", ["SessionEnd", "removal"])
def test_conversation_is_not_followed_after_its_end_or_the_hooks_removal(lore, spool, app, ending):
    chat = Conversation(spool, app, "chat").say("One.")
    upload(spool)
    if ending == "removal":
        conversations.forget_under(spool, app.resolve())
    else:
        spool.add_note(chat.note(ending))
        upload(spool)

    chat.say("Without hooks.", hook=None)
    upload(spool)

    assert chat.stored(lore) == ["One."]


def test_request_is_sent_while_the_uploader_waits_for_distilling(lore, spool, app, monkeypatch):
    Conversation(spool, app, "chat").say("One.", "SessionEnd")
    unsent_counts = []

    def is_distilling(*_arguments):
        if not unsent_counts:
            spool.add_request("remember", {"scopeKey": REPO, "content": "Ids are UUIDs."})
        unsent_counts.append(len(spool.waiting("outbox")))
        return len(unsent_counts) == 1

    monkeypatch.setattr(uploader, "_is_distilling", is_distilling)

    assert Uploader(spool).run()
    assert unsent_counts == [1, 0]


@pytest.fixture
def started_processes(monkeypatch):
    """Stands in for `subprocess` where a hook would start an uploader."""
    subprocess = mock.Mock()
    monkeypatch.setattr("teamlore_cli.capture.spool.subprocess", subprocess)
    return subprocess.Popen


def test_look_at_the_lock_is_not_taken_for_an_uploader(
    lore, spool, app, started_processes, monkeypatch
):
    chat = Conversation(spool, app, "chat").say("One.")
    with contextlib.ExitStack() as looking:
        looking.enter_context(spool.lock("uploader", wait=False, shared=True))
        spool.wake_uploader()
        assert started_processes.call_count == 1

        # The look ends only after the new uploader has found the lock taken.
        monkeypatch.setattr(
            uploader_process, "time", SimpleNamespace(sleep=lambda _: looking.close())
        )
        uploader_process.main()

    assert chat.stored(lore) == ["One."]


def test_note_left_as_the_uploader_exits_is_sent(lore, spool, app, started_processes, monkeypatch):
    chat = Conversation(spool, app, "chat").say("One.")
    late_prompts = ["Two."]

    def run_a_hook(_spool):
        if late_prompts:
            chat.say(late_prompts.pop())
            spool.wake_uploader()

    # Pruning comes after the uploader's last look at the spool, and before it lets go of the lock.
    monkeypatch.setattr(spool_limits, "prune", run_a_hook)
    uploader_process.main()

    assert started_processes.call_count == 0
    assert chat.stored(lore) == ["One.", "Two."]


def test_request_that_always_fails_is_set_aside_and_named(lore, spool, app, monkeypatch):
    fail_to_store(monkeypatch, RuntimeError(), "Poison")
    unlucky = Conversation(spool, app, "unlucky")
    for text in ("Poison.", "After it."):
        unlucky.say(text)
        with pytest.raises(TeamloreError, match="The gateway failed"):
            upload(spool)
    assert spool.waiting("refused") == []

    other = Conversation(spool, app, "other").say("Unrelated.")
    upload(spool)

    assert other.stored(lore) == ["Unrelated."]
    assert unlucky.stored(lore) == ["After it."]
    (kept,) = spool.waiting("refused")
    assert "Poison." in kept.read_text()
    finding = health.check_spool()
    assert not finding.ok
    assert f"{kept.name} (session claude_code:unlucky of {REPO})" in finding.detail


@pytest.mark.parametrize("error", [RuntimeError(), OperationalError("", {}, OSError())])
def test_outage_sets_nothing_aside_and_keeps_the_order(lore, spool, app, error):
    chats = [Conversation(spool, app, name) for name in ("a", "b")]
    texts = [f"Turn {number}." for number in range(4)]
    with pytest.MonkeyPatch.context() as outage:
        fail_to_store(outage, error)
        for text in texts:
            for chat in chats:
                chat.say(text)
            with pytest.raises(TeamloreError):
                upload(spool)
    assert health.last_capture("claude_code") is None

    end_of_outage = time.time()
    upload(spool)

    assert [chat.stored(lore) for chat in chats] == [texts, texts]
    assert spool.waiting("refused") == []
    assert health.last_capture("claude_code") >= end_of_outage
    assert health.last_capture("codex") is None


def test_request_that_finds_the_database_away_waits_alone(lore, spool, app, monkeypatch):
    fail_to_store(monkeypatch, OperationalError("", {}, OSError()), "Slow")
    Conversation(spool, app, "unlucky").say("Slow.")
    other = Conversation(spool, app, "other").say("Unrelated.")

    with pytest.raises(TeamloreError, match="not answering"):
        upload(spool)

    assert other.stored(lore) == ["Unrelated."]
    assert (len(spool.waiting("outbox")), len(spool.waiting("refused"))) == (1, 0)


def test_full_outbox_leaves_turns_in_the_transcript(lore, spool, app, tmp_path, monkeypatch):
    monkeypatch.setattr(spool_limits, "MAX_QUEUE_BYTES", 1)
    chat = Conversation(spool, app, "chat")
    elsewhere = new_checkout(tmp_path / "web", "https://github.com/acme/web.git")
    with pytest.MonkeyPatch.context() as refusal:
        fail_to_store(refusal, Forbidden("No access."), "Kept")
        for number, hook in enumerate(["Stop", "Stop", "SessionEnd"]):
            chat.say(f"Kept {number}.", hook)
            other = Conversation(spool, elsewhere, f"other{number}").say("Unrelated.")
            with pytest.raises(Forbidden):
                upload(spool)
            assert other.stored(lore, "github.com/acme/web") == ["Unrelated."]
        assert (len(spool.waiting("outbox")), len(spool.waiting("notes"))) == (1, 0)

    upload(spool)

    assert chat.stored(lore) == ["Kept 0.", "Kept 1.", "Kept 2."]
    assert lore.call("list_jobs", sessionId="claude_code:chat", operation="distill")


def test_only_the_newest_of_what_was_set_aside_is_kept_past_the_limit(monkeypatch):
    spool = Spool()
    for number in range(5):
        spool.add_request("append_events", {"number": number})
        spool.set_aside(*spool.waiting("outbox"))
    files = spool.waiting("refused")
    monkeypatch.setattr(spool_limits, "MAX_QUEUE_BYTES", 2 * files[0].stat().st_size)

    spool_limits.prune(spool)

    assert spool.waiting("refused") == files[-2:]


def test_damaged_request_is_set_aside_and_blocks_nothing(lore, spool, app):
    spool.add_request("append_events", {})
    (damaged,) = spool.waiting("outbox")
    damaged.write_text(json.dumps({"version": 1, "arguments": [1]}))
    chat = Conversation(spool, app, "chat").say("One.")

    upload(spool)

    assert chat.stored(lore) == ["One."]
    assert damaged.name in health.check_spool().detail


def test_start_that_is_already_late_gives_the_cached_briefing(spool, app):
    Conversation(spool, app, "first").say("Rename the flag.")
    upload(spool)
    late_start = Conversation(spool, app, "second").note("SessionStart") | {"at": 0}

    text = context.at_start(spool, late_start, "startup", state.here()).text

    assert "This briefing was cached" in text
    assert "Rename the flag." in text


@pytest.mark.parametrize(
    ("source", "leader"), [("compact", "own"), ("resume", "own"), ("clear", "later")]
)
def test_continued_conversation_gets_its_own_state_first(spool, app, source, leader):
    own = Conversation(spool, app, "own").say("Rename the flag.")
    later = Conversation(spool, app, "later")
    later.log.count = 100
    later.say("Paint the shed.")
    assert unsent.has_turns(spool, own.note("SessionStart"))
    upload(spool)
    assert not unsent.has_turns(spool, own.note("SessionStart"))

    text = context.at_start(spool, own.note("SessionStart"), source, state.here()).text

    assert f"session claude_code:{leader}" in text.partition("\n## ")[0]


def test_work_from_before_the_first_remote_is_still_briefed(spool, tmp_path):
    app = new_checkout(tmp_path / "app")
    Conversation(spool, app, "first").say("Rename the flag.")
    upload(spool)
    git(app, "remote", "add", "origin", f"https://{REPO}.git")
    start = Conversation(spool, app, "second").note("SessionStart")

    assert "Rename the flag." in context.at_start(spool, start, "startup", state.here()).text


def test_gateway_that_refuses_a_leading_session_still_briefs(spool, app, monkeypatch):
    own = Conversation(spool, app, "own").say("Rename the flag.")
    upload(spool)
    parse_request = invoke.parse_request

    def parse_as_first_release(operation, arguments):
        if "sessionId" in arguments:
            raise InvalidRequest("sessionId: Extra inputs are not permitted")
        return parse_request(operation, arguments)

    monkeypatch.setattr(invoke, "parse_request", parse_as_first_release)
    text = context.at_start(spool, own.note("SessionStart"), "compact", state.here()).text

    assert "Rename the flag." in text
    assert "cached" not in text
