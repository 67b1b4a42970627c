"""Leave jobs in every state, and a record of spending."""

import threading

from tests.promises.sample import AGENT_ID, CAPPED_REPO, REPO
from tests.support.services import eventually

_TOO_LITTLE_USD = 0.000_001
_REFUSED = "The model refuses this turn."
_UNANSWERED = "The model never answers this turn."


def add_paid_and_parked(deployment):
    call = deployment.call
    call("set_budgets", usdPerDay=20, usdPerMonth=200, jobTokens=150_000)
    paid = call("create_batch", budgetUsd=1, key="paid")["id"]
    job_id = deployment.distill("paid", "Summarise the retry work.", batchId=paid)
    deployment.wait_for_status(job_id, "succeeded")
    call("cancel_batch", batchId=call("create_batch", budgetUsd=1)["id"])

    starved = call("create_batch", budgetUsd=_TOO_LITTLE_USD)["id"]
    job_id = deployment.distill(
        "parked-batch", "Backfill last year.", repo="github.com/acme/reports", batchId=starved
    )
    deployment.wait_for_status(job_id, "parked")
    call("set_budgets", scopeKey=CAPPED_REPO, usdPerDay=_TOO_LITTLE_USD)
    job_id = deployment.distill("parked-repo", "Close the journal.", repo=CAPPED_REPO)
    deployment.wait_for_status(job_id, "parked")


def add_failed(deployment):
    def refuse(body):
        if _REFUSED in str(body.get("messages")):
            return {"text": "No."}
        return {}

    deployment.provider.script = refuse
    job_id = deployment.distill("failed", _REFUSED, maxAttempts=1)
    deployment.wait_for_status(job_id, "failed")
    deployment.wait_for_jobs()


def add_abandoned(deployment):
    """Kill a worker in the middle of a job, and then the one that takes the job over."""
    never = threading.Event()
    attempts = []

    def hold(body):
        if "messages" not in body:
            return {}
        attempts.append(body)
        return {"hold": never}

    deployment.provider.script = hold
    deployment.distill("abandoned", _UNANSWERED)
    eventually(lambda: attempts, what="the first attempt")
    deployment.kill_worker()
    deployment.start_worker(**deployment.provider.settings)
    eventually(lambda: len(attempts) == 2, what="the second attempt")
    deployment.kill_worker()


def add_queued(deployment):
    """No worker is running by now."""
    cancelled = deployment.distill("cancelled", "Leave this one alone.")
    deployment.call("cancel_job", jobId=cancelled, reason="It is not needed.")
    deployment.distill(
        "queued", "Never retry a 410, because the receiver is gone.", idempotencyKey="once"
    )
    deployment.in_repo("submit_audit_job", sessionId="first-mention", force=True)
    deployment.leave_queued("sleep", scopeKey=REPO)
    deployment.leave_queued("memforge_reflect", agent_id=AGENT_ID)
    deployment.leave_queued("memforge_consolidate", agent_id=AGENT_ID, mode="summarize")
    deployment.leave_queued(
        "process_consolidations",
        scopeKey=REPO,
        windowKind="custom",
        coversFrom="2026-03-01T00:00:00Z",
        coversTo="2026-03-04T00:00:00Z",
        minCheckpoints=1,
    )
