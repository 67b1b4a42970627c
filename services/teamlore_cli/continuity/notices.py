"""The comment at the end of each Markdown file, which says what the file is."""

import re

from teamlore.ids import canonical_json, digest
from teamlore_cli.options import RepoBranch

_STAMP_CHARS = 8
# An editor may have wrapped the comment anew.
_NOTICE = re.compile(r"<!--\s+teamlore\s+wrote\s+this\s+file[^<>]*-->\n?")
_STAMP = re.compile(r"Version\s+([0-9a-f]+)\.")

_READ_BACK = (
    "`teamlore task files` and `teamlore cycle` read your edit back.\n"
    "If they cannot, they keep it in a file beside this one."
)
_KEPT = "It is replaced each time. An edit is not read back, but kept in a file beside this one."


def stamp_of(repo_branch: RepoBranch, text: str) -> str:
    """Identify the stored text that a file shows, so that an edit of an older one is noticed."""
    return digest(canonical_json([repo_branch.repo, repo_branch.branch, text]))[:_STAMP_CHARS]


def for_editable(about: str, stamp: str) -> str:
    return f"<!-- teamlore wrote this file. {about}\n{_READ_BACK} Version {stamp}. -->\n"


def for_copy(about: str) -> str:
    return f"<!-- teamlore wrote this file. {about}\n{_KEPT} -->\n"


def add(text: str, notice: str) -> str:
    return f"{text.rstrip()}\n\n{notice}"


def remove(text: str) -> str:
    if not _NOTICE.search(text):
        return text
    return _NOTICE.sub("", text).rstrip() + "\n"


def stamp_in(text: str) -> str | None:
    """Return the stamp in a file's notice, or None if the edit has removed it."""
    notice = _NOTICE.search(text)
    stamp = _STAMP.search(notice[0]) if notice else None
    return stamp[1] if stamp else None
