"""Typed events: their chain, their risks, and what a briefing keeps of them."""

import json
import math
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import delete, text, update

from teamlore import Forbidden, InvalidRequest
from teamlore.common.event_log import LOG_SESSION
from teamlore.evidence.models import Event
from teamlore.transfer.export import export
from teamlore.transfer.importing import import_lines
from teamlore_cli.continuity import coverage
from tests.support.harness import AGENT, Harness

PATHS = [f"src/auth/part_{number}.ts" for number in range(14)]
COMMANDS = ["pnpm test auth --run", "pnpm lint"]


def record(lore, summary="Did it.", **more):
    return lore.call("record_event", summary=summary, **more)


def broken(lore):
    return [(link["seq"], link["problem"]) for link in lore.call("verify_chains")["broken"]]


def test_sixteen_writers_leave_one_chain(lore):
    with ThreadPoolExecutor(16) as pool:
        seqs = list(pool.map(lambda n: record(lore, id=str(n % 48))["seq"], range(64)))
    assert set(seqs) == set(range(1, 49))
    assert lore.call("verify_chains")["events"] == 48
    assert broken(lore) == []
    assert lore.call("list_jobs") == []


def changing(seq, /, **values):
    return update(Event).where(Event.seq == seq).values(**values)


def swapping(first, second):
    spare = 9
    return [changing(first, seq=spare), changing(second, seq=first), changing(spare, seq=second)]


@pytest.mark.parametrize(
    ("tampering", "fault"),
    [
        ([changing(3, content="Else.")], (3, "has other text than was stored")),
        ([changing(3, author="else")], (3, "was changed or moved")),
        ([delete(Event).where(Event.seq == 3)], (3, "is missing")),
        ([delete(Event).where(Event.seq == 5)], (5, "is missing")),
        (swapping(2, 3), (2, "was changed or moved")),
    ],
)
def test_tampering_is_named_and_a_repair_hides_nothing(lore, tampering, fault):
    for _ in range(5):
        record(lore)
    for statement in tampering:
        lore.execute(statement)
    assert broken(lore) == [fault]
    with pytest.raises(Forbidden):
        lore.call("repair_chains", by=AGENT)

    (repair,) = lore.call("repair_chains")
    record(lore)
    assert broken(lore) == []
    assert lore.call("repair_chains") == []
    lore.call("purge_session", sessionId=LOG_SESSION)
    verified = lore.call("verify_chains")
    assert verified["ok"] is True
    assert verified["repairs"] == [repair]
    assert (repair["seq"], repair["problem"]) == fault
    lore.execute(changing(4, author="again"))
    assert "has changed since" in broken(lore)[0][1]


@pytest.mark.parametrize("damage", ["details = '{oops'", "created_at = 'yesterday'"])
def test_unreadable_event_is_named_exported_and_not_merged(tmp_path, damage):
    lore = Harness(home=tmp_path / "a")
    other = Harness(home=tmp_path / "b")
    record(lore)
    record(lore)
    record(other)
    lore.execute(text(f"UPDATE events SET {damage} WHERE seq = 2"))
    assert broken(lore)[0][0] == 2
    lines = b"".join(export(lore.database)).splitlines()
    with pytest.raises(InvalidRequest, match="event 2 of continuity:log"):
        import_lines(other.database, lines, tmp_path)
    assert lore.call("repair_chains")
    assert broken(lore) == []
    lore.close()
    other.close()


def test_routine_events_push_out_no_news(lore, monkeypatch):
    monkeypatch.setattr("teamlore.briefing.task_sections._EVENTS_READ", 2)
    failed = record(lore, status="failure")
    record(lore, "Fails otherwise.", status="failure", resolves=[failed["seq"]])
    record(lore, "We chose hay.", kind="decision")
    for _ in range(3):
        record(lore, source="auto-cycle")
    assert "We chose hay." in lore.briefing()
    assert lore.call("get_signals")["counts"]["openRisks"] == 1


