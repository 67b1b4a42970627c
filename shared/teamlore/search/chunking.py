"""Cut text into pieces that a small embedding model reads whole."""

from collections.abc import Iterator

CHUNK_CHARS = 1_000


def chunks(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > CHUNK_CHARS:
        end = _best_break(text, start + CHUNK_CHARS // 2, start + CHUNK_CHARS)
        if piece := text[start:end].strip():
            yield piece
        start = end
    if piece := text[start:].strip():
        yield piece


def _best_break(text: str, earliest: int, latest: int) -> int:
    for separator in ("\n\n", "\n", ". ", "。", " "):
        if (found := text.rfind(separator, earliest, latest)) >= 0:
            return found + len(separator)
    return latest
