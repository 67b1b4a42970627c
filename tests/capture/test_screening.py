"""Which turns of a transcript a pause or a run with capture off keeps out."""

import os
import shutil
from datetime import UTC, datetime

import pytest

from teamlore_cli.agents.spec import HookEvent
from teamlore_cli.capture.control import choices, hook_consent, marks
from teamlore_cli.capture.control.choices import Mode
from teamlore_cli.capture.control.sites import Site
from teamlore_cli.capture.formats import Note
from teamlore_cli.capture.transcripts.screening import Screen
from teamlore_cli.capture.transcripts.transcript import Transcript
from tests.capture.live import PLANTED, Clock, LiveClaude, LiveCodex, as_text, exchanges
from tests.support.machine import git, new_checkout
from tests.support.transcripts import ROOT, Claude
from tests.transcripts import test_codex_subagents as rollouts
from tests.transcripts import test_cursor as cursor

RECORDINGS = sorted((ROOT / "tests" / "agents" / "recordings").iterdir())


@pytest.fixture
def app(tmp_path):
    return new_checkout(tmp_path / "app", "git@github.com:acme/api.git")


@pytest.fixture
def site(app):
    return Site(str(app))


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


@pytest.fixture
def log(app, clock):
    return LiveClaude(cwd=str(app))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "c1.jsonl"


@pytest.fixture
def hook(app, path, clock, monkeypatch):
    """Let a hook decide, in a run that has this value of the variable."""

    def decide(event, variable="", session="c1", source=None, agent="claude_code"):
        monkeypatch.setenv("TEAMLORE_CAPTURE", variable)
        note = Note(
            event=event,
            folder=str(app),
            transcript=str(path.with_name(f"{session}.jsonl")),
            session=session,
            agent=agent,
            at=clock.tick(),
        )
        consent = hook_consent.for_hook(note, source, is_subagent=False)
        monkeypatch.delenv("TEAMLORE_CAPTURE")
        return consent

    return decide


def sent(path):
    return [turn.content for turn in Screen(Transcript(path)).turns()]


def sent_as_it_grows(log, path):
    """Read after every record, from the last cursor. Return the turns and all the cursors."""
    texts_by_id = {}
    positions = []
    lines = log.lines()
    for count in range(1, len(lines) + 1):
        path.write_bytes(b"".join(lines[:count]))
        transcript = Transcript(path, positions[-1] if positions else None)
        texts_by_id |= {turn.id: turn.content for turn in Screen(transcript).turns()}
        if transcript.position:
            positions.append(transcript.position)
    return list(texts_by_id.values()), positions


def is_private(session):
    return marks.session_arguments("repo", session).get("scope") == "private"


def test_paused_work_is_in_no_turn_and_no_cursor(log, path, site):
    log.exchange("before")
    choices.pause(site)
    log.user(f"Plan {PLANTED}.").edit(f"{PLANTED}.py").bash(f"make {PLANTED}", error=True)
    log.tool("TaskCreate", {"subject": PLANTED}, "Task #1 created").assistant(f"Did {PLANTED}.")
    log.assistant([{"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": PLANTED}}])
    choices.unpause(site)
    log.user(f"A summary of {PLANTED}.", isCompactSummary=True)
    log.user("Go on.").tool("TaskCreate", {"subject": "Test"}, "Task #2 created").assistant("Done.")

    texts, positions = sent_as_it_grows(log, path)

    assert texts == [*exchanges("before"), "Go on.", "Plan: Test (to do)", "Done."]
    assert sent(path) == texts
    assert PLANTED not in as_text(positions)
    assert positions[-1].offset == path.stat().st_size


def test_answer_is_withheld_to_its_end_but_its_earlier_prompt_is_not(log, path, site):
    log.user("Start.").assistant("Starting.")
    choices.pause(site)
    log.assistant([{"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": PLANTED}}])
    choices.unpause(site)
    log.user([{"type": "tool_result", "tool_use_id": "t", "content": ""}])
    log.assistant(f"Ran {PLANTED}.").exchange("after")

    assert sent_as_it_grows(log, path)[0] == ["Start.", "Starting.", *exchanges("after")]


def test_queued_prompt_counts_from_when_it_was_typed(log, path, site):
    choices.pause(site)
    log.user(f"First {PLANTED}.").queue("enqueue", f"Second {PLANTED}.")
    choices.unpause(site)
    log.queue("enqueue", "Third.").assistant(f"First {PLANTED} is done.")
    log.queue("dequeue").user(f"Second {PLANTED}.").assistant(f"Second {PLANTED} is done.")
    log.queue("dequeue").user("Third.").assistant("Third is done.")

    texts, positions = sent_as_it_grows(log, path)

    assert set(texts) == {"Third.", "Third is done."}
    assert sent(log.fork("c2").write(path.with_name("c2.jsonl"))) == ["Third.", "Third is done."]
    assert PLANTED not in as_text(positions)


