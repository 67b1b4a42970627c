"""The table of job kinds, the handlers and duties, and what follows from them."""

import shutil
import subprocess
import sys

import pytest

from teamlore import InvalidRequest
from teamlore.jobs import kinds
from teamlore.jobs.kinds import QUEUES, JobKind, ResourceClass, model_roles, select_queues
from teamlore.jobs.payloads import Distill
from teamlore_workers import registry
from teamlore_workers.dispatcher import Dispatcher
from tests.support.services import free_port
from tests.support.transcripts import ROOT

GREET_ROW = '    JobKind("greet", ResourceClass.CPU),\n'
GREET_MODULE = """
from teamlore.jobs import ledger
from teamlore.jobs.payloads import Payload
from teamlore.scopes import tree
from teamlore_workers.registry import handler, periodic


class Greet(Payload):
    kind = "greet"
    name: str


@handler(Greet)
def greet(run, job):
    with run.finish():
        run.result = {"greeting": f"Hello, {job.name}."}


@periodic(seconds=60)
def greet_the_team(database):
    with database.write() as tx:
        scope = tree.ensure(tx, tree.SHARED)
        ledger.request(tx, Greet(name="team"), ledger.JobOptions(), scope_id=scope.id)
"""
GREET_SCRIPT = """
from teamlore.jobs.kinds import QUEUES, select_queues
from teamlore_workers.dispatcher import Dispatcher
from tests.support.harness import Harness

lore = Harness()
Dispatcher(lore.database, QUEUES).sweep()
lore.drain()
(job,) = lore.call("list_jobs", operation="greet", scopeKey=None)
print(job["result"]["greeting"], job["queue"] in [queue.name for queue in select_queues("cpu")])
"""


def queue_names(selection):
    return {queue.name for queue in select_queues(selection)}


def test_new_kind_takes_one_module_and_one_row(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "shared" / "teamlore", tmp_path / "teamlore")
    shutil.copytree(ROOT / "workers" / "teamlore_workers", tmp_path / "teamlore_workers")
    (tmp_path / "teamlore_workers" / "handlers" / "greet.py").write_text(GREET_MODULE)
    table = tmp_path / "teamlore" / "jobs" / "kinds.py"
    table.write_text(table.read_text().replace("JOB_KINDS = (\n", "JOB_KINDS = (\n" + GREET_ROW))

    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    printed = subprocess.check_output([sys.executable, "-c", GREET_SCRIPT], cwd=ROOT, text=True)
    assert printed.splitlines()[-1] == "Hello, team. True"


def test_row_without_a_handler_is_refused(monkeypatch):
    monkeypatch.setitem(kinds.KINDS, "greet", JobKind("greet", ResourceClass.IO))
    with pytest.raises(registry.BadRegistration, match="'greet' has no handler"):
        registry.load()


def test_handler_without_a_row_is_refused(monkeypatch):
    monkeypatch.delitem(kinds.KINDS, "sleep")
    with pytest.raises(registry.BadRegistration, match=r"handlers\.sleep .* no row"):
        registry.load()


def test_nothing_is_registered_twice():
    def prune(*_):
        pass

    registry.load()
    with pytest.raises(registry.BadRegistration, match="'distill' has two handlers"):
        registry.handler(Distill)(prune)
    with pytest.raises(registry.BadRegistration, match="named 'prune'"):
        registry.periodic(seconds=1)(prune)


def test_queues_are_selected_by_name_kind_lane_or_class():
    assert select_queues("live,bulk") == select_queues("io, cpu") == QUEUES
    assert queue_names("learn.bulk,audit") == {"learn.bulk", "audit.live", "audit.bulk"}
    # The kinds of the first release.
    assert select_queues("distill,audit,embed,consolidate,sleep") == QUEUES
    assert queue_names("embed") <= queue_names("cpu")
    assert queue_names("distill,audit,consolidate,sleep") <= queue_names("io")
    assert not queue_names("io") & queue_names("cpu")
    with pytest.raises(InvalidRequest, match=r"Unknown queue 'fast'.*io, cpu"):
        select_queues("live,fast")


def test_worker_needs_the_models_of_its_own_queues():
    assert model_roles(select_queues("embed")) == []
    assert model_roles(select_queues("sleep")) == ["sleep"]
    assert model_roles(select_queues("consolidate")) == ["distill", "sleep"]


def test_doctor_checks_the_sleep_model(open_lore):
    lore = open_lore(
        sleep_model="openai/dreamer",
        sleep_model_api_base=f"http://127.0.0.1:{free_port()}/v1",
        sleep_model_price="0,0",
    )
    findings = {finding["name"]: finding for finding in lore.call("diagnose")}
    assert "takes no connection" in findings["Models"]["detail"]


def test_duty_that_fails_costs_the_others_no_turn(lore, monkeypatch):
    def fail(database):
        raise RuntimeError

    runs = []
    one_long_period = 10**10
    duties = {
        "failing": registry.Duty(fail, one_long_period, at_start=False),
        "sound": registry.Duty(runs.append, one_long_period, at_start=False),
    }
    monkeypatch.setattr(registry, "DUTIES", duties)
    dispatcher = Dispatcher(lore.database, QUEUES)

    with pytest.raises(RuntimeError):
        dispatcher.sweep()
    dispatcher.sweep()
    dispatcher.sweep()
    assert runs == [lore.database]
