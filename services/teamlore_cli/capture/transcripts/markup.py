"""How an agent marks the text that it adds to a person's messages."""

from collections.abc import Callable
from typing import NamedTuple


class PromptMarkup(NamedTuple):
    # Text between `<tag>` and `</tag>` was added by the agent.
    injected_tags: tuple[str, ...] = ()
    # A block that starts with one of these was written entirely by the agent.
    injected_openings: tuple[str, ...] = ()
    # Takes the person's words out of a block that wraps them. Returns None for any other block.
    unwrap: Callable[[str], str | None] | None = None


def text_in_tag(text: str, tag: str) -> str:
    """Return what the first `<tag>` holds, or "" if there is none."""
    _, _, after_opening = text.partition(f"<{tag}>")
    inside, _, _ = after_opening.partition(f"</{tag}>")
    return inside.strip()
