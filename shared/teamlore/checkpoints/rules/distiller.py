"""Turn one window of evidence into a checkpoint's draft, by rule."""

from collections.abc import Sequence

from teamlore.checkpoints.handoff import Draft, Handoff, Note
from teamlore.checkpoints.rules.conversation import apply_event, fold
from teamlore.checkpoints.rules.suggestions import suggest
from teamlore.evidence.models import Event
from teamlore.text import one_line

PROVIDER = "rules"


def distill(previous: Handoff | None, events: Sequence[Event]) -> Draft:
    handoff = fold(previous, [])
    # A handoff keeps only the latest requests, and the summary must cover the whole window.
    requests = {}
    for event in events:
        apply_event(handoff, event)
        if handoff.requests:
            requests[handoff.requests[-1].seq] = handoff.requests[-1]

    first_seq = events[0].seq
    lines = []
    for request in requests.values():
        if request.seq >= first_seq:
            lines.append(f"Asked: {request.text}")
        outcome, state = request.outcome, handoff.state
        if outcome and state and outcome.seq >= first_seq and outcome.seq != state.seq:
            lines.append(f"Answered: {outcome.text}")
    lines += _since(first_seq, "Where it stands", [handoff.state])
    lines += _since(first_seq, "Decided", handoff.decisions)
    lines += _since(first_seq, "Found", handoff.findings)
    lines += _since(first_seq, "Committed", handoff.commits)
    lines += _since(first_seq, "Pull request", [handoff.pull_request])
    if paths := [file.path for file in handoff.files if file.seq >= first_seq]:
        lines.append(f"Changed: {', '.join(paths)}")
    lines += (
        f"Checked: {check.command} ({check.outcome})"
        for check in handoff.checks
        if check.seq >= first_seq
    )
    text = "\n".join(lines) or one_line(events[-1].content, 400)
    return Draft(
        provider=PROVIDER,
        summary_short=one_line(headline(handoff) or text, 200),
        summary_text=text,
        handoff=handoff,
        suggestions=suggest(events),
    )


def headline(handoff: Handoff) -> str | None:
    """What the session is about."""
    notes = (handoff.objective, *handoff.requests, handoff.state)
    return next((note.text for note in notes if note), None)


def _since(first_seq: int, label: str, notes: Sequence[Note | None]) -> list[str]:
    return [f"{label}: {note.text}" for note in notes if note and note.seq >= first_seq]
