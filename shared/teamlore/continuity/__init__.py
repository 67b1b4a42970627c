"""What must outlive a compaction: typed events, the active task, and commits of that state."""

# The session of a repo's typed events.
LOG_SESSION = "continuity:log"
# A source and a kind of event that teamlore itself records.
CYCLE, CONTEXT_OP = "auto-cycle", "context-op"
