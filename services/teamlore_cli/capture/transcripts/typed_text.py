"""Separate what a person typed from what their agent put in the same message.

Every agent's markup is removed from every prompt, since one agent can write another's prompt.
"""

import re
from collections.abc import Sequence

from teamlore.common import injection
from teamlore_cli.capture.transcripts import known_readers
from teamlore_cli.capture.transcripts.markup import PromptMarkup

# What may stand between a tag's name and its `>`.
_ATTRIBUTES = r"(?: [^<>]{0,500})?"
# What `str.find` returns.
_NOT_FOUND = -1


def typed_text(blocks: list[str]) -> str:
    """Join the person's own words from the text blocks of a message."""
    markups = [reader.markup for reader in known_readers.all_readers()]
    opening_tag = _opening_tag_pattern(markups)
    typed_blocks = []
    for block in blocks:
        text = _without_injected_spans(block, opening_tag).strip()
        if typed := _unwrap(text, markups):
            typed_blocks.append(typed)
    return "\n".join(typed_blocks)


def _opening_tag_pattern(markups: Sequence[PromptMarkup]) -> re.Pattern[str]:
    tags = [injection.TAG]
    for markup in markups:
        tags += markup.injected_tags
    any_tag = "|".join(tags)
    return re.compile(f"<({any_tag}){_ATTRIBUTES}>")


def _unwrap(text: str, markups: Sequence[PromptMarkup]) -> str:
    """Return the person's words in a block, or "" if an agent wrote all of it."""
    for markup in markups:
        if text.startswith(markup.injected_openings):
            return ""
        unwrapped = markup.unwrap(text) if markup.unwrap else None
        if unwrapped is not None:
            return unwrapped
    return text


def _without_injected_spans(text: str, opening_tag: re.Pattern[str]) -> str:
    """Remove each `<tag>...</tag>` that an agent added."""
    kept_pieces = []
    piece_start = 0
    search_start = 0
    # So that the rest of the text is searched only once for a closing tag that never comes.
    missing_closings: set[str] = set()

    while opening := opening_tag.search(text, search_start):
        closing = f"</{opening[1]}>"
        closing_start = _NOT_FOUND
        if closing not in missing_closings:
            closing_start = text.find(closing, opening.end())
        if closing_start != _NOT_FOUND:
            kept_pieces.append(text[piece_start : opening.start()])
            piece_start = closing_start + len(closing)
            search_start = piece_start
        elif _starts_a_truncated_span(text, opening):
            return ""
        else:
            # In a sentence, a lone tag is something the person is talking about.
            missing_closings.add(closing)
            search_start = opening.end()

    kept_pieces.append(text[piece_start:])
    return "".join(kept_pieces)


def _starts_a_truncated_span(text: str, opening: re.Match[str]) -> bool:
    """Say whether an unclosed tag opens an agent's block whose end was cut off.

    Such a tag starts the text. A space after it means a person's sentence: "<skill> is ignored".
    """
    is_first = not text[: opening.start()].strip()
    starts_a_sentence = text.startswith(" ", opening.end())
    return is_first and not starts_a_sentence
