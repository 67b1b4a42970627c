import base64
import json
import urllib.error
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.machine import ADMIN_TOKEN
from tests.support.services import accepts, eventually, free_port


def get(url, authorization=""):
    request = urllib.request.Request(url, headers={"Authorization": authorization})
    with urllib.request.urlopen(request) as response:
        return response.read().decode()


def samples(text):
    """Parse Prometheus metrics into values by their name and labels."""
    values = {}
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            values[sample.name, *sample.labels.values()] = sample.value
    return values


@pytest.mark.slow
def test_flower_shows_true_outcomes_and_nobodys_words(team, provider):
    provider.script = lambda body: {"text": "zebra"} if "giraffe" in str(body) else {}
    team.settings |= provider.settings
    assert "TEAMLORE_FLOWER_PASSWORD" in team.run("flower", exit_code=1).stderr
    port = free_port()
    team.start_server("flower", "--port", port, flower_password="pass-for-tests")
    team.start_worker()
    gateway = team.start_gateway()
    eventually(lambda: accepts(port), what="Flower")
    api = f"http://127.0.0.1:{port}/api"
    signed_in = "Basic " + base64.b64encode(b"teamlore:pass-for-tests").decode()
    eventually(lambda: json.loads(get(api + "/workers?status=true", signed_in)), what="an event")

    client = team.client()
    jobs = {}
    for name, text in (("good", "Never feed the zebra."), ("bad", "Wash the giraffe.")):
        client.call("append_raw", scopeKey="r", sessionId=name, role="user", content=text)
        jobs[name] = client.call("submit_distill_job", scopeKey="r", sessionId=name)["jobId"]

    def shows_every_job():
        tasks = json.loads(get(api + "/tasks", signed_in)).values()
        ended = [task for task in tasks if task["exception"] or task["result"] == "'succeeded'"]
        return ended if len(ended) == 4 else None

    tasks = eventually(shows_every_job, 120)
    assert sorted((task["name"], task["state"]) for task in tasks) == [
        ("teamlore.audit", "SUCCESS"),
        ("teamlore.distill", "FAILURE"),
        ("teamlore.distill", "SUCCESS"),
        ("teamlore.learn", "SUCCESS"),
    ]
    (failed,) = [task for task in tasks if task["state"] == "FAILURE"]
    assert jobs["bad"] in failed["args"]
    assert "invalid_reply" in failed["exception"]
    logged = team.log.read_text()
    assert not any(word in repr(tasks) + logged for word in ("zebra", "giraffe", "pass-for-tests"))
    assert f'"job": "{jobs["bad"]}"' in logged
    assert '"request": "' in logged
    for url in (api + "/tasks", gateway.url + "/metrics"):
        with pytest.raises(urllib.error.HTTPError, match="401"):
            get(url)

    metrics = samples(get(gateway.url + "/metrics", f"Bearer {ADMIN_TOKEN}"))
    assert metrics["teamlore_jobs", "distill", "live", "failed"] == 1
    assert metrics["teamlore_spend_usd", "day"] == provider.bill
    assert metrics["teamlore_operation_seconds_count", "append_raw", "ok"] == 2


def test_gateway_is_ready_without_redis_but_not_without_its_database(team, postgres, redis):
    gateway = team.start_gateway()
    redis.stop()
    assert team.client().call("append_raw", scopeKey="r", sessionId="s", role="user", content="Hi.")
    assert get(gateway.url + "/readyz") == '{"ok":true}'

    postgres.stop()
    try:
        with pytest.raises(urllib.error.HTTPError, match="503"):
            get(gateway.url + "/readyz")
        assert get(gateway.url + "/healthz") == '{"ok":true}'
    finally:
        postgres.start()
    assert get(gateway.url + "/readyz") == '{"ok":true}'


def test_metrics_count_lease_losses_and_waiting(lore):
    job = lore.submit_distill("Hello.")
    lore.runner.claim(job)
    lore.expire_lease(job)
    lore.make_due(job)
    metrics = samples(lore.backend.metrics.render().decode())
    assert metrics["teamlore_lease_losses_total",] == 1
    assert metrics["teamlore_oldest_job_age_seconds", "distill", "live"] >= 1