def test_subagent_that_outlasts_the_pause_stays_out(log, app, path, site):
    subagent = LiveClaude(cwd=str(app))
    subagent_path = path.parent / "c1" / "subagents" / "agent-a1.jsonl"
    choices.pause(site)
    log.user("Delegate.").tool("Agent", {}, details={"agentId": "a1"})
    subagent.bash(f"ls {PLANTED}", isSidechain=True).write(subagent_path)
    choices.unpause(site)
    transcript = Transcript(log.exchange("after").write(path))
    assert [turn.content for turn in Screen(transcript).turns()] == exchanges("after")

    subagent.edit(f"{PLANTED}.py", isSidechain=True).write(subagent_path)

    assert list(Screen(Transcript(path, transcript.position)).turns()) == []
    assert sent(path) == exchanges("after")
    assert sent(subagent_path) == []


def test_codex_subagent_that_outlasts_the_pause_stays_out(tmp_path, site, clock):
    parent = LiveCodex(rollouts.PARENT, paginated=True)
    source = {"subagent": {"thread_spawn": {"parent_thread_id": rollouts.PARENT}}}
    choices.pause(site)
    rollouts.start(parent.user("Delegate."), rollouts.CHILD)
    child = LiveCodex(rollouts.CHILD, paginated=True, source=source)
    choices.unpause(site)
    parent.user("Ask after.")
    rollouts.create(child, PLANTED).write(rollouts.rollout_path(tmp_path, rollouts.CHILD))
    path = parent.assistant("Answer after.").write(rollouts.rollout_path(tmp_path, rollouts.PARENT))

    assert sent(path) == exchanges("after")


def test_codex_fork_that_repeats_a_pause_under_new_times_leaves_it_out(tmp_path, site, clock):
    began = datetime.fromtimestamp(clock.tick(), UTC).isoformat()
    parent = LiveCodex("x1", timestamp=began)
    choices.pause(site)
    parent.exchange(PLANTED)
    choices.unpause(site)
    clock.tick(600)
    fork = LiveCodex("x2", forked_from_id="x1")
    for record in parent.records:
        fork.add(type=record["type"], payload=record["payload"])
    clock.tick(5)

    assert sent(fork.exchange("after").write(tmp_path / "x2.jsonl")) == exchanges("after")


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.name)
def test_each_agents_conversation_within_a_pause_leaves_nothing(recording, clock):
    assert sent(recording)
    clock.now = 1_000_000_000
    choices.pause(None)

    transcript = Transcript(recording)

    assert list(Screen(transcript).turns()) == []
    assert transcript.position is None


def test_pause_covers_the_repos_checkouts_and_no_other_repo(tmp_path, app, site, path, clock):
    git(app, "worktree", "add", "-q", tmp_path / "beside")
    (app / "src").mkdir()
    clone = new_checkout(tmp_path / "clone", "https://github.com/acme/api")
    other = new_checkout(tmp_path / "other", "https://github.com/acme/web")
    choices.pause(Site(str(app / "src")))
    paused = [app, app / "src", tmp_path / "beside", clone, tmp_path, tmp_path / "removed"]

    for folder in paused:
        assert sent(LiveClaude(cwd=str(folder)).exchange(PLANTED).write(path)) == [], folder
    assert sent(LiveClaude(cwd=str(other)).exchange("web").write(path)) == exchanges("web")

    LiveClaude(cwd=str(app)).exchange(PLANTED).write(path)
    choices.unpause(site)
    git(app, "remote", "set-url", "origin", "https://github.com/acme/renamed")
    assert sent(path) == []


def test_cursor_prompts_count_to_the_minute_and_undated_ones_up_to_the_last_change(tmp_path, clock):
    def prompt(minute, text):
        stamp = f"<timestamp>Monday, Mar 2, 2026, 9:{minute} AM (UTC)</timestamp>"
        return cursor.user(f"{stamp}<user_query>{text}</user_query>")

    start = datetime(2026, 3, 2, 9, 10, 30, tzinfo=UTC).timestamp()
    clock.now = start
    choices.pause(None)
    clock.tick(600)
    choices.unpause(None)

    dated = [prompt("08", "Before."), prompt("10", PLANTED), cursor.assistant(PLANTED)]
    assert sent(cursor.write(tmp_path, *dated, prompt("21", "After."))) == ["Before.", "After."]
    undated = cursor.write(tmp_path, cursor.user("Some time."))
    assert sent(undated) == []
    os.utime(undated, (start - 60, start - 60))
    assert sent(undated) == ["Some time."]


@pytest.mark.parametrize("value", ["off", " OFF ", "of", "false", "privat"])
def test_run_with_capture_off_stays_out_when_it_is_resumed_or_forked(log, path, hook, clock, value):
    hook("SessionStart")
    log.exchange("before")
    hook("Stop")
    clock.tick(2)
    # Some agents write the prompt before they run a hook.
    log.user(f"Early {PLANTED}.")
    assert not hook("SessionStart", value, source="resume").may_send
    log.assistant(PLANTED)
    clock.tick(60)
    hook("UserPromptSubmit", value)
    last_prompt = f"Then it crashed, {PLANTED}."
    log.queue("enqueue", last_prompt).queue("dequeue").user(last_prompt).write(path)
    clock.tick(60)
    fork = log.fork("c2").exchange("in the fork").write(path.with_name("c2.jsonl"))
    assert hook("SessionStart", source="resume").may_send
    log.exchange("after").write(path)

    assert sent(path) == exchanges("before", "after")
    assert sent(shutil.copy(path, path.with_name("copy.jsonl"))) == exchanges("before", "after")
    assert sent(fork) == exchanges("before", "in the fork")
    path.unlink()
    assert sent(fork) == exchanges("before", "in the fork")


