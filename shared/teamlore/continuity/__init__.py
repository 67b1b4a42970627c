"""What must outlive a compaction: typed events, the active task, and commits of that state."""
