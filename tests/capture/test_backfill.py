"""The order in which `ingest` uploads, its reading ahead, its progress and its exit status."""

import pytest
import typer
import zstandard
from sqlalchemy import update

from teamlore import Conflict
from teamlore.access.principal import Principal
from teamlore.checkpoints import intake
from teamlore.jobs.models import Job
from teamlore_cli import job_progress, waiting
from teamlore_cli.capture.ingest import ordering
from teamlore_cli.capture.ingest.read_ahead import read_ahead
from teamlore_cli.capture.ingest.run import IngestRun
from teamlore_cli.client import CommandClient
from teamlore_cli.commands.ingest import ingest
from tests.support.harness import REPO
from tests.support.transcripts import Claude


def on_day(day, log):
    log.records[-1]["timestamp"] = f"2026-04-{day:02}T09:00:00Z"
    return log


def test_newest_file_is_first_even_if_it_is_compressed(tmp_path):
    files = {}
    for day in (2, 3, 1):
        lines = b"".join(on_day(day, Claude(f"day{day}").user("Go on.")).lines())
        files[day] = tmp_path / f"{day}.jsonl.zst"
        files[day].write_bytes(zstandard.compress(lines))

    assert ordering.for_upload(list(files.values())) == [files[3], files[2], files[1]]


def test_parent_keeps_its_turns_though_its_fork_is_newer(lore, spool, tmp_path):
    log = on_day(1, Claude("parent").user("One."))
    log.write(tmp_path / "logs" / "b.jsonl")
    for record in on_day(2, log.user("Two.")).records:
        record["sessionId"] = "fork"
    log.write(tmp_path / "logs" / "a.jsonl")

    IngestRun(CommandClient(), [tmp_path / "logs"], REPO).upload(batch_id=None)

    for session, texts in (("parent", ["One."]), ("fork", ["Two."])):
        events = lore.call("list_events", sessionId=f"claude_code:{session}")
        assert [event["content"] for event in events] == texts


def test_files_that_were_only_read_ahead_are_sent_next_time(lore, spool, tmp_path, monkeypatch):
    for name in "abc":
        Claude(name).user(f"This is {name}.").write(tmp_path / "logs" / f"{name}.jsonl")
    run = IngestRun(CommandClient(), [tmp_path / "logs"], REPO)

    def refuse(*_arguments, **_options):
        raise Conflict("Not now.")

    with monkeypatch.context() as patch:
        patch.setattr(intake, "add_new_turns", refuse)
        with pytest.raises(Conflict):
            run.upload(batch_id=None)

    assert run.upload(batch_id=None).added == 3


def test_error_in_reading_ahead_comes_after_the_items_before_it():
    with read_ahead((1 / number for number in (1, 2, 0, 4)), limit=1) as items:
        assert [next(items), next(items)] == [1, 0.5]
        with pytest.raises(ZeroDivisionError):
            next(items)


def status(*, to_distill, to_learn, embedded):
    return {
        "healthy": True,
        "undistilledSessions": to_distill,
        "queues": [{"name": "learn.bulk", "queued": to_learn, "running": 0}],
        "embeddings": {"coverage": {"embedded": embedded, "total": 3_000}},
    }


def test_piped_progress_counts_this_wait_s_work(monkeypatch, capsys):
    monkeypatch.setattr(job_progress, "_LINE_SECONDS", 0)
    monkeypatch.setattr(job_progress, "_ADVICE_SECONDS", -1)
    with job_progress.job_progress() as show:
        show(status(to_distill=2, to_learn=0, embedded=1_000))
        show(status(to_distill=0, to_learn=5, embedded=1_000))
        show(status(to_distill=0, to_learn=0, embedded=2_500))

    assert capsys.readouterr().err.splitlines() == [
        "Distilling: 0 of 2 sessions. Embedding: 0 of 2,000 chunks.",
        "Briefings and keyword search are ready. The rest goes on if you press Ctrl-C.",
        "Reading for lessons: 0 of 5 jobs. Embedding: 0 of 2,000 chunks.",
        "Embedding: 1,500 of 2,000 chunks.",
    ]


@pytest.mark.parametrize("budget", [None, "1"])
def test_waiting_fails_only_for_a_failure_of_its_own(lore, spool, tmp_path, monkeypatch, budget):
    # Only an operator may create a batch, and the token of `spool` is an agent's.
    monkeypatch.setattr(Principal, "require", lambda _self, _capability: None)
    failure = {"status": "failed", "error": {"code": "internal", "message": "It broke."}}

    def fail_the_jobs(_status):
        lore.execute(update(Job).where(Job.status == "queued").values(failure))

    monkeypatch.setattr(waiting, "_warn_if_unhealthy", fail_the_jobs)
    unlucky = Claude("unlucky").user("One.").write(tmp_path / "unlucky.jsonl")
    with pytest.raises(typer.Exit) as exit_info:
        ingest([unlucky], repo=REPO, budget=budget, wait=True)
    assert exit_info.value.exit_code == 1

    monkeypatch.setattr(waiting, "_warn_if_unhealthy", lambda _status: lore.drain())
    ingest([Claude("lucky").user("Two.").write(tmp_path / "lucky.jsonl")], repo=REPO, wait=True)
    assert [checkpoint["sessionId"] for checkpoint in lore.checkpoints()] == ["claude_code:lucky"]
