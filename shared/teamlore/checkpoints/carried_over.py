"""Work out what an earlier conversation left open, now that others have followed it."""

from collections.abc import Sequence

from teamlore.checkpoints import next_steps
from teamlore.checkpoints.handoff import Handoff, Note, Voice
from teamlore.checkpoints.rules import notes, replies
from teamlore.checkpoints.rules.excerpts import excerpts_of
from teamlore.checkpoints.rules.prose import lines_of, passages_of

# Further apart than any two turns of one conversation.
_SEQS_PER_CONVERSATION = 10**9


def steps_left_by(earlier: Handoff, later_handoffs: Sequence[Handoff]) -> list[Note]:
    """List its open work, as if what the later ones did had been done in it."""
    joined = earlier.model_copy()
    for number, later in enumerate(later_handoffs, start=1):
        offset = number * _SEQS_PER_CONVERSATION
        joined.checks = joined.checks + [
            check.model_copy(update={"seq": check.seq + offset}) for check in later.checks
        ]
        if later.files:
            last_file = later.files[-1].model_copy(update={"seq": later.last_edit_seq + offset})
            joined.files = [*joined.files, last_file]
            # The agent's own list was of that conversation.
            joined.plan = []
        if later.committed_seq:
            joined.committed_seq = later.committed_seq + offset
        if joined.todos:
            joined.todos = notes.without_done(joined.todos, _claims_in(later))
    return [step for step in next_steps.put_off(joined) if step.seq < _SEQS_PER_CONVERSATION]


def _claims_in(handoff: Handoff) -> list[str]:
    texts = [excerpt.text for excerpt in excerpts_of(handoff) if excerpt.voice == Voice.AGENT]
    return list(replies.claims_of_completion(passages_of(lines_of("\n".join(texts)))))
