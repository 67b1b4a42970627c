"""What both the recording and the tests know about the sample data."""

from tests.promises import PROJECT

TRANSCRIPTS = PROJECT / "demo" / "transcripts"
REPO = "github.com/acme/payments"
REMOTE = "git@github.com:acme/payments.git"
BRANCH = "webhook-retries"
DEMO_SESSION = "7b0e5c1a-52d4-4c6e-9a57-0d3f6c1e8a42"
# The same conversation under another id, which the laptop has not uploaded yet.
LIVE_SESSION = "7b0e5c1a-52d4-4c6e-9a57-000000000002"
# Its cap is too low for any call, so its jobs are parked.
CAPPED_REPO = "github.com/acme/ledger"
LOG_SESSION = "continuity:log"
# A MemForge agent.
AGENT_ID = "support-bot"


def embedding_settings(provider):
    """Vectors are stored under the model's name, so it is the same for every release."""
    return {
        "embedding_model": "openai/scripted-embedding",
        "embedding_model_api_base": provider.url,
        "embedding_model_api_key": "key-for-tests",
        "embedding_model_price": "3,0",
    }
