import pytest
from sqlalchemy import select

from teamlore import Conflict
from teamlore.jobs.models import Job
from teamlore.spend import budgets
from teamlore_cli.commands.batch import report
from teamlore_workers.runner import JobFailed
from tests.support.transcripts import Claude

ASK = "Add rate limiting to the API."


def batch_of(lore, usd, sessions=1):
    batch = lore.call("create_batch", budgetUsd=usd)["id"]
    for number in range(sessions):
        lore.distill(ASK, session=f"s{number}", batchId=batch)
    return batch


def state(lore, batch):
    return lore.call("get_batch", batchId=batch)["state"]


def test_batch_is_exempt_from_the_default_cap_but_not_from_one_that_was_set(lore, monkeypatch):
    monkeypatch.setattr(budgets, "DEFAULT_DAY_CAP", 0)
    assert state(lore, batch_of(lore, 1)) == "finished"
    day = lore.call("get_budgets")["day"]
    assert day["spentUsd"] == day["batchUsd"] > 0

    lore.call("set_budgets", scopeKey=None, usdPerDay=0)
    assert state(lore, batch_of(lore, 1)) == "parked"


def test_reason_code_tells_the_batchs_own_cap_from_other_caps(lore):
    def reason_code(batch):
        return lore.call("get_batch", batchId=batch)["reasonCode"]

    batch = batch_of(lore, 0)
    assert reason_code(batch) == "batch_cap"

    lore.call("set_budgets", scopeKey=None, usdPerDay=0)
    lore.call("top_up_batch", batchId=batch, addUsd=1)
    lore.drain()
    assert reason_code(batch) == "over_budget"

    lore.call("set_budgets", scopeKey=None, usdPerDay=1)
    lore.drain()
    assert reason_code(batch) is None


def test_batch_whose_jobs_failed_is_not_finished(lore, provider, capsys):
    provider.script = lambda body: {"text": "No JSON."}
    batch = lore.call("create_batch", budgetUsd=1)["id"]
    lore.say(ASK, batchId=batch)
    job_id = lore.call("submit_distill_job", sessionId="s1")["jobId"]
    with pytest.raises(JobFailed):
        lore.drain()
    report(lore.call("get_batch", batchId=batch))
    printed = capsys.readouterr().out
    assert "has failed: 0 of 1 sessions" in printed
    assert "Failed jobs: 1." in printed

    provider.script = lambda body: {}
    lore.call("retry_job", jobId=job_id)
    lore.drain()
    assert state(lore, batch) == "finished"


def test_batch_with_turns_left_and_no_job_is_not_finished(lore):
    batch = lore.call("create_batch", budgetUsd=1)["id"]
    lore.say(ASK, batchId=batch)
    assert state(lore, batch) == "incomplete"

    lore.call("cancel_job", jobId=lore.call("submit_distill_job", sessionId="s1")["jobId"])
    shown = lore.call("get_batch", batchId=batch)
    assert shown["state"] == "incomplete"
    assert shown["reason"] == "It has 1 session left to distill, and 1 cancelled job."


def test_sending_old_turns_again_does_not_escape_the_batch(lore, provider):
    batch = lore.call("create_batch", budgetUsd=0)["id"]
    events = [{"id": "1", "role": "user", "content": ASK}]
    for batch_id in (batch, None):
        lore.call("append_events", sessionId="s", events=events, batchId=batch_id)
        lore.call("submit_distill_job", sessionId="s")
        lore.drain()
    assert (state(lore, batch), provider.requests) == ("parked", [])


def test_session_that_comes_alive_leaves_its_parked_batch(lore):
    batch_of(lore, 0)
    lore.distill("And one more thing.", session="s0")
    assert lore.call("status")["undistilledSessions"] == 0


def test_cancelled_batch_makes_no_further_call(lore, provider):
    batch = lore.call("create_batch", budgetUsd=1)["id"]
    lore.say("One.", "Two.", batchId=batch)
    running = lore.runner.claim(
        lore.call("submit_distill_job", sessionId="s1", maxEvents=1)["jobId"]
    )
    lore.say(ASK, session="s2", batchId=batch)
    lore.call("submit_distill_job", sessionId="s2")

    lore.call("cancel_batch", batchId=batch)
    lore.runner.run(running)
    lore.drain()
    assert (state(lore, batch), provider.requests) == ("cancelled", [])
    with pytest.raises(Conflict):
        lore.call("top_up_batch", batchId=batch, addUsd=1)

    lore.call("submit_distill_job", sessionId="s2")
    lore.drain()
    assert len(lore.checkpoints()) == 1


