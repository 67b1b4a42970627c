"""Tell whether a passage takes back an earlier one. It goes by English wording."""

from teamlore.checkpoints.rules.prose import phrase, sentences
from teamlore.common.tokens import term_set
from teamlore.evidence.models import EventRole
from teamlore.recall.scores import Candidate

# A statement of up to this length is a remark, which is about one thing.
REMARK_CHARS = 250

_TAKES_BACK = phrase(
    r"\b(?:no longer|any ?more|reverted|revers(?:ed?|ing)|(?:went|go|going) back|gave up|abandon\w*"
    r"|switch(?:ed|ing) (?:\w+ ){0,4}(?:from|to|back)|(?:migrat|mov)\w+ (?:off|away)|deprecated"
    r"|(?:stop|stopped|don't|do not|never) us(?:e|ing)|rip\w* (?:\w+ )?out|(?:is|are) gone|retired"
    r"|changed? (?:our|my|of) (?:minds?|plans?)|after all|scratch that|was wrong|misdiagnos\w*"
    r"|supersed\w*)\b"
)
# These also occur in any report of a fix, so they count only in a remark.
_MAY_TAKE_BACK = phrase(
    r"\b(?:switch\w*|replac\w*|mov(?:ed?|ing)|migrated|drop\w*|remov\w*|revert|instead|actually"
    r"|back to|(?<=\w )now)\b"
)
# Texts with this share of their terms in common make the same claim, or its opposite.
_SAME_CLAIM = 0.7
_SAME_CLAIM_IN_REMARK = 0.4
# A text is about an earlier passage if that has this share of its terms.
_SAME_SUBJECT = 0.25


def reverses(later: Candidate, earlier: Candidate) -> bool:
    statement = later.statement
    if statement.moment <= earlier.statement.moment or statement.role == EventRole.TOOL:
        return False
    shared = later.terms & earlier.terms
    likeness = len(shared) / len(later.terms | earlier.terms)
    if likeness >= _SAME_CLAIM:
        return later.terms != earlier.terms

    text = later.passage.text
    if len(statement.text) > REMARK_CHARS:
        taking_back = [term_set(each) for each in sentences(text) if _TAKES_BACK.search(each)]
        return any(len(terms & shared) >= _SAME_SUBJECT * len(terms) for terms in taking_back)

    # As in "Change of plan.", and then the reply that says what is new.
    if statement.request and len(statement.request.content) <= REMARK_CHARS:
        text = f"{statement.request.content} {text}"
    if likeness >= _SAME_CLAIM_IN_REMARK or (shared and _TAKES_BACK.search(text)):
        return True
    is_on_the_subject = len(shared) >= _SAME_SUBJECT * len(later.terms)
    return is_on_the_subject and _MAY_TAKE_BACK.search(later.passage.text) is not None
