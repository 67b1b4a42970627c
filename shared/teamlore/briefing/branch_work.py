"""What a briefing's branches are known to hold, for a client to check against git."""

from collections.abc import Sequence

from teamlore.briefing.context import BriefingContext
from teamlore.briefing.result import BranchWork, Commit
from teamlore.checkpoints.latest import SessionHandoff
from teamlore.checkpoints.next_steps import uncommitted_files

_FILES_SENT = 20


def records(context: BriefingContext) -> list[BranchWork]:
    by_branch: dict[str, list[SessionHandoff]] = {}
    for record in filter(None, [context.lead, *context.repo_handoffs]):
        if record.branch:
            by_branch.setdefault(record.branch, []).append(record)
    return [
        _record(branch, conversations, leads=conversations[0] is context.lead)
        for branch, conversations in by_branch.items()
    ]


def _record(branch: str, newest_first: Sequence[SessionHandoff], *, leads: bool) -> BranchWork:
    commits = {}
    blobs = {}
    commit = None
    pull_request = None
    for conversation in reversed(newest_first):
        handoff = conversation.handoff
        commit = handoff.commit or commit
        if handoff.pull_request:
            pull_request, _, _ = handoff.pull_request.text.partition(" ")
        for note in handoff.commits:
            commit_id, _, subject = note.text.partition(" ")
            commits[commit_id] = Commit(hash=commit_id, subject=subject)
        for file in handoff.files:
            blobs[file.path] = file.blob

    newest = newest_first[0]
    uncommitted = uncommitted_files(newest.handoff)[-_FILES_SENT:]
    return BranchWork(
        branch=branch,
        leads=leads,
        at=newest.at,
        commit=commit,
        commits=list(commits.values()),
        pull_request=pull_request,
        files=dict(list(blobs.items())[-_FILES_SENT:]),
        uncommitted_files=[file.path for file in uncommitted],
    )
