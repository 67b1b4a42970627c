"""The files that a new folder starts with, and the index of them all."""

from collections.abc import Mapping

from teamlore.common import sections
from teamlore.common.text import counted, one_line, storable
from teamlore_cli.notes import manifest
from teamlore_cli.notes.folder import DURABLE, INDEX, SHARED_NOTES, Folder, category_of

_LISTED = 40
_FIRST = {
    **{f"{name}.md": f"# {name.title()}\n<!-- @id: {name} -->\n" for name in DURABLE[:3]},
    "modules/.gitkeep": "",
    "archive/.gitkeep": "",
    SHARED_NOTES: "# Notes for every branch\n<!-- @id: shared -->\n",
    ".gitignore": "local/\nsessions/\nstaging/\nmeta/*\n!meta/*.yaml\n",
    manifest.PATH: """\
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
""",
}


def init(folder: Folder) -> list[str]:
    """Returns the files that were missing. No other is touched."""
    with folder.locked():
        missing = {path: text for path, text in _FIRST.items() if folder.read(path) is None}
        missing |= new_index(folder, missing) if folder.read(INDEX) is None else {}
        folder.write(missing)
    return sorted(missing)


def new_index(folder: Folder, changes: Mapping[str, str]) -> dict[str, str]:
    """As a change, if it is one."""
    texts = folder.notes()[0] | dict(changes)
    lines = ["# Index", "<!-- Written by teamlore from the other files. Edits here are lost. -->"]
    for path in sorted(path for path in texts if category_of(path) in DURABLE):
        listed = [
            each for each in sections.parse(texts[path]) if each.is_anchored or each.level <= 2
        ]
        lines += ["", f"## {path}"]
        lines += (f"- `{each.id}`: {one_line(each.heading, 100)}" for each in listed[:_LISTED])
        lines += [f"- and {len(listed) - _LISTED:,} more"] * (len(listed) > _LISTED)
    if archived := sum(category_of(path) == "archive" for path in texts):
        lines += ["", f"archive/ holds {counted(archived, 'file')}."]
    text = storable("\n".join(lines)) + "\n"
    return {} if sections.LINE_END.sub("\n", texts.get(INDEX, "")) == text else {INDEX: text}
