"""Show an agent's Markdown as prose. It yields no link, no image and none of its own HTML."""

from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from teamlore.common.text import printable

# A longer text is shown as it is, since parsing it would hold up the page.
_MAX_CHARS = 30_000

_MARKDOWN = MarkdownIt("js-default", {"breaks": True})
# Without these rules, an address, an entity and a backslash stay as they were written.
_MARKDOWN.disable(["link", "image", "autolink", "reference", "entity", "escape", "lheading"])


def as_html(text: str) -> Markup:
    text = printable(text)
    if len(text) > _MAX_CHARS:
        return Markup('<p class="text">{}</p>').format(text)
    tokens = _MARKDOWN.parse(text)
    for token in _with_children(tokens):
        _adapt(token)
    return Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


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
