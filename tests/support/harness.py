"""The gateway's operations and a worker's runner on a real database, stepped by hand."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest import mock

from sqlalchemy import func, select, update

from teamlore.access.principal import AGENT_CAPABILITIES, EVERY_CAPABILITY, Principal
from teamlore.db.clock import db_now
from teamlore.db.database import Tx
from teamlore.evidence import integrity
from teamlore.evidence.models import Session
from teamlore.jobs import leases
from teamlore.jobs.kinds import QUEUES
from teamlore.jobs.models import Job
from teamlore.schema import tables
from teamlore.schema.migrate import open_database
from teamlore.settings import load_settings
from teamlore.spend import budgets
from teamlore_gateway.invoke import invoke
from teamlore_gateway.registry import OPERATIONS
from teamlore_gateway.server import backend_for
from teamlore_workers.dispatcher import Dispatcher
from teamlore_workers.run import Services
from teamlore_workers.runner import JobFailed, Runner

REPO = "github.com/acme/api"
REVIEWER = Principal("reviewer", EVERY_CAPABILITY)
AGENT = Principal("agent", AGENT_CAPABILITIES)


class Harness:
    def __init__(self, **settings):
        self.settings = load_settings(**{"embedding_model": "none", **settings})
        self.database = open_database(self.settings)
        with self.database.write() as tx:
            budgets.apply_setting(tx)
        self.backend = backend_for(self.database)
        self.runner = Runner(Services(self.database), "test-worker")

    def close(self):
        if self.backend.searcher.semantic:
            self.backend.searcher.semantic.close()
        self.database.close()

    def call(self, name, /, by=REVIEWER, **arguments):
        if name in OPERATIONS and "scope_key" in OPERATIONS[name].request_type.model_fields:
            arguments.setdefault("scopeKey", None if "scope" in arguments else REPO)
        return invoke(self.backend, by, name, arguments, via="test")

    def say(self, *texts, session="s1", at=None, **arguments):
        """Append turns that alternate between a person and the assistant."""
        roles = ("user", "assistant")
        events = [
            {"role": roles[position % 2], "content": text, "createdAt": at}
            for position, text in enumerate(texts)
        ]
        return self.call("append_events", sessionId=session, events=events, **arguments)

    def submit_distill(self, *texts, session="s1", **options):
        self.say(*texts, session=session)
        return self.call("submit_distill_job", sessionId=session, **options)["jobId"]

    def distill(self, *texts, session="s1", **arguments):
        self.say(*texts, session=session, **arguments)
        self.call("process_due_distills", includeActive=True, scopeKey=None)
        self.drain()

    def drain(self):
        """Run every job that is due, and those that follow from them."""
        due = select(Job.id).where(Job.status == "queued", Job.run_at <= db_now()).order_by(Job.id)
        while job_ids := self.rows(due):
            for job_id in job_ids:
                self.runner.deliver(job_id)

    @contextlib.contextmanager
    def working(self, *, jobs_may_fail=False):
        """Run jobs as they come, for operations that wait for them.

        A job that fails makes the test fail at the end of the block, unless `jobs_may_fail`.
        """
        done = threading.Event()
        failures = []

        def work():
            while not done.wait(0.01):
                try:
                    self.drain()
                except JobFailed as failure:
                    # Keep working, or whoever waits would do so until their time is up.
                    failures.append(failure)

        with ThreadPoolExecutor() as pool:
            worker = pool.submit(work)
            try:
                yield
            finally:
                done.set()
                worker.result()
        if failures and not jobs_may_fail:
            raise failures[0]

    def candidate(self, text, session="s1", **arguments):
        """The newest candidate, after a person has said this."""
        self.distill(text, session=session, **arguments)
        return self.call("list_memory_candidates")[0]

    def reviewed(self, key, content):
        return self.call("promote_memory", key=key, content=content)

    def waited(self, name, /, **arguments):
        with self.working():
            return self.call(name, **arguments)

    def chains_verify(self):
        for session in self.rows(select(Session)):
            with self.database.read() as tx:
                assert integrity.first_fault(tx, session) is None
        return True

    def recover(self):
        Dispatcher(self.database, QUEUES).recover()

    def job(self, job_id):
        return self.call("get_job", jobId=job_id, scopeKey=None)

    def checkpoints(self):
        return self.call("list_checkpoints", limit=500)[::-1]

    def briefing(self, **arguments):
        return self.call("get_briefing", **arguments)["text"]

    def expire_lease(self, job_id):
        self.execute(update(Job).where(Job.id == job_id).values(lease_expires_at=db_now(-1)))
        with self.database.write() as tx:
            leases.reclaim_expired(tx)

    def make_due(self, job_id):
        self.execute(update(Job).where(Job.id == job_id).values(run_at=db_now(-1)))

    def execute(self, statement):
        with self.database.write() as tx:
            tx.execute_and_count(statement)

    def rows(self, statement):
        with self.database.read() as tx:
            return tx.scalars(statement).all()

    def row_counts(self):
        return {
            name: self.rows(select(func.count()).select_from(table))[0]
            for name, table in tables.metadata.tables.items()
        }

    def dump(self):
        """Return everything that is stored, as text."""
        with self.database.read() as tx:
            rows = [tx.execute(table.select()).all() for table in tables.metadata.sorted_tables]
        return repr(rows)


@contextlib.contextmanager
def moving_clock():
    """Yield a function that moves the time that transactions see, by days."""
    real_now = Tx.now
    ahead = timedelta()

    def advance(days):
        nonlocal ahead
        ahead += timedelta(days=days)

    with mock.patch.object(Tx, "now", lambda tx: real_now(tx) + ahead):
        yield advance
