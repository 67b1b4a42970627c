"""A small retrieval set about coding work, written for these tests and model-labelled."""

AS_OF = "2026-06-18T12:00:00Z"

# Each session: its day, whose token sent it, and turns that alternate between person and assistant.
SESSIONS = {
    "flaky": (
        "2026-05-04",
        "backend",
        "The checkout test fails about one run in ten on CI. Can you find out why?",
        "It compares two timestamps that are taken a few milliseconds apart, so it breaks whenever "
        "the second rolls over. I froze the clock in tests/test_checkout.py.",
        "Good. Is anything else like that?",
        "Only test_invoice_due_date, which now uses the same fixture.",
    ),
    "pool": (
        "2026-05-12",
        "platform",
        "Production logs show `QueuePool limit of size 5 overflow 10 reached` every night.",
        "The nightly export keeps a database connection open for each tenant while it uploads to "
        "S3. I moved the upload out of the transaction in jobs/export.py.",
        "Should we raise the limit as well?",
        "No. PgBouncer already caps us at 40, and a bigger number would only hide the leak.",
    ),
    "auth": (
        "2026-05-20",
        "backend",
        "Users get signed out after an hour even when they tick remember me.",
        "refreshAccessToken in web/src/auth/session.ts dropped the new refresh token, so the "
        "second refresh was refused. It now stores it.",
        "Which library should we use for passkeys?",
        "SimpleWebAuthn. It is maintained, and it supports conditional mediation in Safari.",
    ),
    "cache": (
        "2026-06-02",
        "platform",
        "Product pages show old prices after an edit.",
        "The Redis entry is keyed by product alone: the price list version was missing from the "
        "key. I added it, and removed the manual invalidation.",
        "Why not just shorten the TTL?",
        "That would triple the load on the pricing service and still be wrong for a while.",
    ),
    "deploy-old": (
        "2026-04-07",
        "platform",
        "The deploy to staging failed.",
        "The image had no CA certificates, so it could not reach the vault. Fixed in Dockerfile.",
    ),
    "deploy-new": (
        "2026-06-17",
        "backend",
        "The deploy to staging failed again.",
        "Migration 0142 locks the orders table for too long. I now build that index concurrently.",
    ),
    "native": (
        "2026-06-09",
        "mobile",
        "The Android app crashes when a photo is rotated.",
        "The C++ thumbnail decoder freed the bitmap twice. I wrapped it in a unique_ptr in "
        "native/thumb.cc, and AddressSanitizer is quiet now.",
        "修复登录页面的乱码问题",
        "响应头缺少字符集，已经改成 UTF-8。",
    ),
    "retry-web": (
        "2026-05-27",
        "mobile",
        "Add retries to the upload client.",
        "Uploads are retried three times with jitter, and only on a network error.",
    ),
    "retry-hooks": (
        "2026-05-28",
        "backend",
        "Add retries to the webhook sender.",
        "Webhooks are retried for a day with doubling pauses, then go to the dead letter table.",
    ),
}

MEMORIES = {
    "money": "Amounts are integer cents. Never use floats for money.",
    "release": "Releases go out on Tuesday mornings, from a signed tag.",
    "node": "The web app builds with pnpm and Node 22; npm breaks the lock file.",
    "flags": "Feature flags live in flags.yaml and expire after 90 days.",
}

# What answers each query: a memory's key, or a session and a turn's number.
QUERIES = {
    "why was the checkout test flaky?": "flaky#2",
    "what other test depended on the clock?": "flaky#4",
    "QueuePool limit of size 5 overflow 10 reached": "pool#1",
    "what was leaking database connections?": "pool#2",
    "did we decide to raise the pool limit?": "pool#4",
    "refresh_access_token": "auth#2",
    "session.ts": "auth#2",
    "why were people being logged out?": "auth#1",
    "which library do we use for passkeys?": "auth#4",
    "stale prices on product pages": "cache#1",
    "why did we not shorten the TTL?": "cache#4",
    "what broke the staging deploy yesterday?": "deploy-new#2",
    "what broke the staging deploy in April?": "deploy-old#2",
    "double free in C++": "native#2",
    "乱码": "native#3",
    "how did Mobile set up retries?": "retry-web#2",
    "how did Backend set up retries?": "retry-hooks#2",
    "what happens to webhooks that keep failing?": "retry-hooks#2",
    "can I store a price as a float?": "money",
    "which day do we ship?": "release",
    "which package manager does the web app use?": "node",
    "flags.yaml": "flags",
}
