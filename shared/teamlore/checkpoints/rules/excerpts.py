"""Keep the best of what was said in a handoff, and drop what was withdrawn."""

import math
from collections.abc import Container, Sequence

from teamlore.checkpoints.handoff import Excerpt, Handoff, Note, Voice
from teamlore.checkpoints.rules import worth
from teamlore.checkpoints.rules.cutting import Piece
from teamlore.checkpoints.rules.notes import QUOTE_LABEL
from teamlore.checkpoints.rules.prose import share_covered

# Somewhat more than a briefing of the usual size can quote.
_KEPT_CHARS = 11_000
_MAX_PIECES_IN_TURN = 80
# The log-odds that an excerpt loses with the logarithm of the number of later requests.
_AGEING = {Voice.PERSON: 0.5}
_USUAL_AGEING = 0.75
_CLOSING_WORTH = 0.9
# A correction is about a sentence if it repeats this share of that sentence's words.
_CORRECTED_SHARE = 0.4
# A correction may be about this many of the agent's last turns.
_TURNS_CORRECTED = 2
_CORRECTED_SEQS_KEPT = 20


def excerpts_of(handoff: Handoff) -> list[Excerpt]:
    """Return a handoff's excerpts. For one that an earlier release stored, make them from notes."""
    if handoff.excerpts is not None:
        return handoff.excerpts
    said: list[tuple[Note, Voice]] = []
    for request in handoff.requests:
        said.append((request, Voice.PERSON))
        if request.outcome and not handoff.in_state(request.outcome):
            said.append((request.outcome, Voice.AGENT))
    said += [(note, Voice.AGENT) for note in handoff.findings + handoff.state]

    excerpts = [_from_note(handoff, note, voice) for note, voice in said]
    for note in handoff.decisions:
        voice = Voice.PERSON if note.text.startswith(QUOTE_LABEL) else Voice.AGENT
        excerpts.append(_from_note(handoff, note, voice, is_decision=True))
    return sorted(excerpts, key=lambda excerpt: excerpt.seq)


def add(handoff: Handoff, pieces: Sequence[Piece], voice: Voice, seq: int) -> None:
    """Add the pieces of one turn, and drop the least worthy excerpts if there are too many."""
    pieces = pieces[:_MAX_PIECES_IN_TURN]
    excerpts = list(excerpts_of(handoff))
    for place, piece in enumerate(pieces):
        excerpts.append(
            Excerpt(
                text=piece.text,
                lead=piece.lead,
                seq=seq,
                voice=voice,
                worth=worth.worth_of(piece, voice, place, len(pieces)),
                request=handoff.request_count,
                is_decision=piece.is_decision,
            )
        )
    handoff.excerpts = _best(excerpts, handoff.request_count)


def add_written_decisions(handoff: Handoff, notes: Sequence[Note]) -> None:
    """Add the decisions that a model found in earlier turns."""
    written = [_from_note(handoff, note, Voice.MODEL, is_decision=True) for note in notes]
    _insert(handoff, excerpts_of(handoff), written)


def replace_written_state(handoff: Handoff, notes: Sequence[Note]) -> None:
    """Add where a model says the work stands, in place of what it said before."""
    kept = [
        excerpt
        for excerpt in excerpts_of(handoff)
        if excerpt.voice != Voice.MODEL or excerpt.is_decision
    ]
    _insert(handoff, kept, [_from_note(handoff, note, Voice.MODEL) for note in notes])


def worth_after(excerpt: Excerpt, request_count: int) -> float:
    """Return an excerpt's worth once so many requests were made. A person's words age slowly."""
    later_requests = max(request_count - excerpt.request, 0)
    value = excerpt.worth - _AGEING.get(excerpt.voice, _USUAL_AGEING) * math.log1p(later_requests)
    return value + _CLOSING_WORTH if excerpt.is_closing else value


