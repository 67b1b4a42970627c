"""Report whether the notes need upkeep."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from teamlore.common import sections
from teamlore.local import checkout
from teamlore_cli.notes import manifest, reviewing, scanning
from teamlore_cli.notes.folder import Folder, size_on_disk
from teamlore_cli.notes.manifest import Manifest
from teamlore_cli.notes.paths import (
    DURABLE,
    INDEX,
    SHARED_NOTES,
    Category,
    category_of,
    notes_of_branch,
)
from teamlore_cli.notes.rejection import Rejection
from teamlore_cli.notes.results import GitStatus, LockStatus, SecurityStatus, Status, Summary

_UNTRUSTED_SOURCE_TYPES = ("external", "inference")


class _Scan(NamedTuple):
    allowed_regions: int
    # What is wrong with each file that is not clean, by path.
    problems: dict[str, str]


def read_status(folder: Folder) -> Status:
    """Count the files, scan them for secrets, and list the staged proposals."""
    settings = manifest.read(folder)
    texts, read_errors = folder.read_notes()
    branch = folder.branch()
    file_counts = Counter(category_of(path) for path in texts)
    working_notes = [path for path in texts if category_of(path) is Category.CURRENT]
    notes_in_use = _working_notes_in_use(folder, branch)
    staged = reviewing.summaries(folder)
    scan = _scan(texts, settings)
    return Status(
        memory_version=str(settings.version),
        repo=checkout.repo_key(str(folder.root)),
        active_branch=branch or "",
        durable_files=sum(file_counts[category] for category in DURABLE),
        archive_files=file_counts[Category.ARCHIVE],
        local_sessions=file_counts[Category.SESSIONS],
        local_current_files=len(working_notes),
        orphan_local_files=[path for path in working_notes if path not in notes_in_use],
        index_size_bytes=size_on_disk(texts.get(INDEX, "")),
        current_size_bytes=sum(size_on_disk(texts[path]) for path in working_notes),
        stale_notes=_stale_notes(texts),
        staged_updates=staged,
        security=SecurityStatus(
            last_secret_scan="failed" if scan.problems else "passed",
            allowlisted_regions=scan.allowed_regions,
            untrusted_sources=_count_untrusted_sources(staged),
        ),
        git=_git_status(folder, settings),
        # The OS releases the lock when its process dies, so there are no stale locks to recover.
        lock=LockStatus(held=_is_locked(folder), stale_recoveries_last_24h=0),
        problems=[*read_errors.values(), *scan.problems.values()],
    )


def _working_notes_in_use(folder: Folder, current_branch: str | None) -> set[str]:
    """Return the paths of the shared working notes, and of those of every branch."""
    branches = checkout.git(
        str(folder.root), "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"
    )
    # Git does not list the current branch before its first commit.
    paths = {SHARED_NOTES, notes_of_branch(current_branch)}
    if branches:
        paths.update(notes_of_branch(branch) for branch in branches.splitlines())
    return paths


def _scan(texts: Mapping[str, str], settings: Manifest) -> _Scan:
    allowed_regions = 0
    problems = {}
    for path, text in texts.items():
        try:
            allowed_regions += len(scanning.allowed_regions(path, text))
            scanning.require_clean({path: text}, scans_email=settings.scans_email)
        except Rejection as rejection:
            problems[path] = rejection.message
    return _Scan(allowed_regions, problems)


def _stale_notes(texts: Mapping[str, str]) -> list[str]:
    """List the durable sections that are marked stale, each as PATH#ID."""
    stale = []
    for path, text in texts.items():
        if category_of(path) not in DURABLE:
            continue
        for passage in sections.passages(text):
            if sections.field(passage.body, "Confidence") == "stale":
                stale.append(f"{path}#{passage.id}")
    return stale


def _count_untrusted_sources(staged: list[Summary]) -> int:
    count = 0
    for summary in staged:
        for source in summary.get("sources", []):
            if source["type"] in _UNTRUSTED_SOURCE_TYPES:
                count += 1
    return count


def _git_status(folder: Folder, settings: Manifest) -> GitStatus:
    root = str(folder.root)
    ignored_path = checkout.git(root, "check-ignore", str(folder.path / SHARED_NOTES))
    merge_driver = checkout.git(root, "config", "merge.agent-memory.driver")
    return GitStatus(
        track_local=settings.track_local,
        track_sessions=settings.track_sessions,
        ignored_local_state=bool(ignored_path),
        merge_driver_installed=bool(merge_driver),
    )


def _is_locked(folder: Folder) -> bool:
    try:
        with folder.locked(seconds=0):
            return False
    except Rejection as rejection:
        return rejection.code == "lock_held"
