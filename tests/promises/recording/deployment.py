"""A team's real gateway and workers, with a scripted model."""

import contextlib

from teamlore import Client, Unavailable
from tests.promises import sample
from tests.support.machine import Team
from tests.support.provider import ScriptedProvider
from tests.support.services import Redis, eventually

EVERY_CAPABILITY = ["read", "write", "review", "operator"]


class Deployment(contextlib.ExitStack):
    def __init__(self, folder, database_url):
        super().__init__()
        self.folder = folder
        self.database_url = database_url
        self._worker = None

    def __enter__(self):
        redis = Redis().start()
        self.callback(redis.stop)
        self.provider = self.enter_context(ScriptedProvider())
        self.team = Team(
            self.folder,
            self.database_url,
            redis.url,
            lease_seconds=5,
            sleep_idle_seconds=0,
            provider_requests_per_minute=6_000,
            **sample.embedding_settings(self.provider),
        )
        self.callback(self.team.close)
        self.url = self.team.start_gateway().url
        # It has the name of the test harness's caller, who must own the same local scope.
        reviewer = self.team.client().call(
            "create_token", name="reviewer", capabilities=EVERY_CAPABILITY, scopes=["*:*"]
        )
        self.token = reviewer["token"]
        self.call = Client(self.url, self.token).call
        return self

    def in_repo(self, operation, /, **arguments):
        return self.call(operation, scopeKey=sample.REPO, **arguments)

    def say(self, session, *texts, repo=sample.REPO, **arguments):
        """Append what a person typed."""
        events = [{"role": "user", "content": text} for text in texts]
        self.call("append_events", scopeKey=repo, sessionId=session, events=events, **arguments)

    def distill(self, session, *texts, repo=sample.REPO, **options):
        """Append turns, and return the id of the job that distills them."""
        self.say(session, *texts, repo=repo, batchId=options.get("batchId"))
        return self.call("submit_distill_job", scopeKey=repo, sessionId=session, **options)["jobId"]

    def leave_queued(self, operation, /, **arguments):
        """Call an operation that waits for its job, and hang up."""
        with contextlib.suppress(Unavailable):
            Client(self.url, self.token, timeout=3).call(operation, arguments)

    def start_worker(self, **settings):
        self._worker = self.team.start_worker(**settings)

    def kill_worker(self):
        self._worker.kill()
        self._worker.wait()

    def wait_for_jobs(self):
        self.team.run("wait", "--timeout", 120)

    def wait_for_status(self, job_id, status):
        def has_status():
            return self.call("get_job", jobId=job_id)["status"] == status

        eventually(has_status, what=f"a job to be {status}")
