"""Turn one window of evidence into a checkpoint's draft, by rule."""

from collections.abc import Iterable, Sequence

from teamlore.checkpoints.handoff import Draft, Handoff, Note, UserRequest
from teamlore.checkpoints.rules.conversation import apply_event, fold
from teamlore.checkpoints.rules.suggestions import suggest
from teamlore.common.text import one_line
from teamlore.evidence.models import Event

PROVIDER = "rules"


def distill(previous: Handoff | None, events: Sequence[Event]) -> Draft:
    handoff = fold(previous, [])
    # A handoff keeps only the latest requests, and the summary must cover the whole window.
    requests = {}
    for event in events:
        apply_event(handoff, event)
        if handoff.requests:
            requests[handoff.requests[-1].seq] = handoff.requests[-1]

    text = _summary(handoff, requests.values(), events[0].seq) or one_line(events[-1].content, 400)
    return Draft(
        provider=PROVIDER,
        summary_short=one_line(headline(handoff) or text, 200),
        summary_text=text,
        handoff=handoff,
        suggestions=suggest(events),
    )


def headline(handoff: Handoff) -> str | None:
    """What the session is about."""
    notes = (handoff.objective, *handoff.requests, *handoff.state)
    return next((note.text for note in notes if note), None)


def _summary(handoff: Handoff, requests: Iterable[UserRequest], first_seq: int) -> str:
    """What happened from `first_seq` on. Each paragraph has one topic, and is searched alone."""
    paragraphs = []
    for request in requests:
        answer = [request.outcome]
        if request.outcome and handoff.in_state(request.outcome):
            answer = [*handoff.state]
        paragraphs.append(_since(first_seq, "Asked: ", [request]) + _since(first_seq, "", answer))
    paths = [file.path for file in handoff.files if file.seq >= first_seq]
    checks = [Note(text=f"{c.command} ({c.outcome})", seq=c.seq) for c in handoff.checks]
    paragraphs += [
        [] if handoff.requests else _since(first_seq, "", handoff.state),
        _since(first_seq, "Decided: ", handoff.decisions)
        + _since(first_seq, "Found: ", handoff.findings),
        _since(first_seq, "Committed: ", handoff.commits)
        + _since(first_seq, "Pull request: ", [handoff.pull_request])
        + _since(first_seq, "Checked: ", checks),
        [f"Changed: {', '.join(paths)}"] if paths else [],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _since(first_seq: int, label: str, notes: Sequence[Note | None]) -> list[str]:
    return [label + note.text for note in notes if note and note.seq >= first_seq]
