"""Create a new folder's files, and generate `index.md`."""

from collections.abc import Mapping

from teamlore.common import sections
from teamlore.common.text import counted, one_line, storable
from teamlore_cli.notes import manifest, paths
from teamlore_cli.notes.folder import Folder
from teamlore_cli.notes.paths import DURABLE, INDEX, Category, category_of

_MAX_INDEXED_SECTIONS = 40
_INDEXED_HEADING_CHARS = 100
# A deeper section is indexed only if it has an anchor.
_MAX_INDEXED_LEVEL = 2

_INITIAL_MANIFEST = """\
version: "1"
updates:
  # apply, stage (a person reviews it) or server_only (no agent may).
  approval:
    decisions: stage
    conventions: stage
    modules: stage
    pitfalls_append: apply
    pitfalls_replace: stage
    archive: stage
staging:
  ttl_seconds: 604800
"""

_INITIAL_FILES = {
    paths.CONVENTIONS: "# Conventions\n<!-- @id: conventions -->\n",
    paths.DECISIONS: "# Decisions\n<!-- @id: decisions -->\n",
    paths.PITFALLS: "# Pitfalls\n<!-- @id: pitfalls -->\n",
    "modules/.gitkeep": "",
    "archive/.gitkeep": "",
    paths.SHARED_NOTES: "# Notes for every branch\n<!-- @id: shared -->\n",
    ".gitignore": "local/\nsessions/\nstaging/\nmeta/*\n!meta/*.yaml\n",
    manifest.PATH: _INITIAL_MANIFEST,
}


def init(folder: Folder) -> list[str]:
    """Create the files that the folder lacks, and return their paths. Existing files are kept."""
    with folder.locked():
        missing = {path: text for path, text in _INITIAL_FILES.items() if folder.read(path) is None}
        if folder.read(INDEX) is None:
            missing |= index_change(folder, missing)
        folder.write(missing)
    return sorted(missing)


def index_change(folder: Folder, changes: Mapping[str, str]) -> dict[str, str]:
    """Return `{INDEX: new text}` if the index is out of date after `changes`, or else `{}`."""
    texts = {**folder.read_notes().texts, **changes}
    new_index = _index_of(texts)
    # git may have checked the index out with CRLF line ends.
    old_index = sections.LINE_END.sub("\n", texts.get(INDEX, ""))
    if new_index == old_index:
        return {}
    return {INDEX: new_index}


def _index_of(texts: Mapping[str, str]) -> str:
    lines = ["# Index", "<!-- Written by teamlore from the other files. Edits here are lost. -->"]
    for path in sorted(texts):
        if category_of(path) in DURABLE:
            lines += ["", f"## {path}"]
            lines += _section_lines(texts[path])
    archives = [path for path in texts if category_of(path) is Category.ARCHIVE]
    if archives:
        lines += ["", f"archive/ holds {counted(len(archives), 'file')}."]
    return storable("\n".join(lines)) + "\n"


def _section_lines(text: str) -> list[str]:
    indexed = [
        section
        for section in sections.parse(text)
        if section.is_anchored or section.level <= _MAX_INDEXED_LEVEL
    ]
    lines = [
        f"- `{section.id}`: {one_line(section.heading, _INDEXED_HEADING_CHARS)}"
        for section in indexed[:_MAX_INDEXED_SECTIONS]
    ]
    if len(indexed) > _MAX_INDEXED_SECTIONS:
        lines.append(f"- and {len(indexed) - _MAX_INDEXED_SECTIONS:,} more")
    return lines
