"""Whether the notes need upkeep."""

from collections import Counter
from typing import Any

from teamlore.common import sections
from teamlore.local import checkout
from teamlore_cli.notes import manifest, reviewing, scanning, staging
from teamlore_cli.notes.folder import (
    DURABLE,
    INDEX,
    SHARED_NOTES,
    Folder,
    category_of,
    notes_of_branch,
)
from teamlore_cli.notes.rejection import Rejection


def status(folder: Folder) -> dict[str, Any]:
    root, settings, (texts, faults) = str(folder.root), manifest.read(folder), folder.notes()
    counts = Counter(map(category_of, texts))
    current = [path for path in texts if category_of(path) == "current"]
    branches = (
        checkout.git(root, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads") or ""
    )
    in_use = {SHARED_NOTES, folder.branch_notes(), *map(notes_of_branch, branches.splitlines())}
    staged = [reviewing.summary(folder, name) for name in staging.ids(folder)]
    sources = [source["type"] for each in staged for source in each.get("sources", [])]
    regions, unclean = 0, {}
    for path, text in texts.items():
        try:
            regions += len(scanning.allowed_regions(path, text))
            scanning.require_clean({path: text}, email=settings.scans_email)
        except Rejection as fault:
            unclean[path] = fault.message
    return {
        "memory_version": str(settings.version),
        "repo": checkout.repo_key(root),
        "active_branch": folder.branch() or "",
        "durable_files": sum(counts[each] for each in DURABLE),
        "archive_files": counts["archive"],
        "local_sessions": counts["sessions"],
        "local_current_files": len(current),
        "orphan_local_files": [path for path in current if path not in in_use],
        "index_size_bytes": _size(texts.get(INDEX, "")),
        "current_size_bytes": sum(_size(texts[path]) for path in current),
        "stale_notes": [
            f"{path}#{each.id}"
            for path in texts
            if category_of(path) in DURABLE
            for each in sections.passages(texts[path])
            if sections.field(each.body, "Confidence") == "stale"
        ],
        "staged_updates": staged,
        "security": {
            "last_secret_scan": "failed" if unclean else "passed",
            "allowlisted_regions": regions,
            "untrusted_sources": sum(each in ("external", "inference") for each in sources),
        },
        "git": {
            "track_local": settings.track_local,
            "track_sessions": settings.track_sessions,
            "ignored_local_state": bool(
                checkout.git(root, "check-ignore", str(folder.path / SHARED_NOTES))
            ),
            "merge_driver_installed": bool(
                checkout.git(root, "config", "merge.agent-memory.driver")
            ),
        },
        # The system frees the lock of a process that dies.
        "lock": {"held": _is_locked(folder), "stale_recoveries_last_24h": 0},
        "problems": list((faults | unclean).values()),
    }


def _size(text: str) -> int:
    return len(text.encode(errors="surrogateescape"))


def _is_locked(folder: Folder) -> bool:
    try:
        with folder.locked(0):
            return False
    except Rejection as refusal:
        return refusal.code == "lock_held"