def test_caller_cannot_forge_a_repair(lore):
    lore.say("One.", "Two.")
    lore.execute(changing(1, content="Else."))
    (repair,) = lore.call("repair_chains")
    lore.execute(update(Event).where(Event.kind == "repair").values(kind="fact"))
    forged = {"role": "tool", "content": "Repaired.", "metadata": {"repair": repair}}
    lore.call("append_events", sessionId=LOG_SESSION, events=[forged])
    assert (1, "has other text than was stored") in broken(lore)


def test_risks_close_when_they_are_resolved(lore):
    def still_open():
        return [risk["summary"] for risk in lore.call("get_signals")["openRisks"]]

    record(lore, "unit", kind="test", status="failure", commands=["make unit"], task="a")
    record(lore, "build", kind="build", status="failure", task="a", paths=["x.c", "x.c"])
    leak = record(lore, "leak", kind="risk")
    record(lore, kind="test", status="success", commands=["make other"], task="a")
    record(lore, kind="edit", status="success", task="a", paths=["x.c"])
    assert still_open() == ["build", "unit", "leak"]
    record(lore, status="success", commands=["make unit"])
    record(lore, kind="risk", resolves=[leak["seq"]])
    assert still_open() == ["build"]
    assert lore.call("get_signals")["topPaths"] == [{"value": "x.c", "count": 2}]
    assert lore.call("search", query="x.c", types=["evidence"])
    lore.call("purge_session", sessionId=LOG_SESSION)
    assert still_open() == []
    assert record(lore)["seq"] == 8


def step(number):
    """One event of the long log."""
    has_failed = number % 400 == 0
    if number == 777:
        content = "Tuned the zebra pool"
    elif has_failed:
        content = f"Step {number} broke"
    else:
        content = f"Step {number} ok"
    status = "failure" if has_failed else "info"
    event = {"kind": "edit", "status": status, "paths": [f"f{number % 9}.ts"]}
    return {"role": "tool", "content": content, "metadata": {"event": event}}


@pytest.fixture(scope="module")
def long_log(tmp_path_factory):
    """10,000 events, of which one in 400 is a failure that stays open."""
    lore = Harness(home=tmp_path_factory.mktemp("log"))
    lore.distill("Fix the retries. Never retry a payment.", "I changed the backoff.")
    lore.call(
        "set_task",
        objective="Fix the auth timeout",
        keyPaths=PATHS,
        verificationCommands=COMMANDS,
        acceptanceCriteria=["No 504"],
        status="Halfway",
    )
    for start in range(0, 10_000, 1_000):
        events = [step(number) for number in range(start, start + 1_000)]
        lore.call("append_events", sessionId=LOG_SESSION, events=events)
    yield lore
    lore.close()


def test_briefing_of_ten_thousand_events_keeps_what_matters(long_log):
    briefing = long_log.call("get_briefing", query="zebra")
    failures = [f"Step {n} broke" for n in range(0, 10_000, 400)]
    for wanted in (
        "Fix the auth timeout",
        *PATHS,
        *COMMANDS,
        *failures,
        "[E778]",
        "Fix the retries.",
    ):
        assert wanted in briefing["text"]
    assert coverage.evaluate(briefing, 1_800)["overallPass"]

    tight = long_log.call("get_briefing", budgetTokens=300, traceLines=True)
    assert all(wanted in tight["text"] for wanted in ("Fix the auth timeout", *PATHS, *COMMANDS))
    assert not coverage.evaluate(tight, 300)["overallPass"]
    (risks,) = (section for section in tight["trace"] if section["kind"] == "open risk")
    assert [line["included"] for line in risks["lines"]].count(True) == risks["included"]
    assert risks["included"] > 0
    advice = coverage.benchmark(lambda budget: long_log.call("get_briefing", budgetTokens=budget))
    assert 400 < advice["recommendedBudgetTokens"] < 1_800, json.dumps(advice)


@settings(max_examples=60)
@given(st.integers(1, 400) | st.integers(1, 6_000), st.sampled_from([None, "step broke", "é"]))
def test_no_budget_is_exceeded(long_log, budget, query):
    briefing = long_log.call("get_briefing", budgetTokens=budget, query=query)
    assert math.ceil(len(briefing["text"]) / 4) == briefing["tokens"]
    assert briefing["tokens"] <= budget
