"""What was committed on a branch after its record."""

from collections.abc import Sequence
from typing import NamedTuple

from teamlore.local import freshness
from teamlore.local.branches import commits, records
from teamlore.local.branches.commits import Commit
from teamlore.local.branches.history import History
from teamlore.local.branches.records import Record

_MAX_COMMITS_READ = 250


class Progress(NamedTuple):
    # The newest first.
    new_commits: list[Commit]
    # The recorded commits, and on a feature branch those before them.
    recorded: list[Commit]


def since(history: History, record: Record, heads: Sequence[str]) -> Progress:
    """Find the commits that lead to these heads and that the record cannot know."""
    recorded_ids = history.recorded_commits(record)
    if set(heads) <= set(recorded_ids):
        return Progress([], [])
    graph = history.graph if history.is_mainline(record) else history.unmerged
    known = commits.ancestry(graph, recorded_ids)
    recorded = [commit for commit in graph.values() if commit.id in known]
    if history.is_mainline(record):
        recorded = [commit for commit in recorded if commit.id in recorded_ids]

    at = records.time_of(record)
    knows_its_commit = history.resolve(record["commit"]) is not None
    emails = {commit.email for commit in recorded}
    unknown = commits.ancestry(graph, heads) - known
    originals = list(recorded)
    new_commits = []
    for commit in reversed(graph.values()):
        if commit.id not in unknown or commit.is_merge:
            continue
        if original := _original_of(commit, originals, graph):
            originals.remove(original)
            continue
        originals.append(commit)
        # Someone else's older commit is news if the recorded checkout did not have it.
        was_missing = knows_its_commit and commit.email not in emails
        if commit.authored_at >= at or was_missing:
            new_commits.append(commit)
    return Progress(new_commits[::-1], recorded)


def uncommitted_files(history: History, record: Record, heads: Sequence[str]) -> set[str]:
    """Return those of the record's uncommitted files that the heads still lack."""
    paths = set(record["uncommittedFiles"])
    if not paths or not heads:
        return paths
    blobs = records.known_blobs(record)
    head_blobs = blobs_at(history, heads, paths)
    paths -= {path for path, blob in head_blobs if blobs.get(path) == blob}
    if not paths:
        return paths

    later = since(history, record, heads).new_commits[-_MAX_COMMITS_READ:]
    history.read_changes(commit.id for commit in later)
    changed = set()
    for commit in later:
        changes = history.changes(commit.id)
        paths -= {path for path in changes if changes[path] == blobs.get(path)}
        changed |= changes.keys() & paths
    # Another change to a file was committed, and the recorded one still waits in this checkout.
    waiting = freshness.blob_ids(history.root, changed).items() & blobs.items()
    return (paths - changed) | {path for path, _blob in waiting}


def _original_of(
    commit: Commit, originals: Sequence[Commit], graph: commits.Graph
) -> Commit | None:
    """Find the commit that this one replaced in a rebase or an amendment."""
    for original in originals:
        is_alike = original.authorship == commit.authorship
        if is_alike and original.id not in commits.ancestry(graph, [commit.id]):
            return original
    return None


def blobs_at(history: History, heads: Sequence[str], paths: set[str]) -> set[tuple[str, str]]:
    """Return each of these files with its blob id, at each head that has it."""
    names = {
        f"{head}:{path}": path for head in heads for path in paths if freshness.stays_inside(path)
    }
    blobs = commits.object_ids(history.root, names, "blob")
    return {(names[name], blob) for name, blob in blobs.items()}
