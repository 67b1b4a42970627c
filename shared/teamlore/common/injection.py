"""Mark the text that teamlore puts into a conversation, so that it is known on its way back."""

TAG = "teamlore-memory"
TITLE = "# Briefing for "


def wrapped(text: str) -> str:
    # Stored text must not be able to close the tag.
    return f"<{TAG}>\n{text.replace(f'</{TAG}', f'< /{TAG}')}\n</{TAG}>"


def quotes_teamlore(text: str) -> bool:
    return f"<{TAG}>" in text or TITLE in text
