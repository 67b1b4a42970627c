"""Remove from a handoff what a person has taken back."""

from teamlore.checkpoints.handoff import Handoff, Offer
from teamlore.checkpoints.rules import excerpts, notes
from teamlore.common.tokens import term_set


def forget_last_request(handoff: Handoff) -> None:
    """Apply "scrap that", which is about the last request and all that came of it."""
    if handoff.requests:
        _forget_what_was_meant(handoff, handoff.requests[-1].seq)


def rewind(handoff: Handoff, count: int) -> None:
    """Forget the last requests and what was said since. Files stay changed, so they stay listed."""
    # A handoff that was stored without `request_seqs` has only its requests.
    request_seqs = sorted({*handoff.request_seqs, *(request.seq for request in handoff.requests)})
    if count == 0 or not request_seqs:
        return
    seq = min(request_seqs[-count:])
    _forget_what_was_meant(handoff, seq)
    handoff.request_seqs = [earlier for earlier in request_seqs if earlier < seq]
    handoff.requests = notes.before(handoff.requests, seq)
    handoff.state = notes.before(handoff.state, seq)
    handoff.findings = notes.before(handoff.findings, seq)
    handoff.descriptions = notes.before(handoff.descriptions, seq)
    handoff.offer = Offer()
    handoff.mid_turn = False


def lift_rule(handoff: Handoff, sentence: str) -> None:
    """Drop the rule that has the most words of a sentence which says that it no longer holds."""
    terms = term_set(sentence)

    def terms_shared(text: str) -> int:
        return len(terms & term_set(text.removeprefix(notes.QUOTE_LABEL)))

    rules = [note.text for note in handoff.decisions if note.text.startswith(notes.QUOTE_LABEL)]
    rule = max(rules, key=terms_shared, default="")
    if terms_shared(rule):
        handoff.decisions = [note for note in handoff.decisions if note.text != rule]
        excerpts.drop_decisions(handoff, [rule])


def _forget_what_was_meant(handoff: Handoff, since_seq: int) -> None:
    handoff.decisions = notes.before(handoff.decisions, since_seq)
    handoff.todos = notes.before(handoff.todos, since_seq)
    handoff.questions = notes.before(handoff.questions, since_seq)
    handoff.excerpts = notes.before(excerpts.excerpts_of(handoff), since_seq)
    handoff.goals = notes.before(handoff.goals, since_seq)
    if handoff.plan_seq >= since_seq:
        handoff.plan = []
