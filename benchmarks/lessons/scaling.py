"""What finding lessons costs for each turn, after a short history and after ten times as much.

python -m benchmarks.lessons.scaling PROJECT [--no-vectors]
"""

import argparse
import logging
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import structlog
from sqlalchemy import select

from benchmarks.lessons import projects
from teamlore.jobs.models import Job, JobStatus
from teamlore.jobs.payloads import Distill, Learn
from teamlore.lessons import likeness
from teamlore.settings import DEFAULT_EMBEDDING_MODEL
from teamlore_cli.capture.transcripts.batching import batches
from teamlore_cli.capture.transcripts.turns import Turn
from tests.support.harness import Harness

TIMED_CONVERSATIONS = 15


def run_jobs(lore: Harness, kind: str) -> None:
    queued = select(Job.id).filter_by(kind=kind, status=JobStatus.QUEUED).order_by(Job.id)
    while job_ids := lore.rows(queued):
        for job_id in job_ids:
            lore.runner.deliver(job_id)


def seconds_to_learn(lore: Harness, conversations: Sequence[list[Turn]]) -> float:
    """Store and distill conversations, and return the processor time of their `learn` jobs."""
    for turns in conversations:
        for batch in batches(turns, Counter()):
            lore.call("append_events", sessionId=batch.session_id, events=batch.events)
    lore.call("process_due_distills", includeActive=True)
    run_jobs(lore, Distill.kind)
    started = time.process_time()
    run_jobs(lore, Learn.kind)
    return time.process_time() - started


def count_turns(conversations: Sequence[list[Turn]]) -> int:
    return sum(len(turns) for turns in conversations)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--no-vectors", action="store_true")
    options = parser.parse_args()
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    embedding_model = "none" if options.no_vectors else DEFAULT_EMBEDDING_MODEL

    conversations = projects.conversations(options.project)
    timed = conversations[-TIMED_CONVERSATIONS:]
    long_history = conversations[:-TIMED_CONVERSATIONS]
    short_history = list(long_history)
    while count_turns(short_history) > count_turns(long_history) / 10:
        short_history.pop()

    for history in (short_history, long_history):
        likeness.vector_of.cache_clear()
        likeness.terms_of.cache_clear()
        with tempfile.TemporaryDirectory() as home:
            lore = Harness(home=Path(home), embedding_model=embedding_model)
            seconds_to_learn(lore, history)
            milliseconds = 1_000 * seconds_to_learn(lore, timed) / count_turns(timed)
            lore.close()
        print(f"After {count_turns(history):,} turns: {milliseconds:.2f} ms for each new turn.")


if __name__ == "__main__":
    main()
