"""The lines of a briefing that come from tool calls: checks, commits and changed files."""

import posixpath
from collections.abc import Iterator, Sequence

from teamlore.briefing.context import BriefingContext
from teamlore.briefing.layout import Entry
from teamlore.briefing.ranks import Rank, Tier, Tiers
from teamlore.checkpoints import branches, checks, next_steps
from teamlore.checkpoints.handoff import Check, FileChange, Note
from teamlore.checkpoints.latest import SessionHandoff
from teamlore.common.text import counted, one_line

_COMMAND_CHARS = 90
_PASSES_NAMED = 3
_COMMITS_LISTED = 8
_FILES_NAMED = 12


def state_lines(context: BriefingContext, lead: SessionHandoff) -> list[Entry]:
    return [
        *_last_seen(context, lead),
        *_checks(context, lead),
        *_commits(context, lead),
        *_pull_request_seen(context, lead),
        *_changes(context, lead),
    ]


def commit_line(commit: Note) -> str:
    return f"Committed {commit.text}"


def _last_seen(context: BriefingContext, lead: SessionHandoff) -> Iterator[Entry]:
    """Say what the agent was doing, if the record ends between its tool calls."""
    handoff = lead.handoff
    if not handoff.mid_turn or lead.has_moved_on:
        return
    announced = handoff.announced
    if announced and handoff.committed_seq < announced.seq < handoff.last_tool_seq:
        text = f"The agent last announced, and began: {announced.text}"
        yield Entry(text, Rank.WOULD_REDO, context.cite(lead, announced.seq))
    failure = handoff.failed_command
    if failure and handoff.requests and failure.seq > handoff.requests[-1].seq:
        text = f"Its last command failed: {failure.text}"
        yield Entry(text, Rank.WOULD_REDO, context.cite(lead, failure.seq))


def _checks(context: BriefingContext, lead: SessionHandoff) -> Iterator[Entry]:
    """Name the last checks that passed, and the failures that are no next step."""
    handoff = lead.handoff
    start = branches.start_on(handoff, lead.branch)
    standing = [check for check in checks.standing(handoff.checks) if check.seq >= start]
    unchecked = next_steps.unchecked_change(handoff, after_seq=max(start, handoff.committed_seq))

    passes = [check for check in standing if check.outcome == "passed"]
    # One that ran before a change to the code says little about the code as it is.
    fresh = [check for check in passes if check.seq > next_steps.last_code_change_seq(handoff)]
    if fresh:
        shown = fresh[-_PASSES_NAMED:]
        text = f"Passed: {', '.join(map(_quoted, shown))}"
        yield Entry(text, Rank.WOULD_REDO, context.cite(lead, shown[-1].seq))
    elif unchecked:
        yield Entry(unchecked.text, Rank.WOULD_REDO, context.cite(lead, unchecked.seq))

    steps = next_steps.open_failures(handoff)
    for check in standing:
        if check.outcome == "failed" and check not in steps:
            text = f"{_quoted(check)} failed when last run, and was not run again."
            yield Entry(text, Rank.CONTEXT, context.cite(lead, check.seq))
    for note in next_steps.unclear_work(handoff):
        if note.seq >= start:
            text = context.overruled.marked(note.text)
            yield Entry(text, Rank.CONTEXT, context.cite(lead, note.seq), open_on=lead.branch)


def _commits(context: BriefingContext, lead: SessionHandoff) -> list[Entry]:
    """List the commits of all the work's conversations, newest first."""
    tiers = Tiers(
        Tier(first=1, rank=Rank.WOULD_REDO), Tier(first=3, rank=Rank.CONTEXT), rest=Rank.HISTORY
    )
    entries: list[Entry] = []
    for record in reversed(context.conversations.work):
        start = branches.start_on(record.handoff, lead.branch)
        for note in reversed(record.handoff.commits):
            if note.seq >= start:
                entries.append(Entry(commit_line(note), tiers.rank_at(len(entries))))
    return entries[:_COMMITS_LISTED]


def _pull_request_seen(context: BriefingContext, lead: SessionHandoff) -> Iterator[Entry]:
    handoff = lead.handoff
    seen = handoff.pull_request_seen
    if seen and not handoff.pull_request and seen.seq >= branches.start_on(handoff, lead.branch):
        text = f"Last looked at pull request #{seen.text}"
        yield Entry(text, Rank.WOULD_REDO, context.cite(lead, seen.seq))


def _changes(context: BriefingContext, lead: SessionHandoff) -> Iterator[Entry]:
    """Name the changed files. Those that git cannot show to a teammate yet come first."""
    handoff = lead.handoff
    start = branches.start_on(handoff, lead.branch)
    files = [file for file in handoff.files if file.is_in_repo and file.seq >= start]
    uncommitted = [file for file in files if file.seq > handoff.committed_seq]
    committed = [file for file in files if file.seq <= handoff.committed_seq]
    # If the conversation went on to another branch, they may have gone with it.
    if uncommitted and not lead.has_moved_on:
        yield Entry(
            f"Changed, with no commit recorded since: {_named(uncommitted)}",
            Rank.MIGHT_REDO,
            context.cite(lead, uncommitted[-1].seq),
            open_on=lead.branch,
            until_committed=True,
        )
    if committed:
        yield Entry(f"Changed: {_named(committed)}", Rank.HISTORY)


def _quoted(check: Check) -> str:
    return f"`{one_line(check.command, _COMMAND_CHARS)}`"


def _named(files: Sequence[FileChange]) -> str:
    """Name the newest files, with each folder once: "src/{a.py, b.py (created)}, README.md"."""
    names_by_folder: dict[str, list[str]] = {}
    for file in reversed(files[-_FILES_NAMED:]):
        folder, name = posixpath.split(file.path)
        if file.action != "edited":
            name += f" ({file.action})"
        names_by_folder.setdefault(folder, []).append(name)

    parts = []
    for folder, names in names_by_folder.items():
        listed = ", ".join(names)
        if folder and len(names) > 1:
            listed = f"{{{listed}}}"
        parts.append(posixpath.join(folder, listed))
    if len(files) > _FILES_NAMED:
        parts.append(f"and {counted(len(files) - _FILES_NAMED, 'other file')}")
    return ", ".join(parts)
