"""How long work counts as going on. Gateways and clients agree on this."""

# After so many days without an edit, a branch counts as abandoned.
BRANCH_IDLE_DAYS = 14
# Edits on the default branch are committed, moved to a branch or dropped much sooner.
SHARED_IDLE_DAYS = 3
# The most pieces of work that one request may leave out.
MAX_EXCLUDED = 1_000
