"""The sections of a briefing that come from the lead handoff, which the agent resumes from."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from teamlore.briefing.context import BriefingContext
from teamlore.briefing.layout import Entry, Section
from teamlore.briefing.ranks import Rank, Tier, Tiers
from teamlore.checkpoints.handoff import Handoff, Note
from teamlore.checkpoints.next_steps import loose_ends, open_work
from teamlore.common.text import one_line

_NO_NEXT_STEP = "No to-do, failing check or question was found; see the last reply."
_CHECK_OUTCOMES = {"passed": "Passed", "failed": "Failed", "unknown": "Ran, result unknown"}
_REQUEST_CHARS = 300
# For the objective and the latest request.
_MAIN_REQUEST_CHARS = 700


def next_steps(context: BriefingContext) -> Section:
    """List the open work, the unanswered questions and the loose ends."""
    tiers = Tiers(
        Tier(first=3, rank=Rank.ESSENTIAL),
        Tier(first=8, rank=Rank.WOULD_REDO),
        rest=Rank.CONTEXT,
    )
    handoff = context.handoff
    questions = [
        Note(text=f"Waiting for an answer: {question.text}", seq=question.seq)
        for question in handoff.questions
    ]
    entries = _cited_entries([*open_work(handoff), *questions], tiers)
    if context.lead and not entries:
        entries.append(Entry(_NO_NEXT_STEP, Rank.ESSENTIAL))
    for note in loose_ends(handoff):
        entries.append(Entry(note.text, Rank.MIGHT_REDO, _cite(note.seq)))
    branch = context.lead.branch if context.lead else None
    entries = [
        replace(entry, open_on=branch, until_committed=entry.text.startswith("No commit"))
        for entry in entries
    ]
    return Section("Next steps", "next step", entries, name="next_steps")


def requests(context: BriefingContext) -> Section:
    """List the objective and the requests, oldest first, each with its outcome."""
    tiers_from_the_latest = Tiers(
        Tier(first=1, rank=Rank.WOULD_REDO),
        Tier(first=2, rank=Rank.CONTEXT),
        rest=Rank.HISTORY,
    )
    handoff = context.handoff
    objective = handoff.objective
    entries = []
    # If the objective is one of the listed requests, the loop below labels it instead.
    if objective and all(request.seq != objective.seq for request in handoff.requests):
        entries.append(Entry(f"Objective: {objective.text}", Rank.ESSENTIAL, _cite(objective.seq)))

    for number, request in enumerate(handoff.requests, start=1):
        later_requests = len(handoff.requests) - number
        rank = tiers_from_the_latest.rank_at(later_requests)
        if objective and request.seq == objective.seq:
            text = f"Objective: {one_line(request.text, _MAIN_REQUEST_CHARS)}"
            rank = Rank.ESSENTIAL
        elif later_requests == 0:
            text = f"Latest: {one_line(request.text, _MAIN_REQUEST_CHARS)}"
        else:
            text = one_line(request.text, _REQUEST_CHARS)

        outcome = request.outcome
        # Skip an outcome that "Where the work stands" already shows.
        if outcome and not handoff.in_state(outcome):
            entries.append(Entry(f"{text} → {outcome.text}", rank, _cite(request.seq, outcome.seq)))
        else:
            entries.append(Entry(text, rank, _cite(request.seq)))

    unlisted = max(handoff.request_count - len(entries), 0)
    return Section("What was asked", "request", entries, unlisted, name="requests")


def state(context: BriefingContext) -> Section:
    tiers = Tiers(
        Tier(first=1, rank=Rank.ESSENTIAL),
        Tier(first=2, rank=Rank.WOULD_REDO),
        Tier(first=4, rank=Rank.MIGHT_REDO),
        rest=Rank.CONTEXT,
    )
    entries = _cited_entries(context.handoff.state, tiers)
    return Section("Where the work stands", "status line", entries, name="state")


def decisions(context: BriefingContext) -> Section:
    tiers = Tiers(
        Tier(first=2, rank=Rank.WOULD_REDO),
        Tier(first=5, rank=Rank.MIGHT_REDO),
        rest=Rank.BACKGROUND,
    )
    notes = _not_in_state(context.handoff.decisions, context.handoff)
    entries = _cited_entries(reversed(notes), tiers)
    return Section("Decisions", "decision", entries, name="decisions")


def findings(context: BriefingContext) -> Section:
    tiers = Tiers(
        Tier(first=1, rank=Rank.MIGHT_REDO),
        Tier(first=2, rank=Rank.CONTEXT),
        rest=Rank.HISTORY,
    )
    notes = _not_in_state(context.handoff.findings, context.handoff)
    entries = _cited_entries(reversed(notes), tiers)
    return Section("Findings", "finding", entries, name="findings")


def checks(context: BriefingContext) -> Section:
    """List the tests and builds that were run, newest first."""
    tiers = Tiers(
        Tier(first=1, rank=Rank.WOULD_REDO),
        Tier(first=4, rank=Rank.MIGHT_REDO),
        rest=Rank.HISTORY,
    )
    notes = [
        Note(text=f"{_CHECK_OUTCOMES[check.outcome]}: `{check.command}`", seq=check.seq)
        for check in context.handoff.checks
    ]
    entries = _cited_entries(reversed(notes), tiers)
    return Section("Checks", "check", entries, name="checks")


def commits(context: BriefingContext) -> Section:
    tiers = Tiers(
        Tier(first=1, rank=Rank.WOULD_REDO),
        Tier(first=3, rank=Rank.MIGHT_REDO),
        rest=Rank.HISTORY,
    )
    notes = list(context.handoff.commits)
    if context.handoff.pull_request:
        notes.append(context.handoff.pull_request)
    notes.sort(key=lambda note: note.seq)
    entries = _cited_entries(reversed(notes), tiers)
    return Section("Commits and pull requests", "commit", entries, name="commits")


def files(context: BriefingContext) -> Section:
    tiers = Tiers(
        Tier(first=3, rank=Rank.WOULD_REDO),
        Tier(first=8, rank=Rank.MIGHT_REDO),
        Tier(first=20, rank=Rank.BACKGROUND),
        rest=Rank.LAST,
    )
    entries = [
        Entry(
            f"{file.path} ({file.action})",
            tiers.rank_at(position),
            _cite(file.seq),
            cites=context.handoff.cites([file]),
        )
        for position, file in enumerate(reversed(context.handoff.files))
    ]
    return Section("Files changed", "file", entries, name="files")


def _not_in_state(notes: Sequence[Note], handoff: Handoff) -> list[Note]:
    """Leave out the notes that "Where the work stands" says already."""
    state_text = handoff.state_text
    # A note that was shortened ends in "…", which the full sentence does not have.
    return [note for note in notes if note.text.rstrip("….") not in state_text]


def _cited_entries(notes: Iterable[Note], tiers: Tiers) -> list[Entry]:
    return [
        Entry(note.text, tiers.rank_at(position), _cite(note.seq))
        for position, note in enumerate(notes)
    ]


def _cite(*seqs: int) -> str:
    """Format turn numbers as a citation, such as " [#3, #7]"."""
    turns = ", ".join(f"#{seq}" for seq in seqs)
    return f" [{turns}]"
