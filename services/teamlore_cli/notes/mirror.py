"""Send the default branch's notes to the gateway, so that search and briefings have them."""

import re
from collections.abc import Iterator
from typing import NamedTuple, TypedDict

from teamlore.common import sections
from teamlore.common.sanitize import sanitize
from teamlore.common.sections import Section
from teamlore.common.sizes import check_sizes
from teamlore.local import checkout
from teamlore.local.connection import Connection
from teamlore_cli.notes.paths import DURABLE, FOLDER_NAME, Category, category_of
from teamlore_cli.notes.results import MirrorCounts

# Starts the comment that `pulling` puts in each section it copies from the team's memory.
FROM_THE_TEAM = "<!-- @teamlore: "

# The mode of a file in a git tree is 100644 or 100755. That of a symbolic link is 120000.
_REGULAR_FILE_MODE_PREFIX = "100"
_ID_CHARS = 100
_TITLE_CHARS = 200

# A fenced code block or an HTML comment. Code is matched so that comments inside it are kept.
_CODE_OR_COMMENT = re.compile(
    r"""
      (?P<code> ^(?P<fence>```|~~~) .*? ^(?P=fence) )
    | ^<!-- (?:(?!-->).)* -->
    """,
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
# Such as `**Status:** active`.
_LABEL_LINE = re.compile(r"[*_ -]*(?:Date|Status|Confidence)[*_]*:", re.IGNORECASE)


class _MirroredSection(TypedDict):
    """A section as `mirror_notes` takes it."""

    path: str
    id: str
    category: str
    title: str
    content: str


class _CommittedFile(NamedTuple):
    path: str
    category: Category
    text: str


def last_change(root: str) -> str | None:
    """Return the default branch's last commit to the notes, if there is one."""
    branch = checkout.default_branch(root)
    if branch is None:
        return None
    return checkout.git(
        root, "log", "-1", "--first-parent", "--format=%H", branch, "--", FOLDER_NAME
    )


def send(root: str, commit: str, connection: Connection) -> MirrorCounts:
    """Make the gateway's copy of the notes match a commit, unless it has seen a later one."""
    origin = {
        "scopeKey": checkout.repo_key(root),
        "commit": commit,
        "committedAt": checkout.git_or_raise(root, "show", "-s", "--format=%cI", commit),
        # The number of commits up to this one, which helps the gateway tell which is later.
        "depth": int(checkout.git_or_raise(root, "rev-list", "--count", commit)),
    }
    mirrored: list[_MirroredSection] = []
    for file in _durable_files(root, commit):
        mirrored += _sections_of(file)
    check_sizes({"sections": mirrored})
    body = origin | sanitize({"sections": mirrored})
    counts: MirrorCounts = connection.post("/v1/mirror_notes", body)["result"]
    return counts


def _durable_files(root: str, commit: str) -> Iterator[_CommittedFile]:
    """Yield the commit's files in the durable categories, with LF line ends."""
    tree = checkout.git_or_raise(root, "ls-tree", "-r", "-z", commit, "--", f"{FOLDER_NAME}/")
    for entry in tree.split("\0"):
        # An entry is "MODE TYPE OBJECT<tab>PATH".
        description, _, path_in_repo = entry.partition("\t")
        path = path_in_repo.removeprefix(f"{FOLDER_NAME}/")
        category = category_of(path)
        if category is None or category not in DURABLE:
            continue
        mode, _type, object_id = description.split()
        if not mode.startswith(_REGULAR_FILE_MODE_PREFIX):
            continue
        text = checkout.git_or_raise(root, "cat-file", "blob", object_id)
        is_binary = "\0" in text
        if not is_binary:
            yield _CommittedFile(path, category, sections.LINE_END.sub("\n", text))


def _sections_of(file: _CommittedFile) -> Iterator[_MirroredSection]:
    """Yield a file's sections, except superseded decisions and copies of the team's memory."""
    superseded = _superseded_sections(file.text) if file.category is Category.DECISIONS else []
    used_ids: set[str] = set()
    for passage in sections.passages(file.text):
        is_superseded = any(section.start <= passage.start < section.end for section in superseded)
        if is_superseded or FROM_THE_TEAM in passage.body:
            continue
        content = _move_labels_to_end(_without_comments(passage.body))
        if not content:
            continue
        section_id = sections.free_name(passage.id[:_ID_CHARS], used_ids)
        used_ids.add(section_id)
        yield _MirroredSection(
            path=file.path,
            id=section_id,
            # A memory's category is in the singular.
            category=file.category.removesuffix("s"),
            title=passage.heading[:_TITLE_CHARS] or file.path,
            content=content,
        )


def _superseded_sections(text: str) -> list[Section]:
    superseded = []
    for section in sections.parse(text):
        status = sections.field(text[section.start : section.own_end], "Status")
        if status in ("superseded", "deprecated"):
            superseded.append(section)
    return superseded


def _without_comments(body: str) -> str:
    """Remove HTML comments, except inside code blocks."""
    return _CODE_OR_COMMENT.sub(lambda match: match["code"] or "", body).strip()


def _move_labels_to_end(body: str) -> str:
    """Move leading `Date:` and similar lines to the end, since a briefing shows only the start."""
    lines = body.split("\n")
    for position, line in enumerate(lines):
        if not _LABEL_LINE.match(line):
            labels = lines[:position]
            statement = lines[position:]
            return "\n".join([*statement, "", *labels]).strip()
    return body
