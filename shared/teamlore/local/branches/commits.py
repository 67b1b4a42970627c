"""Read many commits from git at once. Each function raises `Conflict` if git fails."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from teamlore.local import checkout

_FIELDS = ("%H", "%P", "%at", "%ct", "%aN", "%aE", "%s", "%b")
_FORMAT = "".join(f"%x00{field}" for field in _FIELDS) + "%x00"

# A commit's id, or that and the id of the commit to compare it with in place of its parent.
Diff = str
# The new blob id of each file that a diff changes. It is all zeros for a deleted file.
Changes = dict[str, str]


class Commit(NamedTuple):
    id: str
    parents: list[str]
    # In seconds since the epoch. A rebase keeps the first, and renews the second.
    authored_at: int
    committed_at: int
    author: str
    email: str
    subject: str
    body: str

    @property
    def is_merge(self) -> bool:
        return len(self.parents) > 1

    @property
    def authorship(self) -> tuple[str, int]:
        """What a commit keeps when it is rebased, amended or reworded."""
        return self.email, self.authored_at


# By id. A commit comes before its parents.
Graph = dict[str, Commit]


def read(root: str, revisions: Iterable[str], *options: str) -> Graph:
    """Read the commits that `git rev-list` finds from these revisions."""
    listing = checkout.ask(
        root,
        "rev-list",
        "--date-order",
        "--encoding=UTF-8",
        f"--format={_FORMAT}",
        *options,
        "--stdin",
        lines=revisions,
    )
    fields = listing.split("\0")
    graph = {}
    # Git puts a line of its own before each commit's fields.
    for start in range(1, len(fields), len(_FIELDS) + 1):
        commit_id, parents, authored_at, committed_at, *texts = fields[start : start + len(_FIELDS)]
        graph[commit_id] = Commit(
            commit_id, parents.split(), int(authored_at or 0), int(committed_at or 0), *texts
        )
    return graph


def ancestry(graph: Mapping[str, Commit], heads: Iterable[str]) -> set[str]:
    """Return the ids of these commits and of their ancestors, as far as the graph has them."""
    found = set()
    waiting = list(heads)
    while waiting:
        commit_id = waiting.pop()
        if commit_id in graph and commit_id not in found:
            found.add(commit_id)
            waiting.extend(graph[commit_id].parents)
    return found


def object_ids(root: str, names: Collection[str], object_type: str) -> dict[str, str]:
    """Return the full id of each of these names that is an object of this type here."""
    if not names:
        return {}
    answers = checkout.ask(
        root, "cat-file", "--batch-check=%(objectname) %(objecttype)", lines=names
    )
    ids = {}
    for name, answer in zip(names, answers.split("\n"), strict=True):
        object_id, _, found_type = answer.rpartition(" ")
        if found_type == object_type:
            ids[name] = object_id
    return ids


def changes(root: str, diffs: Collection[Diff]) -> dict[Diff, Changes]:
    """Return what each diff changes. A merge commit by itself changes nothing."""
    if not diffs:
        return {}
    # With `--always`, each diff begins with its commit's id, even if it is empty.
    options = ("--stdin", "-r", "-z", "--root", "--always", "--no-renames")
    fields = iter(checkout.ask(root, "diff-tree", *options, lines=diffs).split("\0"))
    found: list[Changes] = []
    for field in fields:
        if field.startswith(":"):
            _old_mode, _new_mode, _old_blob, new_blob, _status = field.split()
            found[-1][next(fields)] = new_blob
        elif field:
            found.append({})
    return dict(zip(diffs, found, strict=True))


def patch_ids(root: str, diffs: Collection[Diff]) -> dict[str, str]:
    """Return, by commit id, a digest of the lines that each diff adds and removes."""
    # Without context, a patch is the same wherever in a file it was applied.
    options = ("--stdin", "--patch", "--unified=0", "--full-index", "--root", "--no-renames")
    patches = checkout.ask(root, "diff-tree", *options, lines=diffs)
    ids = {}
    for line in checkout.ask(root, "patch-id", "--stable", lines=[patches]).splitlines():
        patch_id, commit_id = line.split()
        ids[commit_id] = patch_id
    return ids
