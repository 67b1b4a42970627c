"""The tools of Context Matters (`cx`). What it calls an entry is stored as a memory."""
