"""Turn one window of evidence into a checkpoint's draft, by rule."""

from collections.abc import Iterable, Sequence

from teamlore.checkpoints.handoff import SHORT_SUMMARY_CHARS, Draft, Handoff, Note, UserRequest
from teamlore.checkpoints.rules.conversation import apply_event, choose_objective, continue_from
from teamlore.checkpoints.rules.notes import NOTE_CHARS
from teamlore.checkpoints.rules.suggestions import suggest
from teamlore.common.text import one_line
from teamlore.evidence import withdrawals
from teamlore.evidence.models import Event

PROVIDER = "rules"


def distill(previous: Handoff | None, events: Sequence[Event]) -> Draft:
    """Draft the checkpoint of a window, given the session's handoff from before it."""
    handoff = continue_from(previous)
    # A handoff keeps only the latest requests, and the summary must cover the whole window.
    requests_by_seq = {}
    for event in events:
        apply_event(handoff, event)
        if handoff.requests:
            request = handoff.requests[-1]
            requests_by_seq[request.seq] = request
    choose_objective(handoff, events[-1].branch)

    standing_seqs = {event.seq for event in withdrawals.standing(events)}
    requests = [
        request
        for seq, request in requests_by_seq.items()
        if seq in standing_seqs or seq < events[0].seq
    ]
    summary = _summarise(handoff, requests, first_seq=events[0].seq)
    if not summary:
        summary = one_line(events[-1].content, NOTE_CHARS)
    return Draft(
        provider=PROVIDER,
        summary_short=one_line(headline(handoff) or summary, SHORT_SUMMARY_CHARS),
        summary_text=summary,
        handoff=handoff,
        suggestions=suggest(events),
    )


def headline(handoff: Handoff) -> str | None:
    """Say what the session is about."""
    if handoff.objective:
        return handoff.objective.text
    if handoff.requests:
        return handoff.requests[0].text
    if handoff.state:
        return handoff.state[0].text
    return None


def _summarise(handoff: Handoff, requests: Iterable[UserRequest], first_seq: int) -> str:
    """Summarise the turns from `first_seq` on. Each paragraph has one topic, for search."""

    def lines(notes: Sequence[Note], label: str = "") -> list[str]:
        return [label + note.text for note in notes if note.seq >= first_seq]

    paragraphs = []
    for request in requests:
        answer = _answer_to(request, handoff)
        paragraphs.append(lines([request], "Asked: ") + lines(answer))
    if not handoff.requests:
        paragraphs.append(lines(handoff.state))

    paragraphs.append(lines(handoff.decisions, "Decided: ") + lines(handoff.findings, "Found: "))

    activity = lines(handoff.commits, "Committed: ")
    if handoff.pull_request:
        activity += lines([handoff.pull_request], "Pull request: ")
    for check in handoff.checks:
        if check.seq >= first_seq:
            activity.append(f"Checked: {check.command} ({check.outcome})")
    paragraphs.append(activity)

    paths = [file.path for file in handoff.files if file.seq >= first_seq]
    if paths:
        paragraphs.append([f"Changed: {', '.join(paths)}"])
    return "\n\n".join("\n".join(paragraph) for paragraph in paragraphs if paragraph)


def _answer_to(request: UserRequest, handoff: Handoff) -> list[Note]:
    """Return a request's answer: the state if it is from that reply, or else the outcome."""
    if request.outcome is None:
        return []
    if handoff.in_state(request.outcome):
        return handoff.state
    return [request.outcome]
