"""Work out which commits revert which, and word each revert so that it stands alone."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from teamlore_cli.capture.ingest.git import history
from teamlore_cli.capture.ingest.git.history import Commit

_MAX_SUBJECTS_NAMED = 3

# The sentence that git writes. With `--reference`, a subject and a date follow each id.
_SENTENCE = re.compile(
    r"""
    This[ ]reverts[ ]commit[ ](?P<id>[0-9a-f]{7,64}) (?:[ ]\(.{1,300},[ ][\d-]{10}\))?
    (?:
        ,[ ]reversing\s+changes[ ]made[ ]to[ ](?P<parent>[0-9a-f]{7,64})
        (?:[ ]\(.{1,300},[ ][\d-]{10}\))?
    )?
    [.,]?[ ]*
    """,
    re.VERBOSE,
)
# The subject that git writes. A forge adds the number of its pull request.
_GIT_SUBJECT = re.compile(r'(?P<verb>Revert|Reapply) "(?P<quoted>.+)"(?: \(#\d+\))?')
_TYPED_SUBJECT = re.compile(r"revert(?:s|ed|ing)?\b", re.IGNORECASE)
_IN_PART = re.compile(
    r"\bpartial(?:ly)? revert|reverts commit \w+,? (?:only )?(?:partially|in part)", re.IGNORECASE
)


@dataclass(frozen=True)
class Revert:
    """What one commit takes back."""

    # The ids of the commits that it undoes, as far as they are known.
    undone_ids: list[str]
    # The subjects of the original changes, if they are known.
    subjects: list[str]
    # True if it undoes a revert, and so brings those changes back.
    restores: bool = False


def find(root: str, commits: Sequence[Commit]) -> dict[str, Revert]:
    """Find the reverts among commits that are oldest first, and return them by commit id."""
    reverts: dict[str, Revert] = {}
    for position, commit in enumerate(commits):
        if _IN_PART.search(commit.message):
            continue
        has_revert_subject = _is_revert_subject(commit.subject)
        if not has_revert_subject and not _SENTENCE.search(commit.message):
            continue
        earlier = commits[:position]
        undone = _named_by_id(root, commit, earlier) or _named_by_subject(commit, earlier)
        if undone:
            reverts[commit.id] = _revert_of(undone, reverts)
        elif has_revert_subject:
            # Without such a subject it is a squash, which only quotes a revert of its own commits.
            reverts[commit.id] = _revert_of_unknown(commit.subject)
    return reverts


def undone_ids(targets: Mapping[str, Sequence[str]]) -> set[str]:
    """Return the ids of the commits that no longer hold, given each revert's, oldest first."""
    undone: set[str] = set()
    for revert_id in reversed(list(targets)):
        if revert_id not in undone:
            undone.update(targets[revert_id])
    return undone


def worded(commit: Commit, revert: Revert) -> str:
    """Say what was reverted, and then whatever else its author wrote."""
    if not revert.subjects:
        return commit.message
    what = ", ".join(f'"{subject}"' for subject in revert.subjects[:_MAX_SUBJECTS_NAMED])
    if len(revert.subjects) > _MAX_SUBJECTS_NAMED:
        what += f" and {len(revert.subjects) - _MAX_SUBJECTS_NAMED} more"
    heading = f"Restored {what}, after a revert." if revert.restores else f"Reverted {what}."

    reason = _SENTENCE.sub("", commit.message)
    if git_subject := _GIT_SUBJECT.match(reason):
        reason = reason[git_subject.end() :].lstrip(" .,:;-")
    return f"{heading}\n\n{reason}"


def _is_revert_subject(subject: str) -> bool:
    return bool(_TYPED_SUBJECT.match(subject) or _GIT_SUBJECT.match(subject))


def _named_by_id(root: str, commit: Commit, earlier: Sequence[Commit]) -> list[Commit]:
    ids = []
    for sentence in _SENTENCE.finditer(commit.message):
        if sentence["parent"]:
            ids += history.merged_by(root, sentence["id"], sentence["parent"])
        else:
            ids.append(sentence["id"])
    # An id may be abbreviated.
    prefixes = tuple(ids)
    return [candidate for candidate in earlier if candidate.id.startswith(prefixes)]


def _named_by_subject(commit: Commit, earlier: Sequence[Commit]) -> list[Commit]:
    """Find the undone commit when the message has no id, or one that a rebase has changed."""
    git_subject = _GIT_SUBJECT.match(commit.subject)
    if git_subject is None or git_subject["verb"] != "Revert":
        return []
    for candidate in reversed(earlier):
        if candidate.subject == git_subject["quoted"] and set(candidate.files) & set(commit.files):
            return [candidate]
    return []


def _revert_of(undone: Sequence[Commit], earlier_reverts: Mapping[str, Revert]) -> Revert:
    ids = [commit.id for commit in undone]
    if len(undone) == 1 and (earlier := earlier_reverts.get(undone[0].id)):
        return Revert(ids, earlier.subjects, restores=not earlier.restores)
    return Revert(ids, [commit.subject for commit in undone])


def _revert_of_unknown(subject: str) -> Revert:
    """Read from its subject alone what a commit reverts, as when that is older than the history."""
    if not _GIT_SUBJECT.match(subject):
        return Revert(undone_ids=[], subjects=[])
    is_in_force = True
    while git_subject := _GIT_SUBJECT.match(subject):
        if git_subject["verb"] == "Revert":
            is_in_force = not is_in_force
        subject = git_subject["quoted"]
    return Revert(undone_ids=[], subjects=[subject], restores=is_in_force)