@pytest.mark.parametrize("variable", ["off", "private"])
def test_conversation_beside_a_marked_one_is_not_affected(log, app, path, hook, variable):
    beside = LiveClaude("c2", str(app))
    hook("SessionStart", variable)
    log.exchange(PLANTED).write(path)
    beside.exchange("beside")
    hook("Stop", variable)

    assert sent(beside.write(path.with_name("c2.jsonl"))) == exchanges("beside")
    assert not is_private("claude_code:c2")


@pytest.mark.parametrize("session", [None, "another"])
def test_hook_marks_its_transcript_whatever_id_it_gives(log, path, hook, session):
    transcript = path.with_name(f"{session}.jsonl")
    hook("SessionStart", "off", session=session)
    log.exchange(PLANTED)
    hook("Stop", "off", session=session)
    hook("SessionStart", "private", session=session, source="resume")

    assert sent(log.exchange("mine").write(transcript)) == exchanges("mine")
    assert is_private("claude_code:c1")


def test_hook_keeps_nothing_of_an_answer_that_a_pause_cut_into(hook, site):
    hook("SessionStart")
    choices.pause(site)
    assert not hook("UserPromptSubmit").may_send
    choices.unpause(site)

    assert [hook(event).may_send for event in ("PostToolUse", "Stop", "Stop")] == [False] * 3
    assert all(hook(event).may_send for event in ("UserPromptSubmit", "PostToolUse", "Stop"))


def test_forks_of_a_private_conversation_are_private_before_any_upload(log, path, hook, clock):
    hook("SessionStart", "private")
    hook("SessionStart", "private", session="x1", agent="codex")
    log.exchange("mine").write(path)
    clock.tick(600)

    # Its transcript cannot show yet whose fork it is.
    assert not hook("SessionStart", session="c2", source="fork").may_send
    sent(log.fork("c2").exchange("more").write(path.with_name("c2.jsonl")))
    sent(LiveCodex("x2", forked_from_id="x1").exchange("more").write(path.with_name("x2.jsonl")))

    assert is_private("claude_code:c2")
    assert is_private("codex:x2")
    assert hook("SessionStart", "on", source="resume").state.mode is Mode.PRIVATE


def test_conversation_without_hooks_keeps_the_default_of_its_time(log, app, path, site):
    choices.set_default(Mode.PRIVATE, site)
    log.exchange("mine").write(path)
    choices.set_default(Mode.ON, site)
    later = LiveClaude("c2", str(app)).exchange("ours").write(path.with_name("c2.jsonl"))

    assert sent(path) == exchanges("mine")
    assert sent(later) == exchanges("ours")

    assert is_private("claude_code:c1")
    assert not is_private("claude_code:c2")


def exchange_with_hooks(log, path, hook, text, variable=""):
    hook(HookEvent.PROMPT, variable)
    log.user(f"Ask {text}.").assistant(f"Answer {text}.").write(path)
    hook(HookEvent.REPLY, variable)


def test_pause_holds_when_the_agents_clock_is_wrong(app, path, site, hook):
    log = Claude(cwd=str(app))
    exchange_with_hooks(log, path, hook, "before")
    choices.pause(site)
    exchange_with_hooks(log, path, hook, PLANTED)
    choices.unpause(site)
    exchange_with_hooks(log, path, hook, "after")

    assert sent(path) == exchanges("before", "after")
    assert sent(shutil.copy(path, path.with_name("copy.jsonl"))) == exchanges("before", "after")


def test_run_with_capture_off_ends_when_the_agents_clock_is_wrong(app, path, hook):
    log = Claude(cwd=str(app))
    for text, variable in ((PLANTED, "off"), ("between", ""), (PLANTED, "off")):
        hook(HookEvent.SESSION_START, variable, source="resume" if log.records else "startup")
        exchange_with_hooks(log, path, hook, text, variable)

    assert sent(path) == exchanges("between")


def test_undated_conversation_that_began_after_a_pause_is_sent(app, path, site, hook, clock):
    choices.pause(site)
    choices.unpause(site)
    hook(HookEvent.SESSION_START, source="startup")
    log = Claude(cwd=str(app))
    log.user("Ask.", timestamp=None).assistant("Answer.", timestamp=None).write(path)

    assert sent(path) == ["Ask.", "Answer."]


def test_shared_conversation_is_not_called_private_again(app, path, log, hook):
    exchange_with_hooks(log, path, hook, "alone", "private")
    marks.note_shared("claude_code:c1")

    assert hook(HookEvent.PROMPT, "private").state.mode is Mode.ON
    assert sent(path) == exchanges("alone")
    assert not is_private("claude_code:c1")
