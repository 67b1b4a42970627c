"""Size limits. The gateway refuses requests that exceed them, and `ingest` stays within them."""

BODY_BYTES = 8 * 1024 * 1024
BATCH_EVENTS = 1_000
TEXT_BYTES = 1024 * 1024
QUERY_CHARS = 10_000
JSON_DEPTH = 32
# Budgets count tokens by this rule of thumb, so that they need no tokeniser.
CHARS_PER_TOKEN = 4
# A window is the part of a session that one job distills.
WINDOW_EVENTS = 80
WINDOW_CHARS = 12_000
# How much of one window goes into a model's prompt.
PROMPT_CHARS = 16_000
TRANSCRIPT_LINE_BYTES = 64 * 1024 * 1024
# Identifiers are indexed, and PostgreSQL refuses index rows over about 2,700 bytes.
IDENTIFIER_CHARS = 256
