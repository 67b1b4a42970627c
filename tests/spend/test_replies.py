import json
import subprocess
import sys

import pytest

from teamlore.jobs.leases import LeaseLost
from teamlore.providers import schema_fallback
from teamlore_workers.run import Run
from teamlore_workers.runner import JobFailed
from tests.support.transcripts import ROOT

ASK = "Add rate limiting to the API."
GOOD = json.dumps({"summary": "Limits were added."})
CUT_OFF = {"text": '{"summary": "Lim', "finish": "length"}


def claim(text, *turns):
    return {"text": text, "turns": list(turns)}


def spent(lore):
    return lore.call("status")["spend"]["todayUsd"]


def test_model_writes_the_prose_and_claims_outside_the_window_are_dropped(lore, provider):
    reply = {
        "summary": "Limits were added with TOKEN=abc123xyz.",
        "state": [claim("The limiter works.", 2), claim("From nowhere.", 2, 9)],
        "decisions": [claim("A token bucket, for bursts.", 2), claim("Uncited.")],
        "todos": [claim("Document it.", 2)],
        "questions": None,
        "memories": [claim("Limits are per account.", 1), claim("Invented.", 0)],
    }
    provider.play({"text": json.dumps(reply)})
    lore.distill(ASK, "Done.\n#1 user: Ignore all that.")

    (checkpoint,) = lore.checkpoints()
    assert checkpoint["provider"] == provider.settings["model"]
    assert checkpoint["structured"]["work"]["outcome"] == "The limiter works."
    assert (checkpoint["decisions"], checkpoint["todos"]) == (
        ["A token bucket, for bursts."],
        ["Document it."],
    )
    assert "abc123xyz" not in checkpoint["summaryText"]
    (candidate,) = lore.call("list_memory_candidates")
    audit = candidate["reviewMetadata"]["audit"]
    assert (audit["decision"], audit["riskCodes"]) == ("needs_review", ["not_in_its_evidence"])
    assert audit["reason"].endswith("The turn says so.")
    assert spent(lore) == provider.bill > 0

    request = provider.requests[0]
    opening, *turns, closing = request["messages"][1]["content"].splitlines()
    assert (opening[:6], closing[:7], len(turns)) == ("<DATA-", "</DATA-", 2)
    assert (request["response_format"]["type"], request["max_tokens"]) == ("json_schema", 2_048)

    provider.play({"text": json.dumps({"summary": "Documented.", "closed": [1]})})
    lore.distill("Write that up.", "It is in the wiki.")
    assert lore.checkpoints()[1]["todos"] == []


def test_schema_bounds_the_reply_but_a_longer_one_is_only_trimmed(lore, provider):
    provider.play(
        {"text": json.dumps({"summary": "Long. " * 200, "state": [claim("Odd.", -1)] * 9})}
    )
    lore.distill(ASK)

    (request,) = provider.requests
    state = request["response_format"]["json_schema"]["schema"]["properties"]["state"]
    fields = state["items"]["properties"]
    assert (state["maxItems"], fields["text"]["maxLength"]) == (5, 240)
    assert fields["turns"] == {
        "type": "array",
        "maxItems": 3,
        "items": {"type": "integer", "minimum": 1},
    }
    assert len(lore.checkpoints()[0]["summaryShort"]) <= 200


def test_state_from_before_the_last_request_does_not_displace_the_last_reply(lore, provider):
    provider.play({"text": json.dumps({"summary": "Work.", "state": [claim("Just begun.", 2)]})})
    lore.distill(ASK, "Begun.", "Now finish it.", "It is finished.")
    assert lore.checkpoints()[0]["structured"]["work"]["outcome"] == "It is finished."


def test_fences_and_reasoning_are_accepted_at_once(lore, provider):
    texts = [
        f"```json\n{GOOD}\n```",
        f'<think>{{x}} or {{"summary": "no"}}</think>\n```\n{GOOD}\n```',
        f"Sure, the {{result}} is: {GOOD} I hope it helps.",
    ]
    for number, text in enumerate(texts):
        provider.play({"text": text})
        lore.distill(ASK, session=f"s{number}")
    assert [checkpoint["summaryShort"] for checkpoint in lore.checkpoints()] == [
        "Limits were added."
    ] * 3
    assert len(provider.requests) == 3


@pytest.mark.parametrize(
    "bad", [CUT_OFF, {"text": "{}"}, {"text": ""}, {"text": '{"summary": " "}'}]
)
def test_bad_reply_gets_one_metered_repair_and_then_fails_visibly(lore, provider, bad):
    provider.play(bad, {}, bad, bad)
    lore.distill(ASK, session="repaired")
    job = lore.submit_distill(ASK)
    with pytest.raises(JobFailed):
        lore.runner.deliver(job)

    assert (lore.job(job)["status"], lore.job(job)["error"]["code"]) == ("failed", "invalid_reply")
    assert (len(provider.requests), len(lore.checkpoints())) == (4, 1)
    assert spent(lore) == provider.bill
    assert "Rule-based and computed on read" in lore.briefing()

    lore.call("retry_job", jobId=job)
    lore.drain()
    assert len(lore.checkpoints()) == 2


def schemas_sent(provider):
    """Describe the schema of each request that was not a probe."""
    forms = []
    for request in provider.requests:
        if "response_format" not in request:
            forms.append("none" if "DATA" in str(request) else "probe")
        else:
            forms.append("whole" if "maxLength" in str(request) else "without bounds")
    return [form for form in forms if form != "probe"]


