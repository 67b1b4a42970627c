"""Pick the sentences in which the assistant says why a command failed, or how it fixed that."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from teamlore.checkpoints.rules import prose
from teamlore.common.facts import CommandError
from teamlore.common.injection import quotes_teamlore
from teamlore.common.signatures import LINT_PREFIX
from teamlore.common.stems import stem
from teamlore.evidence.models import Event, EventRole
from teamlore.review import risks

_MAX_SENTENCE_CHARS = 280
_MAX_SENTENCES_READ = 30
_MIN_OWN_WORDS = 2
_MIN_RELEVANCE_AMONG_OTHERS = 2
# Words that start alike count as one, as "duplicate" and "duplication" do.
_ROOT_CHARS = 6

_CAUSE = prose.phrase(
    r"\b(?:because|since|caused?|due to|(?:issue|problem|reason) (?:is|was)|complain\w*"
    r"|flag(?:s|ged)|requires?|wants?|expects?|missing|stale|out of date|outdated|false positive"
    r"|intentional\w*|(?:does|do|is|was|are|were|has|had|ca)(?:n't| ?not)"
    r"|only|never|must|needs?|needed)\b"
)
_CHANGE = (
    r"(?:add|remov|us|wrap|wrapp|extract|renam|replac|mov|install|reinstall|updat|set|sett|switch"
    r"|chang|regenerat|rebuild|refactor|convert|rewrit|delet|drop|dropp|import|export|split|pass"
    r"|suppress|pin|pinn|declar|defin|creat|handl|upgrad|bump|start|restart|enabl|disabl|cop[yi]"
    r"|inlin|clean|mak|mark|raise|unset)"
)
# A change that is intended or was made, and not one that the sentence only describes.
_REMEDY = prose.phrase(
    rf"(?:^|[.:] |\b(?:let me|let's|to|i'll|we'll|will|should|must|now|just|also) ){_CHANGE}e?\b"
    rf"|(?:^|\b(?:by|is|was|requires?|needs?) ){_CHANGE}ing\b"
    rf"|(?:^|\b(?:i've|so i|and) ){_CHANGE}ed\b|\bfix(?:ed)? (?:is|was|it by|by)\b"
)
# Looking around, reporting progress, guessing, or leaving the failure as it is.
_NO_EXPLANATION = prose.phrase(
    r"\b(?:let me|let's|i'll|need to|i will|now)\s+(?:also |first |just |quickly )?"
    r"(?:check|look|read|see|verify|find|investigate|examine|search|try|re-?run|run|test|confirm)\b"
    r"|\b(?:maybe|might|perhaps|probably|pre-?existing|unrelated|not related|teamlore)\b"
    r"|^(?:wait|hmm)\b|\blet me (?:re-?read|amend|commit)\b"
    r"|\b(?:tests?|lint|checks?|build|everything|all) (?:now |still )?(?:pass|is clean|clean)"
)
# A name in code, a file's name or a line's number.
_NAME = re.compile(r"`[^`]+`|\b\w+\.[a-z]{1,4}\b|\b[A-Z]?[a-z]+[A-Z]\w+|\b\d{2,}")
# A comment that instructs a linter, as `//nolint` does.
_DIRECTIVE = re.compile(r"`(?://|#|/\*|@)")
_SUPPRESSION = re.compile(
    r"(?i)nolint|noqa|nosec|suppress|\w-(?:disable|ignore)\b|type: ignore|#\[allow|directive"
)
_POINTS_BACK = prose.phrase(r"(?:this|that|it|these|they|so|since|but|the fix)\b")
# Words that any remark on any failure may have.
_COMMON_WORDS = frozenset(
    stem(word)[:_ROOT_CHARS]
    for word in """a about actually again all also an and another are as at be both but by can code
    could couple do does error errors fail failed failure few file files first fix fixed for found
    from function go good has have here i in is issue issues it just last left let line lines lint
    linter linting ll me more must my need no not now of ok on one only or other our problem
    remaining s see several should so some still t test tests that the them then there these they
    this those three to too two type up us use value warning was we what when which will with
    """.split()
)


class Explanation(NamedTuple):
    text: str
    # The turn that it is from.
    seq: int
    # It names the error or its subject, so it is known to be about this one.
    is_on_topic: bool
    has_remedy: bool


def explain(
    error: CommandError, others: Sequence[CommandError], turns: Sequence[Event]
) -> Explanation | None:
    """Find the best explanation in these turns. `others` are the errors being fixed beside it."""
    best = None
    best_score = 0
    for turn in turns:
        sentences = _sentences_of(turn)
        for position, sentence in enumerate(sentences):
            relevance = _relevance(sentence, error)
            if not _says_something(sentence) or _is_about_others(sentence, relevance, others):
                continue
            if others and relevance < _MIN_RELEVANCE_AMONG_OTHERS:
                continue
            text = " ".join([sentence, *_continuation(sentences[position + 1 :], error, others)])
            has_remedy = bool(_REMEDY.search(text))
            has_cause = bool(_CAUSE.search(text))
            if not has_remedy and not has_cause and relevance < 2:
                continue
            score = min(relevance, 3) + 3 * has_remedy + has_cause
            if score > best_score:
                best_score = score
                best = Explanation(text, turn.seq, relevance > 0, has_remedy)
    return best


def looks_back(turn: Event) -> bool:
    """Say whether a reply after a pass opens by saying what was wrong, and not what comes next."""
    opening = " ".join(_sentences_of(turn)[:2])
    return bool(re.search(r"(?i)\b(?:fixed|because|cause|was|were|needed|had)\b", opening))


def suppresses(explanation: str) -> bool:
    """Say whether the fix was to turn a rule off in one place."""
    return bool(_SUPPRESSION.search(explanation))


def local_names(explanation: str, signature: str) -> list[str]:
    """List the names that tie an explanation to one place in the code."""
    own_words = set(re.findall(r"\w+", signature))
    return [
        name
        for name in _NAME.findall(explanation)
        if own_words.isdisjoint(re.findall(r"\w+", name)) and not _DIRECTIVE.match(name)
    ]


def _sentences_of(turn: Event) -> list[str]:
    if turn.role != EventRole.ASSISTANT or quotes_teamlore(turn.content):
        return []
    sentences = list(prose.sentences_of(prose.lines_of(turn.content)))[:_MAX_SENTENCES_READ]
    return [_with_stop(sentence) for sentence in sentences]


def _with_stop(sentence: str) -> str:
    return sentence if sentence.endswith((".", "!", "?", "。")) else f"{sentence.rstrip(':')}."


def _says_something(sentence: str) -> bool:
    if len(sentence) > _MAX_SENTENCE_CHARS or prose.is_question(sentence):
        return False
    if _NO_EXPLANATION.search(sentence) or risks.reads_as_an_order(sentence):
        return False
    return len(_own_words(sentence)) >= _MIN_OWN_WORDS


def _continuation(
    following: Sequence[str], error: CommandError, others: Sequence[CommandError]
) -> list[str]:
    """Take up to two more sentences that go on about the same error."""
    taken = []
    for sentence in following[:2]:
        relevance = _relevance(sentence, error)
        if not _says_something(sentence) or _is_about_others(sentence, relevance, others):
            break
        if others and relevance == 0 and not _POINTS_BACK.match(sentence):
            break
        taken.append(sentence)
        if _REMEDY.search(sentence):
            break
    return taken


def _is_about_others(sentence: str, relevance: int, others: Sequence[CommandError]) -> bool:
    return any(_relevance(sentence, other) >= max(relevance, 1) for other in others)


def _relevance(sentence: str, error: CommandError) -> int:
    """Count what a sentence has in common with an error. The name of a rule counts most."""
    shared = len(_own_words(sentence) & _own_words(error.text))
    if not error.signature.startswith(LINT_PREFIX):
        return shared
    names = set(re.findall(r"\w+", error.signature.removeprefix(LINT_PREFIX).lower()))
    if not names.isdisjoint(re.findall(r"\w+", sentence.lower())):
        return shared + 3
    # A rule's name is often words run together.
    roots = [root for root in _own_words(sentence) if len(root) > 3]
    return shared + any(root in name for root in roots for name in names)


def _own_words(text: str) -> set[str]:
    words = re.findall(r"[^\W\d]\w*", text.lower())
    return {stem(word)[:_ROOT_CHARS] for word in words} - _COMMON_WORDS
