"""Preview, apply, reject, rebase and expire staged proposals.

A `prefix` is the start of a proposal's id, or None for the latest proposal.
"""

import difflib
import getpass
import json
from datetime import UTC, datetime
from typing import TypedDict

from teamlore.common.text import storable
from teamlore.local import checkout
from teamlore_cli.notes import manifest, proposing, staging, targets
from teamlore_cli.notes.edits import Draft
from teamlore_cli.notes.folder import Changes, Folder
from teamlore_cli.notes.rejection import Rejection
from teamlore_cli.notes.results import (
    Approved,
    CitedSource,
    Declined,
    NotDrifted,
    Preview,
    Rebased,
    Summary,
    Swept,
)

REJECTION_LOG = "meta/rejection-log.jsonl"
_APPROVAL_LOG = "meta/approval-log.jsonl"
# The reason in the log when a person, and not `sweep`, discarded a proposal.
USER_REJECTED = "user_rejected"
# A failed rebase reports these as `rebase_<reason>`, and any other as `rebase_plan_failed`.
_SPECIFIC_REBASE_REASONS = ("secret_detected", "pii_detected", "invalid_markdown")


class _LogEntry(TypedDict):
    at: str
    reason: str
    staging_id: str
    reviewer: str
    intent: str
    rationale: str


def summaries(folder: Folder) -> list[Summary]:
    """Describe the staged proposals, oldest first. Damaged ones too, so they can be rejected."""
    return [_summary(folder, staging_id) for staging_id in staging.ids(folder)]


def preview(folder: Folder, prefix: str | None) -> Preview:
    """Show what applying a proposal now would do. The copies made at staging may be out of date."""
    staged = staging.load(folder, staging.resolve(folder, prefix))
    summary = _summary(folder, staged.staging_id)
    drift = staged.drift(folder)
    try:
        draft = proposing.make_plan(folder, staged.request).draft
    except Rejection as rejection:
        return {**summary, "drift": drift, "error": rejection.message, "diff": "", "contents": {}}
    contents = {path: storable(text) for path, text in draft.files.items()}
    return {**summary, "drift": drift, "diff": _diff(draft), "contents": contents}


def apply(folder: Folder, prefix: str | None) -> Approved:
    """Approve a proposal. Its operations are replayed, so other edits since staging are kept."""
    with folder.locked():
        staging_id = staging.resolve(folder, prefix)
        staged = staging.load(folder, staging_id)
        if drift := staged.drift(folder):
            message = f"Its target has changed. Review {staging_id} again, and rebase or reject it."
            raise Rejection("target_drift", message, staging_id=staging_id, drift=drift)
        plan = proposing.make_plan(folder, staged.request)
        unstaging = _unstage_and_log_changes(folder, staging_id, _APPROVAL_LOG, "approved")
        applied = proposing.commit(folder, plan, other_changes=unstaging)
        staging.delete_leftovers(folder, staging_id)
    return {**applied, "staging_id": staging_id, "reviewer": _reviewer(folder)}


def reject(folder: Folder, prefix: str | None) -> Declined:
    """Discard a proposal, and log who did."""
    with folder.locked():
        staging_id = staging.resolve(folder, prefix)
        _discard(folder, staging_id, USER_REJECTED)
    return Declined(status="rejected_by_user", staging_id=staging_id)


def rebase(folder: Folder, prefix: str | None, *, force: bool) -> Rebased | NotDrifted:
    """Stage a proposal again, against text that has changed since it was staged."""
    with folder.locked():
        staging_id = staging.resolve(folder, prefix)
        staged = staging.load(folder, staging_id)
        drift = staged.drift(folder)
        if not drift:
            return NotDrifted(status="skipped_clean", staging_id=staging_id)
        if not all(targets.is_changed_content(change) for change in drift):
            raise Rejection(
                "unresolvable_drift",
                "A target is gone, or a new file's name is taken. Reject it and propose again.",
                drift=drift,
            )
        if not force:
            message = "It would replace text that has changed since. --force accepts that."
            raise Rejection("force_required", message, drift=drift)
        try:
            plan = proposing.make_plan(folder, staged.request)
        except Rejection as rejection:
            raise _failed_rebase(rejection) from None
        staging.save(folder, staged, plan.draft)
    return Rebased(status="rebased", staging_id=staging_id, files=staged.files, drift=drift)


def sweep(folder: Folder, ttl_seconds: int | None, *, dry_run: bool) -> Swept:
    """Discard the proposals that are at least `ttl_seconds` old. None uses the manifest's TTL."""
    if ttl_seconds is None:
        ttl_seconds = manifest.read(folder).ttl_seconds
    with folder.locked():
        expired = [
            summary["id"] for summary in summaries(folder) if summary["age_seconds"] >= ttl_seconds
        ]
        if not dry_run:
            for staging_id in expired:
                _discard(folder, staging_id, "ttl_expired")
    return Swept(expired=expired, dry_run=dry_run)


def _summary(folder: Folder, staging_id: str) -> Summary:
    try:
        staged = staging.load(folder, staging_id)
        drift = staged.drift(folder)
    except Rejection as rejection:
        return Summary(
            id=staging_id,
            intent="unknown",
            target_files=[],
            drift_detected=True,
            age_seconds=staging.directory_age_seconds(folder, staging_id),
            error=rejection.message,
        )
    ttl_seconds = manifest.read(folder).ttl_seconds
    proposal = staged.request
    return Summary(
        id=staging_id,
        intent=proposal.intent,
        rationale=proposal.rationale,
        sources=[CitedSource(type=source.type, ref=source.ref) for source in proposal.sources],
        age_seconds=staged.age_seconds,
        ttl_remaining_seconds=max(ttl_seconds - staged.age_seconds, 0),
        target_files=staged.files,
        drift_detected=bool(drift),
    )


def _diff(draft: Draft) -> str:
    lines: list[str] = []
    for path, new_text in draft.files.items():
        old_text = draft.read_stored(path) or ""
        lines += difflib.unified_diff(
            old_text.splitlines(), new_text.splitlines(), f"a/{path}", f"b/{path}", lineterm=""
        )
    return storable("\n".join(lines))


def _failed_rebase(cause: Rejection) -> Rejection:
    reason = cause.code if cause.code in _SPECIFIC_REBASE_REASONS else "plan_failed"
    return Rejection(f"rebase_{reason}", cause.message, **cause.details)


def _discard(folder: Folder, staging_id: str, reason: str) -> None:
    folder.write(_unstage_and_log_changes(folder, staging_id, REJECTION_LOG, reason))
    staging.delete_leftovers(folder, staging_id)


def _unstage_and_log_changes(
    folder: Folder, staging_id: str, log_path: str, reason: str
) -> Changes:
    """Return the changes that take a proposal out of staging and log why."""
    summary = _summary(folder, staging_id)
    entry = _LogEntry(
        at=staging.timestamp(datetime.now(UTC)),
        reason=reason,
        staging_id=staging_id,
        reviewer=_reviewer(folder),
        intent=summary["intent"],
        rationale=summary.get("rationale", ""),
    )
    log = folder.read(log_path) or ""
    return {log_path: log + json.dumps(entry) + "\n", **staging.removal(staging_id)}


def _reviewer(folder: Folder) -> str:
    """Return the person's name in git, or else their login name."""
    try:
        return checkout.git(str(folder.root), "config", "user.name") or getpass.getuser()
    except (OSError, KeyError):
        # In a container, the user may have no name.
        return "unknown"
