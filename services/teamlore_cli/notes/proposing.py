"""Take a proposal through its checks, and then apply or stage it."""

from datetime import UTC, datetime
from typing import NamedTuple

from teamlore_cli.notes import checks, layout, manifest, provenance, routing, scanning, staging
from teamlore_cli.notes.edits import Draft
from teamlore_cli.notes.folder import Changes, Folder
from teamlore_cli.notes.paths import DURABLE, category_of, notes_of_branch
from teamlore_cli.notes.requests import Proposal
from teamlore_cli.notes.results import Applied, AwaitingReview, Route, Routing


class Plan(NamedTuple):
    """What a proposal that has passed its checks would do."""

    draft: Draft
    route: Route


def propose(folder: Folder, proposal: Proposal) -> Applied | AwaitingReview:
    """Apply a proposal or stage it, as its route says. Raise `Rejection` if it fails a check."""
    now = datetime.now(UTC)
    _normalise_paths(proposal, folder.branch(), now)
    with folder.locked():
        plan = make_plan(folder, proposal)
        if plan.route == "apply":
            return commit(folder, plan, other_changes={})
        staged = staging.add(folder, proposal, plan.draft, now)
    return _awaiting_review(folder, staged)


def propose_for_review(folder: Folder, proposal: Proposal) -> AwaitingReview:
    """Stage a proposal, even if its route would let it apply at once."""
    now = datetime.now(UTC)
    _normalise_paths(proposal, folder.branch(), now)
    with folder.locked():
        plan = make_plan(folder, proposal)
        staged = staging.add(folder, proposal, plan.draft, now)
    return _awaiting_review(folder, staged)


def make_plan(folder: Folder, proposal: Proposal) -> Plan:
    """Check a proposal and apply it to a draft of the current files. Nothing is written."""
    settings = manifest.read(folder)
    checks.check_fields(proposal)
    checks.check_paths(folder, proposal)

    draft = Draft(folder.read)
    for operation in proposal.operations:
        draft.play(operation)

    checks.check_result(draft)
    texts = draft.files | _free_text_fields(proposal)
    scanning.require_clean(texts, scans_email=settings.scans_email)
    provenance.check(folder, proposal)
    return Plan(draft, routing.route_of(draft, settings))


def commit(folder: Folder, plan: Plan, other_changes: Changes) -> Applied:
    """Write the plan's files, the index and `other_changes` atomically. Hold the lock first."""
    files = plan.draft.files
    index_change = {}
    if any(_is_indexed(path) for path in files):
        index_change = layout.index_change(folder, files)
    folder.write({**files, **index_change, **other_changes})
    return Applied(
        status="applied",
        files=sorted(files),
        routing=Routing(mode=plan.route),
        applied_at=staging.timestamp(datetime.now(UTC)),
        affected_sections=plan.draft.affected,
        index_updated=bool(index_change),
        warnings=[],
    )


def _normalise_paths(proposal: Proposal, branch: str | None, now: datetime) -> None:
    """Rewrite inexact paths in place, such as `./decisions.md` to `decisions.md`."""
    for operation in proposal.operations:
        operation.path = operation.path.removeprefix("./")
        # A branch such as `fix/login` cannot be part of a file's name as it is.
        if operation.path == f"local/current.{branch}.md":
            operation.path = notes_of_branch(branch)
        if proposal.intent == "session_log" and not operation.path.startswith("sessions/"):
            operation.path = f"sessions/{now:%Y-%m-%d}.md"


def _free_text_fields(proposal: Proposal) -> dict[str, str]:
    """Return the proposal's free-text fields, keyed by what an error message calls them."""
    owner = proposal.owner or {}
    return {
        "the rationale": proposal.rationale,
        "the sources": "\n".join(source.ref for source in proposal.sources),
        "the owner": "\n".join(owner.values()),
    }


def _is_indexed(path: str) -> bool:
    return category_of(path) in DURABLE or path.startswith("archive/")


def _awaiting_review(folder: Folder, staged: staging.Staged) -> AwaitingReview:
    return AwaitingReview(
        status="staged",
        staging_id=staged.staging_id,
        files=staged.files,
        routing=staged.routing,
        staging_ttl_seconds=manifest.read(folder).ttl_seconds,
        human_approval_required=True,
        review_command=f"teamlore notes review {staged.staging_id} --diff",
        message="A person will review it. There is nothing more for you to do.",
    )
