"""Decide which files a memory still cites after its text has changed."""

from collections.abc import Collection

from teamlore.common.cited_files import ending_in, mentioned_paths
from teamlore.common.json_types import JsonObject


def kept_after_edit(cites: JsonObject | None, old_text: str, new_text: str) -> JsonObject | None:
    """Keep the commit and the files, except those that only the old text names."""
    if not cites:
        return None
    files = cites["files"]
    dropped = _named_in(old_text, files) - _named_in(new_text, files)
    kept = {path: blob for path, blob in files.items() if path not in dropped}
    return cites | {"files": kept} if kept else None


def _named_in(text: str, paths: Collection[str]) -> set[str]:
    named = set()
    for word in mentioned_paths(text):
        named.update([word] if word in paths else ending_in(word, paths))
    return named
