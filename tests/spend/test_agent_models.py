"""`agent/` models, with a stand-in for the program. tests/agents runs the real ones."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select, update

from teamlore.db.clock import db_now
from teamlore.errors import InvalidRequest
from teamlore.jobs.leases import LeaseLost
from teamlore.jobs.models import Job
from teamlore.providers import transport
from teamlore.providers.agents import codex
from teamlore.providers.models import ProviderState
from teamlore.settings import load_settings
from teamlore.spend import catalog
from teamlore.spend.models import ProviderCall
from teamlore_workers.runner import JobFailed
from tests.support.harness import moving_clock
from tests.support.services import eventually
from tests.support.stand_in import StandIn

ASK = "Add rate limiting to the API."
CLAUDE = "agent/claude-code"
CODEX = "agent/codex"


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    # No agent that is really installed can be found, and litellm cannot be loaded.
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    monkeypatch.delattr(transport, "load")
    return StandIn(tmp_path / "programs")


@pytest.fixture
def open_with(open_lore, stand_in, impatient):
    def open_harness(model, **settings):
        # The judge's calls would be counted too.
        settings.setdefault("lesson_model", "none")
        return open_lore(model=model, agent_path=str(stand_in.folder), **settings)

    return open_harness


def has_ended(process_id):
    listing = subprocess.run(
        ["ps", "-o", "stat=", "-p", process_id], capture_output=True, env={"PATH": os.defpath}
    )
    return listing.stdout.strip()[:1] in (b"", b"Z")


def wakes_at(lore, job_id):
    [run_at] = lore.rows(select(Job.run_at).where(Job.id == job_id))
    return run_at


def findings(lore, name):
    return [finding for finding in lore.call("diagnose") if finding["name"] == name]


@pytest.mark.parametrize("model", [CLAUDE, CODEX])
def test_call_is_journalled_and_fenced_and_has_none_of_our_secrets(
    open_with, stand_in, monkeypatch, model
):
    monkeypatch.setenv("TEAMLORE_ADMIN_TOKEN", "our-secret")
    monkeypatch.setenv("CLAUDECODE", "1")
    monkeypatch.setenv("OWN_KEY", "the-owners")
    lore = open_with(model, budget_usd_per_day=0)
    job_id = lore.submit_distill(ASK)
    stale = lore.runner.claim(job_id)
    stand_in.answer(before=f"until [ -e {stand_in.folder}/go ]; do sleep 0.01; done")
    with ThreadPoolExecutor() as pool:
        attempt = pool.submit(lore.runner.run, stale)
        eventually(lambda: stand_in.questions)
        lore.expire_lease(job_id)
        (stand_in.folder / "go").touch()
        assert isinstance(attempt.exception(), LeaseLost)
    assert lore.checkpoints() == []

    lore.drain()

    assert [checkpoint["provider"] for checkpoint in lore.checkpoints()] == [model]
    [call] = lore.rows(select(ProviderCall))
    assert (call.input_tokens, call.output_tokens, call.cost) == (100, 10, 0)
    [question] = stand_in.questions
    for expected in (ASK, "files: []", "OWN_KEY=the-owners", f"HOME={os.environ['HOME']}"):
        assert expected in question
    assert "TEAMLORE_" not in question
    assert "CLAUDECODE" not in question


def test_deadline_ends_the_programs_children_too(open_with, stand_in, monkeypatch):
    monkeypatch.setattr("teamlore.providers.metered._MAX_SECONDS_WITH_RETRIES", 0)
    child = stand_in.folder / "child"
    stand_in.answer(before=f"trap '' TERM; sleep 600 & echo $! > {child}; wait")
    lore = open_with(CLAUDE, model_timeout_seconds=1)
    job_id = lore.submit_distill(ASK)

    with pytest.raises(JobFailed):
        lore.drain()

    assert lore.job(job_id)["error"]["code"] == "provider_timeout"
    eventually(lambda: has_ended(child.read_text().strip()))


def test_program_does_not_outlive_a_killed_worker(stand_in):
    own_id = stand_in.folder / "id"
    stand_in.answer(before=f"echo $$ > {own_id}; sleep 600")
    script = (
        "from teamlore.common.agent_models import CLAUDE_CODE\n"
        "from teamlore.providers.agents.program import open_program\n"
        f"with open_program(CLAUDE_CODE, {str(stand_in.folder)!r}, 600) as program:\n"
        "    program.run([])"
    )
    environment = os.environ | {"TMPDIR": str(stand_in.folder)}
    with subprocess.Popen([sys.executable, "-c", script], env=environment) as worker:
        try:
            eventually(lambda: own_id.exists() and own_id.read_text())
        finally:
            worker.send_signal(signal.SIGKILL)
    eventually(lambda: has_ended(own_id.read_text().strip()))


def limit_events(program, reset):
    if program == "codex":
        words = f"{reset.astimezone():%b %dth, %Y %I:%M %p}"
        message = f"You've hit your usage limit. Upgrade to Pro, or try again at {words}."
        return [{"type": "turn.failed", "error": {"message": message}}]
    limit = {"status": "rejected", "resetsAt": reset.timestamp()}
    return [
        {"type": "rate_limit_event", "rate_limit_info": limit},
        {"type": "result", "is_error": True, "api_error_status": 429, "result": "Limit."},
    ]


@pytest.mark.parametrize(("model", "program"), [(CLAUDE, "claude"), (CODEX, "codex")])
def test_usage_limit_parks_every_job_until_the_reset(open_with, stand_in, model, program):
    reset = datetime.now(UTC) + timedelta(hours=30)
    stand_in.install(program, limit_events(program, reset), exit_code=1)
    lore = open_with(model, agent_calls_per_day=2)
    job_ids = [lore.submit_distill(ASK, session=name, maxAttempts=1) for name in "ab"]

    lore.drain()
    lore.recover()

    assert len(stand_in.questions) == 1
    for job_id in job_ids:
        assert abs(wakes_at(lore, job_id) - reset) < timedelta(seconds=90)
    [problem] = lore.call("status")["problems"]
    assert problem.startswith("2 jobs parked")
    assert "usage limit. It resets at" in problem

    stand_in.answer()
    lore.execute(update(ProviderState).values(blocked_until=db_now(-1)))
    lore.recover()
    lore.drain()
    assert len(lore.checkpoints()) == 2
    assert set(lore.rows(select(Job.failures))) == {0}


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("or try again at 3:14 PM.", datetime(2027, 5, 4, 15, 15).astimezone()),
        ("Try again at Jun 1st, 2027 12:08 AM.", datetime(2027, 6, 1, 0, 9).astimezone()),
        ("try again at 33:14 PM.", None),
        ("try again later.", None),
    ],
)
def test_codex_reset_is_read_in_local_time(words, expected):
    assert codex.reset_time(words, datetime(2027, 5, 4, 9).astimezone()) == expected


NO_LOGIN = {
    "claude": [{"type": "assistant", "error": "authentication_failed"}],
    "codex": [{"type": "turn.failed", "error": {"message": "unexpected status 401 Unauthorized"}}],
}


@pytest.mark.parametrize(
    ("model", "program", "advice"),
    [
        (CLAUDE, "claude", "Run `claude auth login`"),
        (CODEX, "codex", "Run `codex login`"),
        (CODEX, None, "`codex` was not found"),
    ],
)
def test_missing_login_or_program_parks_and_is_named(open_with, stand_in, model, program, advice):
    lore = open_with(model)
    assert [finding["ok"] for finding in findings(lore, "Agent")] == [True]
    if program:
        stand_in.install(program, NO_LOGIN[program], exit_code=1)
    else:
        (stand_in.folder / "codex").unlink()

    lore.distill(ASK)

    assert advice in lore.call("status")["problems"][0]
    assert lore.rows(select(Job.failures).filter_by(status="parked")) == [0]
    [finding] = findings(lore, "Agent")
    assert not finding["ok"]
    assert advice in finding["detail"]


def test_program_that_does_not_know_an_option_parks_with_its_words(open_with, stand_in):
    stand_in.install("claude", [], before="echo 'unknown option' >&2", exit_code=1)
    lore = open_with(CLAUDE)
    lore.distill(ASK)
    assert "could not be run. unknown option" in lore.call("status")["problems"][0]


def test_daily_cap_parks_until_the_next_day(open_with, stand_in):
    lore = open_with(CLAUDE, agent_calls_per_day=2)
    job_ids = [lore.submit_distill(ASK, session=name) for name in "abc"]
    with moving_clock() as advance:
        lore.drain()
        assert len(stand_in.questions) == 2
        assert "daily cap of 2 calls" in lore.call("status")["problems"][0]
        wake = wakes_at(lore, job_ids[2])
        assert (wake.hour, wake.minute) == (0, 0)

        advance(1)
        lore.make_due(job_ids[2])
        lore.recover()
        lore.drain()
    assert len(lore.checkpoints()) == 3


@pytest.mark.parametrize(("cap", "at_once"), [(50, 2), (1, 1)])
def test_workers_together_keep_to_the_slots_and_the_cap(open_with, stand_in, cap, at_once):
    stand_in.answer(before=f"until [ -e {stand_in.folder}/go ]; do sleep 0.01; done")
    workers = [open_with(CLAUDE, agent_calls_per_day=cap) for _ in range(4)]
    job_ids = [lore.submit_distill(ASK, session=f"s{n}") for n, lore in enumerate(workers)]

    with ThreadPoolExecutor(4) as pool:
        attempts = [
            pool.submit(lore.runner.deliver, job_id)
            for lore, job_id in zip(workers, job_ids, strict=True)
        ]
        try:
            eventually(lambda: sum(attempt.done() for attempt in attempts) == 4 - at_once)
        finally:
            (stand_in.folder / "go").touch()

    endings = [attempt.result() for attempt in attempts]
    assert sorted(endings) == ["snoozed"] * (4 - at_once) + ["succeeded"] * at_once


@pytest.mark.parametrize("allowing", [{"allow_codex_exec": True}, {"lesson_model": CODEX}])
def test_codex_exec_distills_every_window_of_that_request_alone(open_with, allowing):
    lore = open_with(None, **allowing)
    lore.submit_distill(ASK, "Done.", provider="codex_exec", maxEvents=1)
    lore.drain()
    lore.distill("Now add a test.")
    assert [checkpoint["provider"] for checkpoint in lore.checkpoints()] == [CODEX, CODEX, "rules"]


def test_codex_exec_that_is_not_allowed_runs_nothing_and_says_how(open_with, stand_in):
    lore = open_with(None)
    lore.say(ASK)
    result = lore.waited("distill_checkpoint", sessionId="s1", provider="codex_exec")
    assert result["provider"] == "rules"
    assert "TEAMLORE_ALLOW_CODEX_EXEC" in result["warning"]
    assert stand_in.questions == []


def test_session_that_waits_for_codex_can_be_distilled_without_it(open_with):
    lore = open_with(None, allow_codex_exec=True, agent_calls_per_day=0)
    lore.submit_distill(ASK, provider="codex_exec")
    lore.drain()
    assert lore.waited("distill_checkpoint", sessionId="s1")["provider"] == "rules"


def test_unknown_agent_is_refused_with_the_known_ones():
    with pytest.raises(InvalidRequest, match="agent/claude-code and agent/codex"):
        catalog.check_models(load_settings(model="agent/claude"))
