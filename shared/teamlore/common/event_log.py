"""Names in a repo's log of typed events."""

# The session that holds the log.
LOG_SESSION = "continuity:log"
# The source of the events that `teamlore cycle` records.
CYCLE = "auto-cycle"
# The kind of event that records a context commit, branch, switch or merge.
CONTEXT_OP = "context-op"
