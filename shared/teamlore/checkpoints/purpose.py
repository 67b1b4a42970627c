"""Choose the goal that says best what a piece of work is for."""

import math
import re
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from teamlore.checkpoints import branches
from teamlore.checkpoints.handoff import Goal, Handoff
from teamlore.checkpoints.rules.goals import goals_of
from teamlore.checkpoints.rules.prose import phrase
from teamlore.common.tokens import term_set

WEIGHTS = {
    "plan": 1.5,
    # The logarithms of the edits that it led to, and of the number of goals before it.
    "edits": 0.35,
    "place": -1.0,
    # The share of the branch name's words that it has, and of its own that the commits have.
    "branch": 2.5,
    "commits": 0.7,
    # It was set while the conversation worked on another branch.
    "other branch": -3.0,
    # It led to no edit, and has nothing in common with a goal that did.
    "aside": -0.8,
    "brief": -0.7,
    "upkeep": -1.5,
    "review": -0.4,
    "reply": -1.2,
}
_MIN_TERMS = 4
# A shorter name, such as `temp` or `test2`, says nothing.
_MIN_TOPIC_CHARS = 8
_TELLING_SCORE = 0
# A later request tells what a branch is for only if it has this share of its name's words.
_TELLING_SHARE = 0.5
# An opening request of so many words tells it too, even in other words.
_DETAILED_TERMS = 14

_CUES = {
    # Work that any branch needs, whatever it is for.
    "upkeep": phrase(
        r"^.{0,60}\b(?:rebase|conflicts?|lint\w*|fmt|commit (?:this|it|these)|push (?:this|it))\b"
    ),
    # A prompt about work that exists already.
    "review": phrase(
        r"\b(?:review\w*|feedback|(?:pr|the) comments|severity|consider|additional|one more"
        r"|(?:this|the) (?:branch|pr|last commit))\b|\w\.\w+:\d+"
    ),
    # A prompt that goes on from what was just said.
    "reply": phrase(
        r"^\W*(?:yes|yeah|yep|no|nope|hm+|oh|also|and|but|great|\d)\b|\(in answer to: "
        r"|^.{0,80}\b(?:(?:yes|yeah),? let|as well|too\W*$|the rest"
        r"|(?:do|fix|skip|all) (?:\d|both|all|them))"
    ),
}
# What a branch's name holds beside its topic: an owner or a kind, a date, a ticket, a random end.
_NOT_TOPIC = re.compile(
    r"^.*/|^(?:feat|feature|chore|wip|worktree)-|\b[a-zA-Z]{2,5}-\d+\b|\b\w*\d\w*\d\w*\b|\b\d\b"
    r"|-(?=\w*[A-Z])(?=\w*\d)\w{5}$"
)


class Candidate(NamedTuple):
    goal: Goal
    # The position of its handoff among those given.
    source: int
    score: float
    # True if it fits the branch's name, if that says anything.
    is_telling: bool


def topic_of(branch: str | None) -> str:
    """Read a branch's name as words: `ann/ab-12-fix-login` gives "fix login"."""
    topic = " ".join(re.findall(r"[^\W_]+", _NOT_TOPIC.sub(" ", branch or "")))
    return topic if len(topic) >= _MIN_TOPIC_CHARS else ""


def choose(oldest_first: Sequence[Handoff], branch: str | None) -> Candidate | None:
    """Choose among the goals of some conversations, with the help of the branch and its commits."""
    candidates = _candidates_in(oldest_first, branch)
    return max(candidates, key=lambda each: (each.is_telling, each.score), default=None)


def is_a_mere_step(candidate: Candidate) -> bool:
    """Say whether a goal seems to go on from work that had begun, and not to set it."""
    if candidate.is_telling:
        return False
    goal = candidate.goal
    return not goal.is_opening or any(cue.search(goal.text) for cue in _CUES.values())


def _candidates_in(oldest_first: Sequence[Handoff], branch: str | None) -> Iterator[Candidate]:
    topic_terms = term_set(topic_of(branch))
    commit_terms: set[str] = set()
    edit_terms: set[str] = set()
    for handoff in oldest_first:
        for goal in goals_of(handoff):
            if goal.edits:
                edit_terms.update(term_set(goal.text))
        for note in filter(None, [*handoff.commits, handoff.pull_request]):
            commit_terms.update(term_set(note.text))

    place = 0
    for source, handoff in enumerate(oldest_first):
        start = branches.start_on(handoff, branch)
        for goal in goals_of(handoff):
            features = _features_of(goal, topic_terms, commit_terms)
            features["place"] = math.log1p(place)
            is_related = goal.edits or not edit_terms.isdisjoint(term_set(goal.text))
            features["aside"] = bool(edit_terms) and not is_related
            features["other branch"] = goal.seq < start
            score = sum(WEIGHTS[name] * value for name, value in features.items())
            is_telling = bool(topic_terms) and score >= _TELLING_SCORE and _fits(goal, features)
            yield Candidate(goal, source, score, is_telling)
            # A chore before it does not make a goal less likely.
            if goal.seq >= start and not features["upkeep"]:
                place += 1


def _fits(goal: Goal, features: dict[str, float]) -> bool:
    """Say whether a goal is about what the branch's name says."""
    if goal.is_plan:
        return features["branch"] > 0 or not features["other branch"]
    if features["review"] or features["reply"]:
        return False
    if goal.is_opening and not features["other branch"]:
        is_detailed = len(term_set(goal.text)) >= _DETAILED_TERMS and not features["aside"]
        return features["branch"] > 0 or is_detailed
    return features["branch"] >= _TELLING_SHARE


def _features_of(goal: Goal, topic_terms: Set[str], commit_terms: Set[str]) -> dict[str, float]:
    terms = term_set(goal.text)
    features = {
        "plan": goal.is_plan,
        "edits": math.log1p(goal.edits),
        "branch": len(terms & topic_terms) / max(len(topic_terms), 1),
        "commits": len(terms & commit_terms) / max(len(terms), _MIN_TERMS),
        "brief": len(terms) < _MIN_TERMS,
    }
    for name, pattern in _CUES.items():
        features[name] = bool(pattern.search(goal.text))
    return features
