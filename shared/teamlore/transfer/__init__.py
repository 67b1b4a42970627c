"""Export a whole store as JSON Lines, and import one."""
