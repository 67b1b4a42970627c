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
from teamlore.jobs import presence
from teamlore.jobs.kinds import QUEUES, select_queues
from teamlore.settings import Settings
from tests.conftest import unavailable
from tests.support.harness import Harness
from tests.support.services import accepts, eventually, free_port
from tests.support.transcripts import ROOT


def read_manifests():
    manifests = []
    for path in sorted((ROOT / "deploy" / "kubernetes").glob("*.yaml")):
        manifests += yaml.safe_load_all(path.read_text())
    return manifests


def manifests_of_kind(kind):
    return [manifest for manifest in read_manifests() if manifest["kind"] == kind]


def arguments_of(deployment):
    return deployment["spec"]["template"]["spec"]["containers"][0].get("args", [])


def is_installed(program):
    if not shutil.which(program[0]):
        return False
    return subprocess.run([*program, "version"], capture_output=True).returncode == 0


def compose_config(env_file):
    for program in (["docker", "compose"], ["docker-compose"]):
        if is_installed(program):
            options = ["-f", ROOT / "compose.yaml", "--env-file", env_file, "config"]
            return subprocess.run([*program, *options], capture_output=True, text=True)
    return unavailable("Docker Compose is not installed")


def queues_of(commands):
    """List the queues that these commands serve, once for each command that does."""
    queues = []
    for command in commands:
        if "--queues" in command:
            queues += select_queues(command[command.index("--queues") + 1])
    return sorted(queues)


def test_compose_needs_secrets_and_publishes_only_two_loopback_ports(tmp_path):
    env_file = tmp_path / ".env"
    env_file.write_text("TEAMLORE_MODEL=chosen")
    assert "run make up" in compose_config(env_file).stderr

    assert ensure_secrets(env_file) == ensure_secrets(env_file)
    assert len(set(ensure_secrets(env_file).values())) == len(SECRETS)
    services = yaml.safe_load(compose_config(env_file).stdout)["services"]

    published = {name: service["ports"] for name, service in services.items() if "ports" in service}
    assert published.keys() == {"gateway", "flower"}
    assert all("127.0.0.1" in str(ports) for ports in published.values())
    unchecked = [name for name, service in services.items() if "healthcheck" not in service]
    assert unchecked == ["migrate"]
    pulled_images = [service["image"] for service in services.values() if "build" not in service]
    assert all(re.search(r":v?\d+\.\d+", image) for image in pulled_images)

    assert services["worker"]["environment"]["TEAMLORE_MODEL"] == "chosen"
    passed = set()
    for service in services.values():
        passed.update(service["environment"])
    left_out = {name for name in Settings.model_fields if f"TEAMLORE_{name.upper()}" not in passed}
    # The image holds no agent's program.
    for_agents = {"agent_calls_per_day", "agent_path", "allow_codex_exec"}
    assert left_out == {"home", "idle_seconds", *for_agents}
    commands = [service.get("command") or [] for service in services.values()]
    assert queues_of(commands) == sorted(QUEUES)


def test_manifests_fit_the_kubernetes_schema_and_serve_every_queue():
    for manifest in read_manifests():
        if manifest["kind"] not in ("ScaledObject", "Kustomization"):
            kubernetes_validate.validate(manifest, "1.33", strict=True)
    commands = [arguments_of(deployment) for deployment in manifests_of_kind("Deployment")]
    assert queues_of(commands) == sorted(QUEUES)


def test_autoscalers_count_the_ledger_and_alerts_name_real_metrics(postgres):
    lore = Harness(database_url=postgres.new_database(), budget_usd_per_day=1, embedding_model="m")
    for name in "ab":
        lore.submit_distill("Hello.", session=name)
    with lore.database.write() as tx:
        for deployment in manifests_of_kind("Deployment"):
            pod_name = deployment["metadata"]["name"] + "-5d9c7b6f4-x7k2p"
            presence.announce(tx, f"7-0a1b2c@{pod_name}", 1, queues_of([arguments_of(deployment)]))

    triggers = [scaler["spec"]["triggers"][0] for scaler in manifests_of_kind("ScaledObject")]
    assert [lore.rows(text(trigger["metadata"]["query"])) for trigger in triggers] == [[2], [1]]

    alerts = (ROOT / "deploy" / "alerts.yaml").read_text()
    metrics = lore.backend.metrics.render().decode()
    for name in re.findall(r"teamlore_\w+", alerts):
        assert re.search(rf"^{name}\b", metrics, re.M)
    lore.close()


@pytest.mark.slow
def test_local_team_works_and_stops_everything(postgres, redis):
    gateway_port = free_port()
    flower_port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o711)
        options = ["--folder", folder, "--port", gateway_port, "--flower-port", flower_port]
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
        assert not accepts(gateway_port)
        assert not accepts(flower_port)
        assert not Path(folder, "postgres", "data", "postmaster.pid").exists()
