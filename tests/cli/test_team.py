from tests.support.transcripts import SAMPLES

REPO = "github.com/acme/payments"


def test_work_waits_visibly_for_a_worker_and_a_worker_stops_cleanly(team):
    team.start_gateway()
    team.run("ingest", SAMPLES, "--repo", REPO)
    assert "Timed out" in team.run("wait", "--timeout", 0.2, exit_code=1).stderr
    assert "UNHEALTHY" in team.run("status").stdout
    assert "computed on read" in team.run("resume", "--repo", REPO).stdout

    worker = team.start_worker("--concurrency", 2)
    assert team.json("wait", "--timeout", 120)["jobs"]["succeeded"] == 4
    assert "Distilled by rules" in team.run("resume", "--repo", REPO).stdout

    worker.terminate()
    assert worker.wait(30) == 0
    assert team.json("status")["workers"] == 0
    assert "webhook" not in team.log.read_text()


def test_team_gateway_needs_a_token_and_a_worker_known_queues(team):
    assert "TEAMLORE_ADMIN_TOKEN" in team.run("serve", admin_token=None, exit_code=1).stderr
    assert "Unknown queue 'fast'" in team.run("worker", "--queues", "fast", exit_code=1).stderr
