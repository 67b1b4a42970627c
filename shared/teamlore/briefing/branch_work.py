"""What a briefing's branches are known to hold, for a client to check against git."""

from collections.abc import Sequence

from teamlore.briefing.context import BriefingContext
from teamlore.briefing.result import BranchWork, Commit
from teamlore.checkpoints import branches
from teamlore.checkpoints.latest import SessionHandoff
from teamlore.checkpoints.next_steps import uncommitted_files

_FILES_SENT = 20


def records(context: BriefingContext) -> list[BranchWork]:
    conversations = context.conversations
    work = []
    lead = conversations.lead
    if lead and lead.branch:
        on_branch = [record for record in conversations.work if record.branch == lead.branch]
        work.append(record_of(lead.branch, on_branch[::-1], leads=True))
    for newest_first in conversations.others:
        branch = newest_first[0].branch
        if branch and not conversations.is_shared(branch):
            work.append(record_of(branch, newest_first, leads=False))
    return work


def record_of(branch: str, newest_first: Sequence[SessionHandoff], *, leads: bool) -> BranchWork:
    commits = {}
    blobs = {}
    commit = None
    pull_request = None
    for conversation in reversed(newest_first):
        handoff = conversation.handoff
        commit = handoff.commit or commit
        start = branches.start_on(handoff, branch)
        if handoff.pull_request and handoff.pull_request.seq >= start:
            pull_request, _, _ = handoff.pull_request.text.partition(" ")
        for note in handoff.commits:
            commit_id, _, subject = note.text.partition(" ")
            if note.seq >= start:
                commits[commit_id] = Commit(hash=commit_id, subject=subject)
        for file in handoff.files:
            if file.seq >= start and file.is_in_repo:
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
