"""A repo's memory as Markdown files under git, in `.agent-memory/`."""
