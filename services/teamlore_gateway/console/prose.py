"""Show an agent's Markdown as prose. It yields no link, no image and none of its own HTML."""

import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from teamlore.common.text import printable

# A longer text is shown as it is, since parsing it would hold up the page.
_MAX_CHARS = 30_000

_MARKDOWN = MarkdownIt("js-default", {"breaks": True})
# Without these rules, an address, an entity and a backslash stay as they were written.
_MARKDOWN.disable(["link", "image", "autolink", "reference", "entity", "escape", "lheading"])

# Code neither starts nor ends with a space. So a backtick whose partner was cut off stays text.
_CODE_SPAN = re.compile(r"(?<!`)`(?!\s)([^`]+)(?<!\s)`(?!`)")
# What stands for a piece of layout in running text, by the type of its token.
_SEPARATORS = {
    "softbreak": " ",
    "hardbreak": " ",
    "paragraph_close": " ",
    "heading_close": ": ",
    "list_item_open": "• ",
    "th_close": " | ",
    "td_close": " | ",
}


def as_html(text: str) -> Markup:
    text = printable(text)
    if len(text) > _MAX_CHARS:
        return Markup('<p class="text">{}</p>').format(text)
    return Markup(_MARKDOWN.renderer.render(_parse(text), _MARKDOWN.options, {}))


def as_running_text(text: str) -> str:
    """Drop the marks of a short text's emphasis and layout. Inline code keeps its backticks."""
    pieces = []
    for token in _with_children(_parse(text)):
        if token.type == "code_inline":
            pieces.append(f"`{token.content}`")
        elif token.type in ("text", "fence", "code_block"):
            pieces.append(token.content)
        else:
            pieces.append(_SEPARATORS.get(token.type, ""))
    return "".join(pieces)


def with_code(text: str) -> Markup:
    """Show what is between backticks as code, and all else as it was written."""
    return Markup(_CODE_SPAN.sub(r"<code>\1</code>", str(escape(printable(text)))))


def _parse(text: str) -> list[Token]:
    tokens = _MARKDOWN.parse(text)
    for token in _with_children(tokens):
        _adapt(token)
    return tokens


def _with_children(tokens: Sequence[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from token.children or []


def _adapt(token: Token) -> None:
    # A table's alignment is an inline style, which the page's policy refuses.
    token.attrs.pop("style", None)
    if token.type in ("heading_open", "heading_close"):
        token.tag = "h3"
    if token.tag in ("em", "strong") and token.markup.startswith("_"):
        # In `__init__.py`, underscores are no emphasis.
        token.type = "text"
        token.content = token.markup
