import threading

from tests.support.services import eventually
from tests.support.transcripts import SAMPLES

REPO = "github.com/acme/payments"


def test_work_waits_visibly_for_a_worker_and_a_worker_stops_cleanly(team):
    team.start_gateway()
    team.run("ingest", SAMPLES, "--repo", REPO)
    assert "Timed out" in team.run("wait", "--timeout", 0.2, exit_code=1).stderr
    assert "UNHEALTHY" in team.run("status").stdout
    assert "computed on read" in team.run("resume", "--repo", REPO).stdout

    worker = team.start_worker("--concurrency", 2)
    assert team.json("wait", "--timeout", 120)["jobs"]["succeeded"] == 6
    assert "Distilled by rules" in team.run("resume", "--repo", REPO).stdout

    worker.terminate()
    assert worker.wait(30) == 0
    assert team.json("status")["workers"] == 0
    assert "webhook" not in team.log.read_text()


def test_team_gateway_needs_a_token_and_a_worker_known_queues(team):
    assert "TEAMLORE_ADMIN_TOKEN" in team.run("serve", admin_token=None, exit_code=1).stderr
    assert "Unknown queue 'fast'" in team.run("worker", "--queues", "fast", exit_code=1).stderr


def test_sigterm_lets_a_running_job_finish_past_its_lease(team, provider):
    answer = threading.Event()
    provider.play({"hold": answer})
    team.settings |= provider.settings | {"lease_seconds": 3}
    worker = team.start_worker("--concurrency", 1)
    team.start_gateway()
    client = team.client()
    jobs = []
    for name in ("running", "waiting"):
        client.call("append_raw", scopeKey="r", sessionId=name, role="user", content="Hello.")
        jobs.append(client.call("submit_distill_job", scopeKey="r", sessionId=name)["jobId"])
    eventually(lambda: provider.active, 120)

    worker.terminate()
    renewals = set()

    def lease_was_renewed_often():
        renewals.add(client.call("get_job", jobId=jobs[0])["leaseExpiresAt"])
        return len(renewals) > 4

    eventually(lease_was_renewed_often)
    answer.set()

    assert worker.wait(30) == 0
    ended = [client.call("get_job", jobId=job) for job in jobs]
    assert [(job["status"], job["attempts"]) for job in ended] == [("succeeded", 1), ("queued", 0)]
