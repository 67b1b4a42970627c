"""Tag the text that teamlore adds to a conversation, so it can be recognised in transcripts."""

TAG = "teamlore-memory"
TITLE = "# Briefing for "


def wrap(text: str) -> str:
    """Put teamlore's tag around a text that is about to go into a conversation."""
    # Stored text must not be able to close the tag.
    escaped = text.replace(f"</{TAG}", f"< /{TAG}")
    return f"<{TAG}>\n{escaped}\n</{TAG}>"


def quotes_teamlore(text: str) -> bool:
    """Tell whether a text contains teamlore's tag or a briefing's title."""
    return f"<{TAG}>" in text or TITLE in text