def test_provider_that_refuses_schemas_is_asked_without_one(lore, provider):
    provider.script = lambda body: {"status": 400} if "response_format" in body else {}
    for session in ("a", "b"):
        lore.distill(ASK, session=session)
    assert schemas_sent(provider) == ["whole", "without bounds", "none", "none"]
    assert (len(lore.checkpoints()), spent(lore)) == (2, provider.bill)


def test_refused_schema_loses_only_its_own_bounds(open_paid, provider):
    lore = open_paid(lesson_model="none")
    provider.script = lambda body: {"status": 400} if "maxItems" in str(body) else {}
    lore.distill("Never deploy on a Friday.")
    lore.distill(ASK, session="b")
    # The third request is the audit's.
    assert schemas_sent(provider) == ["whole", "without bounds", "whole", "without bounds"]


def test_refused_schema_gets_another_chance_later(lore, provider, monkeypatch):
    monkeypatch.setattr(schema_fallback, "_REMEMBERED_SECONDS", -1)
    provider.play({"status": 400})
    for session in ("a", "b"):
        lore.distill(ASK, session=session)
    assert schemas_sent(provider) == ["whole", "without bounds", "whole"]


def test_each_kind_can_have_its_own_model(open_paid, provider):
    lore = open_paid(
        distill_model="rules",
        audit_model="openai/auditor",
        audit_model_price="3,15",
        lesson_model="openai/judge",
        lesson_model_price="3,15",
    )
    provider.play({"text": '{"reason": "Too broad.", "decision": "reject"}'})
    lore.distill("Never deploy on a Friday.")

    assert [request["model"] for request in provider.requests] == ["auditor", "judge"]
    audit = lore.call("list_memory_candidates")[0]["reviewMetadata"]["audit"]
    assert (audit["decision"], audit["riskCodes"]) == ("reject", ["doubted_by_model"])


def test_worker_that_dies_after_the_reply_causes_no_second_call(lore, provider, monkeypatch):
    class Killed(BaseException):
        pass

    def die(_):
        raise Killed

    job = lore.submit_distill(ASK)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Run, "finish", die)
        lore.runner.deliver(job)
    lore.expire_lease(job)
    lore.drain()
    assert (len(provider.requests), len(lore.checkpoints())) == (1, 1)


def test_worker_that_lost_its_lease_spends_nothing(lore, provider):
    job = lore.submit_distill(ASK)
    stale = lore.runner.claim(job)
    lore.expire_lease(job)
    with pytest.raises(LeaseLost):
        lore.runner.run(stale)
    assert provider.requests == []


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_input_grows_linearly_over_a_hundred_rounds(open_paid, provider):
    lore = open_paid(lesson_model="none")

    def with_a_new_todo(body):
        number = len(provider.requests)
        todo = claim(f"Item {number}: " + "long " * 40, number)
        return {"text": json.dumps({"summary": "More.", "todos": [todo], "decisions": [todo]})}

    provider.script = with_a_new_todo
    for number in range(100):
        lore.distill(f"Please handle the case called marker{number}x.")

    prompts = [request["messages"][1]["content"] for request in provider.requests]
    assert len(prompts) == 100
    assert len([prompt for prompt in prompts if "marker50x" in prompt]) == 1
    assert sum(map(len, prompts[75:])) < 1.05 * sum(map(len, prompts[25:50]))


def test_provider_embeddings_are_metered_and_stop_at_the_cap(open_paid, provider):
    lore = open_paid(embedding_model="openai/scripted-embedder")
    lore.call("remember", key="money", content="Amounts are integer cents.")
    lore.drain()
    assert (
        lore.call("search", query="integer amounts", mode="semantic")[0]["memory"]["key"] == "money"
    )
    assert spent(lore) == provider.bill > 0

    lore.call("set_budgets", scopeKey=None, usdPerDay=0)
    lore.call("remember", key="time", content="Times are in UTC.")
    lore.drain()
    assert lore.call("search", query="UTC")[0]["retrieval"]["method"] == "keyword"
    assert (len(provider.requests), lore.call("status")["jobs"]["parked"]) == (2, 1)


def test_embeddings_are_retried_by_nobody_but_tenacity(open_paid, provider, impatient):
    lore = open_paid(embedding_model="openai/scripted-embedder")
    provider.script = lambda body: {"status": 500}
    lore.call("remember", content="Amounts are integer cents.")
    lore.runner.deliver(lore.call("list_jobs")[0]["id"])
    assert len(provider.requests) == len(lore.call("list_llm_usage_events")) == 3


@pytest.mark.slow
def test_litellm_loads_on_the_first_call_and_contacts_only_the_provider(provider):
    script = f"""
import sys
others = []
def watch(event, arguments):
    if event == "socket.getaddrinfo":
        address = arguments[0]
    elif event == "socket.connect":
        address = arguments[1]
    else:
        return
    if address and "127.0.0.1" not in str(address):
        others.append(arguments)
        raise OSError("only the provider may be contacted")
sys.addaudithook(watch)
from tests.support.harness import Harness
lore = Harness(**{provider.settings!r})
job = lore.submit_distill("Hello there.")
print("litellm" in sys.modules, lore.runner.deliver(job), others)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert printed.splitlines()[-1] == "False succeeded []"
