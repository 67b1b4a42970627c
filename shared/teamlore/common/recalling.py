"""What the client and the server both know of `recall`."""

DEFAULT_TOKENS = 1_000
MIN_TOKENS = 50
MAX_TOKENS = 100_000
# How a reply starts that quotes nothing.
NOTHING = "Nothing in the history answers that"