def note_that_reply_closed(handoff: Handoff) -> None:
    excerpts = excerpts_of(handoff)
    has_edited = bool(handoff.requests) and handoff.last_edit_seq > handoff.requests[-1].seq
    for excerpt in excerpts:
        if excerpt.seq == excerpts[-1].seq and excerpt.voice == Voice.AGENT:
            excerpt.is_closing = True
            excerpt.is_report = has_edited


def withdraw(handoff: Handoff, correction: str) -> None:
    """Drop what the agent has just concluded, and any other sentence that a correction is about."""
    excerpts = excerpts_of(handoff)
    agent_seqs = sorted({excerpt.seq for excerpt in excerpts if not excerpt.is_by_person})
    corrected_seqs = agent_seqs[-_TURNS_CORRECTED:]
    handoff.corrected_seqs = [*handoff.corrected_seqs, *corrected_seqs][-_CORRECTED_SEQS_KEPT:]

    def is_withdrawn(note: Note) -> bool:
        if note.seq not in corrected_seqs:
            return False
        is_repeated = share_covered(note.text, by=correction) >= _CORRECTED_SHARE
        return is_repeated or bool(worth.CAUSE.search(note.text))

    handoff.excerpts = [
        excerpt
        for excerpt in excerpts
        if excerpt.voice not in (Voice.AGENT, Voice.MODEL) or not is_withdrawn(excerpt)
    ]
    handoff.findings = [note for note in handoff.findings if not is_withdrawn(note)]


def without_withdrawn(handoff: Handoff, notes: Sequence[Note]) -> list[Note]:
    """Leave out the conclusions that a model drew from turns which were then corrected."""
    return [
        note
        for note in notes
        if note.seq not in handoff.corrected_seqs or not worth.CAUSE.search(note.text)
    ]


def drop_decisions(handoff: Handoff, texts: Container[str]) -> None:
    """Drop the decisions that later ones have replaced."""
    handoff.excerpts = [excerpt for excerpt in excerpts_of(handoff) if excerpt.text not in texts]


def drop_proposed_plan(handoff: Handoff) -> None:
    excerpts = excerpts_of(handoff)
    handoff.excerpts = [excerpt for excerpt in excerpts if excerpt.voice != Voice.PROPOSED_PLAN]


def accept_proposed_plan(handoff: Handoff) -> None:
    for excerpt in excerpts_of(handoff):
        if excerpt.voice == Voice.PROPOSED_PLAN:
            excerpt.voice = Voice.ACCEPTED_PLAN


def _insert(handoff: Handoff, kept: Sequence[Excerpt], new: Sequence[Excerpt]) -> None:
    in_order = sorted([*kept, *new], key=lambda excerpt: excerpt.seq)
    handoff.excerpts = _best(in_order, handoff.request_count)


def _from_note(handoff: Handoff, note: Note, voice: Voice, *, is_decision: bool = False) -> Excerpt:
    later_requests = sum(request.seq > note.seq for request in handoff.requests)
    piece = Piece(note.text, is_decision=is_decision)
    return Excerpt(
        text=note.text,
        seq=note.seq,
        voice=voice,
        worth=worth.worth_of(piece, voice, place=0, pieces_in_turn=1),
        request=handoff.request_count - later_requests,
        is_decision=is_decision,
        is_closing=voice == Voice.AGENT,
    )


def _best(excerpts: list[Excerpt], request_count: int) -> list[Excerpt]:
    """Keep the worthiest excerpts that fit, in their order. The newest turn's go last."""
    excess = sum(len(excerpt.text) for excerpt in excerpts) - _KEPT_CHARS
    if excess <= 0:
        return excerpts

    def worth_now(position: int) -> float:
        excerpt = excerpts[position]
        value = worth_after(excerpt, request_count)
        # The newest turn may be the closing reply.
        if excerpt.seq == excerpts[-1].seq:
            value += _CLOSING_WORTH
        return value

    dropped = set()
    for position in sorted(range(len(excerpts)), key=worth_now):
        if excess <= 0:
            break
        dropped.add(position)
        excess -= len(excerpts[position].text)
    return [excerpt for position, excerpt in enumerate(excerpts) if position not in dropped]
