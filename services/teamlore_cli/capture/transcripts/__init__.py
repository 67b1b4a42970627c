"""Read Claude Code and Codex transcripts, and upload their turns."""
