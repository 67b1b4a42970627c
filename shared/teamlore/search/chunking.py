"""Cut text into pieces that a small embedding model reads whole."""

from collections.abc import Iterator

CHUNK_CHARS = 1_000
_MIN_CHUNK_CHARS = CHUNK_CHARS // 2
# Where to cut, best first.
_SEPARATORS = ("\n\n", "\n", ". ", "。", " ")


def chunks(text: str) -> Iterator[str]:
    """Yield the pieces of a text, stripped of white space. Empty pieces are skipped."""
    start = 0
    while len(text) - start > CHUNK_CHARS:
        end = _best_break(text, start + _MIN_CHUNK_CHARS, start + CHUNK_CHARS)
        if piece := text[start:end].strip():
            yield piece
        start = end
    if piece := text[start:].strip():
        yield piece


def _best_break(text: str, earliest: int, latest: int) -> int:
    for separator in _SEPARATORS:
        position = text.rfind(separator, earliest, latest)
        if position >= 0:
            return position + len(separator)
    return latest
