"""The parts of a briefing that come from one handoff.

Ranks decide what survives a small budget: 0 is what was asked, where it stands and what is next;
1 and 2 are what an agent would otherwise redo; 3 and up is background.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from teamlore.briefing.layout import Entry, Section
from teamlore.checkpoints.handoff import Handoff, Note
from teamlore.checkpoints.next_steps import loose_ends, open_work
from teamlore.common.text import one_line

_OUTCOMES = {"passed": "Passed", "failed": "Failed", "unknown": "Ran, result unknown"}


def handoff_sections(handoff: Handoff) -> list[Section]:
    state = handoff.state_text

    def news(notes: Iterable[Note]) -> list[Note]:
        return [note for note in notes if note.text.rstrip("….") not in state]

    checks = [
        Note(text=f"{_OUTCOMES[check.outcome]}: `{check.command}`", seq=check.seq)
        for check in handoff.checks
    ]
    return [
        _next_steps(handoff),
        _requests(handoff),
        Section("Where the work stands", "status line", _entries(handoff.state, (0, 1, 2, 2, 3))),
        _newest_first("Decisions", "decision", news(handoff.decisions), (1, 1, 2, 2, 2, 4)),
        _newest_first("Findings", "finding", news(handoff.findings), (2, 3, 5)),
        _newest_first("Checks", "check", checks, (1, 2, 2, 2, 5)),
        _newest_first("Commits and pull requests", "commit", _published(handoff), (1, 2, 2, 5)),
        _files(handoff),
    ]


def _next_steps(handoff: Handoff) -> Section:
    questions = [
        Note(text=f"Waiting for an answer: {question.text}", seq=question.seq)
        for question in handoff.questions
    ]
    entries = _entries([*open_work(handoff), *questions], (0, 0, 0, *[1] * 5, 3))
    if not entries:
        entries = [Entry("No to-do, failing check or question was found; see the last reply.", 0)]
    return Section("Next steps", "next step", [*entries, *_entries(loose_ends(handoff), (2,))])


def _requests(handoff: Handoff) -> Section:
    requests, objective = handoff.requests, handoff.objective
    entries = []
    if objective and all(request.seq != objective.seq for request in requests):
        entries.append(Entry(f"Objective: {objective.text}", 0, _cite(objective.seq)))
    for age, request in zip(range(len(requests) - 1, -1, -1), requests, strict=True):
        is_objective = objective is not None and request.seq == objective.seq
        label = "Objective: " if is_objective else "Latest: " if age == 0 else ""
        text = label + one_line(request.text, 700 if label else 300)
        rank = 0 if is_objective else min(age * 2 + 1, 5)
        outcome = request.outcome
        if outcome and not handoff.in_state(outcome):
            entries.append(Entry(f"{text} → {outcome.text}", rank, _cite(request.seq, outcome.seq)))
        else:
            entries.append(Entry(text, rank, _cite(request.seq)))
    return Section(
        "What was asked", "request", entries, max(handoff.request_count - len(entries), 0)
    )


def _files(handoff: Handoff) -> Section:
    files = handoff.files[::-1]
    notes = [Note(text=f"{file.path} ({file.action})", seq=file.seq) for file in files]
    entries = _entries(notes, (1, 1, 1, *[2] * 5, *[4] * 12, 7))
    return Section(
        "Files changed",
        "file",
        [
            replace(each, cites=handoff.cites([file]))
            for each, file in zip(entries, files, strict=True)
        ],
    )


def _published(handoff: Handoff) -> list[Note]:
    notes = [*handoff.commits, *filter(None, [handoff.pull_request])]
    return sorted(notes, key=lambda note: note.seq)


def _newest_first(title: str, noun: str, notes: Sequence[Note], ranks: Sequence[int]) -> Section:
    return Section(title, noun, _entries(reversed(notes), ranks))


def _entries(notes: Iterable[Note], ranks: Sequence[int]) -> list[Entry]:
    """The last rank stands for all further entries."""
    return [
        Entry(note.text, ranks[min(position, len(ranks) - 1)], _cite(note.seq))
        for position, note in enumerate(notes)
    ]


def _cite(*seqs: int) -> str:
    return f" [{', '.join(f'#{seq}' for seq in seqs)}]"
