"""Take a proposal through its checks, and then apply or stage it."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from teamlore_cli.notes import layout, manifest, rules, scanning, staging
from teamlore_cli.notes.edits import Draft
from teamlore_cli.notes.folder import DURABLE, Folder, category_of, notes_of_branch
from teamlore_cli.notes.manifest import Route
from teamlore_cli.notes.requests import Proposal

Result = dict[str, Any]


def propose(folder: Folder, proposal: Proposal, *, always_stage: bool = False) -> Result:
    now, branch = datetime.now(UTC), folder.branch()
    for operation in proposal.operations:
        operation.path = operation.path.removeprefix("./")
        if operation.path == f"local/current.{branch}.md":
            operation.path = notes_of_branch(branch)
        if proposal.intent == "session_log" and not operation.path.startswith("sessions/"):
            operation.path = f"sessions/{now:%Y-%m-%d}.md"
    with folder.locked():
        draft, route = plan(folder, proposal)
        if route == "apply" and not always_stage:
            return commit(folder, draft, route, {})
        staged = staging.add(folder, proposal, draft, now)
    return {
        "status": "staged",
        "staging_id": staged.staging_id,
        "files": staged.files,
        "routing": staged.routing,
        "staging_ttl_seconds": manifest.read(folder).ttl_seconds,
        "human_approval_required": True,
        "review_command": f"teamlore notes review {staged.staging_id} --diff",
        "message": "A person will review it. There is nothing more for you to do.",
    }


def plan(folder: Folder, proposal: Proposal) -> tuple[Draft, Route]:
    """Against the files as they are now."""
    settings, draft = manifest.read(folder), Draft(folder.read)
    rules.check_fields(proposal)
    rules.check_paths(folder, proposal)
    for operation in proposal.operations:
        draft.play(operation)
    rules.check_result(draft)
    beside = {
        "the rationale": proposal.rationale,
        "the sources": "\n".join(each.ref for each in proposal.sources),
        "the owner": "\n".join((proposal.owner or {}).values()),
    }
    scanning.require_clean(draft.files | beside, email=settings.scans_email)
    rules.check_provenance(folder, proposal)
    return draft, rules.route(settings, draft)


def commit(folder: Folder, draft: Draft, route: Route, also: Mapping[str, str | None]) -> Result:
    is_shared = any(
        category_of(path) in DURABLE or path.startswith("archive/") for path in draft.files
    )
    index = layout.new_index(folder, draft.files) if is_shared else {}
    folder.write({**draft.files, **index, **also})
    return {
        "status": "applied",
        "files": sorted(draft.files),
        "routing": {"mode": route},
        "applied_at": staging.stamp(datetime.now(UTC)),
        "affected_sections": draft.affected,
        "index_updated": bool(index),
        "warnings": [],
    }
