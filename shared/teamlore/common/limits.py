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
# A line of an export is one row. Its texts may be six times as long once they are escaped as JSON.
EXPORT_LINE_BYTES = 32 * 1024 * 1024
# The file of a `cx_export` is one JSON document, and so is read whole.
CX_EXPORT_BYTES = 128 * 1024 * 1024
# Identifiers are indexed, and PostgreSQL refuses index rows over about 2,700 bytes.
IDENTIFIER_CHARS = 256
