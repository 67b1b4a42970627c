"""Small histories for the tests of reading."""

from teamlore.common import facts

SESSION = "claude_code:7b0e5c1a-52d4-4c6e-9a57-0d3f6c1e8a42"
COMMIT = "9f3c2ab7d41e5566778899aabbccddeeff001122"


def said(role, content, at=None):
    return {"role": role, "content": content, "createdAt": at}


def did(fact, at=None):
    return said("tool", str(fact), at) | {"metadata": {"fact": fact.as_json()}}


def retries(at="2026-03-02T10:00:00Z"):
    """Nine turns: a prompt, a reply, four tool facts, a closing reply, and one more exchange."""
    return [
        said("user", "Add retries with backoff to the webhook deliveries.", at),
        said("assistant", "I will start with the delivery loop.", at),
        did(facts.FileChanged(path="webhooks/deliver.py"), at),
        did(facts.CommandRun(command="pytest -q", outcome="failed"), at),
        did(facts.CommandRun(command="pytest -q -x", outcome="passed"), at),
        did(facts.Committed(hash="c0ffee1", subject="Retry deliveries"), at),
        said("assistant", "A 5xx is now retried up to 8 times.", at),
        said("user", "Thanks. Why 8?", at),
        said("assistant", "Eight tries cover an outage of two hours.", at),
    ]