@pytest.mark.parametrize("usd", [0.012, 0.025])
def test_last_of_a_cap_goes_to_the_newest_sessions_whoever_asks_first(lore, impatient, usd):
    batch = lore.call("create_batch", budgetUsd=usd)["id"]
    sessions = [f"day{day:02}" for day in range(1, 13)]
    for day, session in enumerate(sessions, 1):
        turn = {"id": "1", "role": "user", "content": ASK, "createdAt": f"2026-03-{day:02}T09:00Z"}
        lore.call("append_events", sessionId=session, events=[turn], batchId=batch)
        lore.call("submit_distill_job", sessionId=session)

    oldest_first = select(Job.id).filter_by(kind="distill", status="queued").order_by(Job.priority)
    while job_ids := lore.rows(oldest_first):
        for job_id in job_ids:
            lore.runner.deliver(job_id)

    done = sorted(checkpoint["sessionId"] for checkpoint in lore.checkpoints())
    assert 0 < len(done) < len(sessions)
    assert done == sessions[-len(done) :]


@pytest.mark.slow
def test_backfill_from_the_command_line(laptop, provider, tmp_path):
    laptop.settings |= provider.settings
    laptop.start_embedded_gateway()
    for day in range(1, 13):
        log = Claude(f"day{day:02}").user(f"Handle the case of day {day}.")
        log.records[0]["timestamp"] = f"2026-03-{day:02}T09:00:00Z"
        # The files' names are not in the order of their days.
        log.write(tmp_path / "logs" / f"{day * 7 % 12}.jsonl")
    ingest = ("ingest", tmp_path / "logs", "--repo", "r")

    assert "12 sessions, 12 turns, about" in laptop.run(*ingest, "--dry-run").stdout
    estimate = laptop.json(*ingest, "--dry-run")["estimate"]
    assert (provider.requests, laptop.client().call("db_info")["tables"]["sessions"]) == ([], 0)

    printed = laptop.run(*ingest, "--budget", "0.025", "--wait").stdout
    assert "is parked" in printed
    assert "teamlore batch top-up" in printed
    again = laptop.json(*ingest, "--budget", "0.025", "--wait")["batch"]
    assert [batch["id"] for batch in laptop.json("batch")] == [again["id"]]
    assert again["spentUsd"] == provider.bill <= 0.025
    checkpoints = laptop.client().call("list_checkpoints", scopeKey="r")
    done = {checkpoint["sessionId"].removeprefix("claude_code:") for checkpoint in checkpoints}
    assert "day12" in done
    assert min(done) > "day04"
    assert laptop.json(*ingest, "--dry-run")["estimate"]["sessions"] == 12 - len(done)

    first, *_ = laptop.json("jobs", "--status", "parked")
    assert first["queue"] == "distill.bulk"
    assert "batch's cap" in laptop.run("jobs", "show", first["id"]).stdout
    laptop.run("jobs", "cancel", first["id"])
    laptop.run("jobs", "retry", first["id"])
    laptop.run("batch", "top-up", again["id"], "1")
    laptop.run("wait")
    assert "is finished: 12 of 12 sessions" in laptop.run("batch", "show", again["id"]).stdout
    assert provider.bill < estimate["expectedUsd"] < estimate["worstCaseUsd"]
    assert laptop.json("usage", "--by", "model")["totals"]["costUsd"] == provider.bill
    assert "Total  12" in laptop.run("usage", "--by", "repo").stdout

    assert "$2.50" in laptop.run("budget", "--per-day", "2.50").stdout
    assert "r, this month" in laptop.run("budget", "--per-month", "9", "--repo", "r").stdout
    assert "default" in laptop.run("budget", "--per-day", "none").stdout
    assert "not an amount" in laptop.run("budget", "--per-day", "-1", exit_code=1).stderr
    assert "TEAMLORE_MODEL_PRICE" in laptop.run("status", model_price="", exit_code=1).stderr
