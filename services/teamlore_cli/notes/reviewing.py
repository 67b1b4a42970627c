"""What a person does with a staged proposal."""

import contextlib
import difflib
import getpass
import json
import shutil
import time
from datetime import UTC, datetime

from teamlore.common.text import storable
from teamlore.local import checkout
from teamlore_cli.notes import manifest, proposing, staging
from teamlore_cli.notes.edits import SAME_CONTENT, Draft
from teamlore_cli.notes.folder import Folder
from teamlore_cli.notes.proposing import Result
from teamlore_cli.notes.rejection import Rejection

REJECTIONS, _APPROVALS = "meta/rejection-log.jsonl", "meta/approval-log.jsonl"
_OWN_TO_REBASE = ("secret_detected", "pii_detected", "invalid_markdown")


def summary(folder: Folder, name: str) -> Result:
    """A damaged proposal is listed too, so that it can be rejected."""
    try:
        staged = staging.load(folder, name)
        drifted = bool(staged.drift(folder))
    except Rejection as fault:
        return {
            "id": name,
            "intent": "unknown",
            "target_files": [],
            "drift_detected": True,
            "age_seconds": int(
                time.time() - folder.locate("staging").joinpath(name).lstat().st_mtime
            ),
            "error": fault.message,
        }
    return {
        "id": name,
        "intent": staged.request.intent,
        "rationale": staged.request.rationale,
        "sources": [each.model_dump() for each in staged.request.sources],
        "age_seconds": staged.age_seconds,
        "ttl_remaining_seconds": max(manifest.read(folder).ttl_seconds - staged.age_seconds, 0),
        "target_files": staged.files,
        "drift_detected": drifted,
    }


def details(folder: Folder, prefix: str | None) -> Result:
    """What applying it now would do. The copies made at staging may be out of date."""
    staged = staging.load(folder, staging.resolve(folder, prefix))
    result = summary(folder, staged.staging_id) | {"drift": staged.drift(folder)}
    try:
        draft, _ = proposing.plan(folder, staged.request)
    except Rejection as fault:
        return result | {"error": fault.message, "diff": "", "contents": {}}
    return result | {
        "diff": _diff(draft),
        "contents": {p: storable(t) for p, t in draft.files.items()},
    }


def _diff(draft: Draft) -> str:
    lines: list[str] = []
    for path, text in draft.files.items():
        old = (draft.read_stored(path) or "").splitlines()
        lines += difflib.unified_diff(old, text.splitlines(), f"a/{path}", f"b/{path}", lineterm="")
    return storable("\n".join(lines))


def apply(folder: Folder, prefix: str | None) -> Result:
    """The operations are played again, so other edits made since are kept."""
    with folder.locked():
        staged = staging.load(folder, name := staging.resolve(folder, prefix))
        if drift := staged.drift(folder):
            message = f"Its target has changed. Review {name} again, and rebase or reject it."
            raise Rejection("target_drift", message, staging_id=name, drift=drift)
        draft, route = proposing.plan(folder, staged.request)
        closing = _closing(folder, name, _APPROVALS, "approved")
        result = proposing.commit(folder, draft, route, closing)
        _clear(folder, name)
    return result | {"staging_id": name, "reviewer": _reviewer(folder)}


def reject(folder: Folder, prefix: str | None) -> Result:
    with folder.locked():
        _discard(folder, name := staging.resolve(folder, prefix), "user_rejected")
    return {"status": "rejected_by_user", "staging_id": name}


def rebase(folder: Folder, prefix: str | None, *, force: bool) -> Result:
    with folder.locked():
        staged = staging.load(folder, name := staging.resolve(folder, prefix))
        if not (drift := staged.drift(folder)):
            return {"status": "skipped_clean", "staging_id": name}
        if any(each["policy"] != SAME_CONTENT or ":" not in each["found"] for each in drift):
            message = (
                "A target is gone, or a new file's name is taken. Reject it and propose again."
            )
            raise Rejection("unresolvable_drift", message, drift=drift)
        if not force:
            message = "It would replace text that has changed since. --force accepts that."
            raise Rejection("force_required", message, drift=drift)
        try:
            draft, _ = proposing.plan(folder, staged.request)
        except Rejection as fault:
            reason = fault.code if fault.code in _OWN_TO_REBASE else "plan_failed"
            raise Rejection(f"rebase_{reason}", fault.message, **fault.details) from None
        staging.save(folder, staged, draft)
    return {"status": "rebased", "staging_id": name, "files": staged.files, "drift": drift}


def sweep(folder: Folder, seconds: int | None, *, dry_run: bool) -> Result:
    seconds = manifest.read(folder).ttl_seconds if seconds is None else seconds
    with folder.locked():
        listed = (summary(folder, name) for name in staging.ids(folder))
        expired = [each["id"] for each in listed if each["age_seconds"] >= seconds]
        for name in [] if dry_run else expired:
            _discard(folder, name, "ttl_expired")
    return {"expired": expired, "dry_run": dry_run}


def _discard(folder: Folder, name: str, reason: str) -> None:
    folder.write(_closing(folder, name, REJECTIONS, reason))
    _clear(folder, name)


def _closing(folder: Folder, name: str, log: str, reason: str) -> dict[str, str | None]:
    about = summary(folder, name)
    entry = {"at": staging.stamp(datetime.now(UTC)), "reason": reason, "staging_id": name}
    entry |= {
        "reviewer": _reviewer(folder),
        **{key: about.get(key, "") for key in ("intent", "rationale")},
    }
    return {log: (folder.read(log) or "") + json.dumps(entry) + "\n", **staging.removal(name)}


def _clear(folder: Folder, name: str) -> None:
    shutil.rmtree(folder.locate(f"staging/{name}"), ignore_errors=True)


def _reviewer(folder: Folder) -> str:
    with contextlib.suppress(OSError, KeyError):
        return checkout.git(str(folder.root), "config", "user.name") or getpass.getuser()
    return "unknown"
