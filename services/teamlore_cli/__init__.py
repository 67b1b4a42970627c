"""The `teamlore` command."""
