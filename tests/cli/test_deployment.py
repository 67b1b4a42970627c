import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from sqlalchemy import text

from deploy import local_team
from deploy.env_file import SECRETS, ensure_secrets
from teamlore import Client
from teamlore.jobs.kinds import QUEUES, select_queues
from teamlore.settings import Settings
from tests.conftest import unavailable
from tests.support.harness import Harness
from tests.support.services import accepts, eventually, free_port
from tests.support.transcripts import ROOT

MANIFESTS = [
    document
    for path in sorted((ROOT / "deploy" / "kubernetes").glob("*.yaml"))
    for document in yaml.safe_load_all(path.read_text())
]


def compose_config(env_file):
    for program in (["docker", "compose"], ["docker-compose"]):
        if (
            shutil.which(program[0])
            and not subprocess.run([*program, "version"], capture_output=True).returncode
        ):
            options = ["-f", ROOT / "compose.yaml", "--env-file", env_file, "config"]
            return subprocess.run([*program, *options], capture_output=True, text=True)
    return unavailable("Docker Compose is not installed")


def queues_of(commands):
    chosen = [each[each.index("--queues") + 1] for each in commands if "--queues" in each]
    return sorted(queue for names in chosen for queue in select_queues(names))


def test_compose_needs_secrets_and_publishes_only_two_loopback_ports(tmp_path):
    (env_file := tmp_path / ".env").write_text("TEAMLORE_MODEL=chosen")
    assert "run make up" in compose_config(env_file).stderr

    assert ensure_secrets(env_file) == ensure_secrets(env_file)
    assert len(set(ensure_secrets(env_file).values())) == len(SECRETS)
    services = yaml.safe_load(compose_config(env_file).stdout)["services"]

    published = {name: str(each["ports"]) for name, each in services.items() if "ports" in each}
    assert published.keys() == {"gateway", "flower"}
    assert all("127.0.0.1" in ports for ports in published.values())
    assert [name for name, each in services.items() if "healthcheck" not in each] == ["migrate"]
    assert all(re.search(r":v?\d+\.\d+", s["image"]) for s in services.values() if "build" not in s)
    assert services["worker"]["environment"]["TEAMLORE_MODEL"] == "chosen"
    passed = {name for each in services.values() for name in each["environment"]}
    left_out = {name for name in Settings.model_fields if f"TEAMLORE_{name.upper()}" not in passed}
    assert left_out == {"home", "idle_seconds"}
    assert queues_of(each.get("command") or [] for each in services.values()) == sorted(QUEUES)


def test_manifests_fit_the_kubernetes_schema_and_serve_every_queue():
    built_in = [each for each in MANIFESTS if each["kind"] not in ("ScaledObject", "Kustomization")]
    for manifest in built_in:
        kubernetes_validate.validate(manifest, "1.33", strict=True)
    pods = [each["spec"]["template"]["spec"] for each in built_in if each["kind"] == "Deployment"]
    assert queues_of(pod["containers"][0].get("args", []) for pod in pods) == sorted(QUEUES)


def test_autoscalers_count_the_ledger_and_alerts_name_real_metrics(postgres):
    lore = Harness(database_url=postgres.new_database(), budget_usd_per_day=1, embedding_model="m")
    for name in "ab":
        lore.submit_distill("Hello.", session=name)
    scalers = [each["spec"]["triggers"][0] for each in MANIFESTS if each["kind"] == "ScaledObject"]
    assert [lore.rows(text(each["metadata"]["query"])) for each in scalers] == [[2], [1]]
    alerts, metrics = (ROOT / "deploy" / "alerts.yaml").read_text(), lore.backend.metrics.render()
    for name in re.findall(r"teamlore_\w+", alerts):
        assert re.search(rf"^{name}\b", metrics.decode(), re.M)
    lore.close()


@pytest.mark.slow
def test_local_team_works_and_stops_everything(postgres, redis):
    ports = free_port(), free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o711)
        options = ["--folder", folder, "--port", ports[0], "--flower-port", ports[1]]
        team = subprocess.Popen(
            [sys.executable, "-m", local_team.__name__, *map(str, options)],
            cwd=ROOT,
            env=os.environ | {"TEAMLORE_EMBEDDING_MODEL": "none"},
            stdout=subprocess.PIPE,
            text=True,
        )
        try:
            url = team.stdout.readline().split()[1]
            secrets = ensure_secrets(Path(folder, "secrets.env"))
            client = Client(url, secrets["TEAMLORE_ADMIN_TOKEN"])
            client.call("append_raw", scopeKey="r", sessionId="s", role="user", content="Hello.")
            assert client.call("distill_checkpoint", scopeKey="r", sessionId="s")["throughSeq"] == 1
            eventually(lambda: all(finding["ok"] for finding in client.call("diagnose")))
        finally:
            team.terminate()
            team.communicate(timeout=60)
        assert team.returncode == 0
        assert not any(map(accepts, ports))
        assert not Path(folder, "postgres", "data", "postmaster.pid").exists()
