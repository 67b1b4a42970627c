"""Estimate how much the next agent needs an excerpt, from its words and its place in its turn.

Weights are in log-odds. They were fitted to model-labelled facts, and then rounded. What only the
whole conversation shows, such as an excerpt's age, is added by `teamlore.briefing.selection`.
"""

import math
import re

from teamlore.checkpoints.handoff import Voice
from teamlore.checkpoints.rules.cutting import DEPENDENT_START, Piece
from teamlore.checkpoints.rules.prose import phrase

# The value of each feature that an excerpt has, by its name in `WEIGHTS`.
Features = dict[str, float]

WEIGHTS: Features = {
    Voice.PERSON: 0.5,
    Voice.PASTED: -0.9,
    Voice.PROPOSED_PLAN: 0.1,
    Voice.ACCEPTED_PLAN: 0.7,
    Voice.AGENT: -0.4,
    Voice.MODEL: 1.5,
    "decision": 1.0,
    # These two are logarithms.
    "place in turn": -0.3,
    "excerpts in turn": -0.25,
    # The rest are the cues below.
    "cause": 0.4,
    "obstacle": 0.3,
    "caveat": 0.4,
    "choice": 0.4,
    "change": 0.3,
    "delivery": 0.3,
    "reference": 0.5,
    "names code": 0.3,
    "line number": -0.3,
    "machine text": -0.8,
    "narration": -0.4,
    "points back": -0.6,
    "housekeeping": -0.4,
    "routine": -1.2,
    "instruction": 0.4,
    "question": -0.6,
}

CAUSE = phrase(
    r"\b(?:root cause|caused by|because|turns out|that's why|the (?:real |actual )?"
    r"(?:issue|problem|bug|cause|reason|culprit)|i was wrong)\b"
)
CHANGE = phrase(
    r"\b(?:added|fixed|removed|renamed|moved|replaced|extracted|changed|updated|implemented"
    r"|created|committed|switched|reverted|now \w+s)\b"
)
FAULT = phrase(
    r"\b(?:bugs?|issues?|problems?|cause|gap|fail\w*|missing|wrong|never|not|without|\w+n't)\b"
)
GUESS = phrase(r"\b(?:might|maybe|perhaps|probably|i think|i suspect|could|my hypothesis)\b")
_PHRASES = {
    "cause": CAUSE,
    "obstacle": phrase(r"\b(?:not|cannot|never|only|silently|missing|without|\w+n't)\b"),
    "caveat": phrase(r"^(?:however|but|note|unfortunately)\b|\b(?:failing|still)\b"),
    "choice": phrase(
        r"\b(?:instead|rather than|no longer|too \w+|risky|overkill|no need|unnecessary|skip\w*"
        r"|dropp?\w*|false positive|leave|left|intentional\w*|by design|keep|kept|pre-?existing"
        r"|out of scope|defer\w*|recommend\w*|worth)\b"
    ),
    "change": CHANGE,
    "delivery": phrase(r"\b(?:pushed|committed|merged|staged|pr|pull request|pass(?:es|ed)?)\b"),
    "line number": phrase(r"\blines? ~?\d|\w:\d+"),
    "narration": phrase(r"^(?:now|i see|i can see|looking|so|wait|actually|hmm)\b"),
    "housekeeping": phrase(r"\b(?:linter|unused|imports|diagnostics?|compile[sr])\b"),
    "routine": phrase(r"^(?:\d\. )?(?:verification|files (?:to \w+|modified|changed))\b"),
}
# For a text in lower case. They are twice as quick as patterns that ignore case.
_LOWER_CASE_CUES = {name: re.compile(cue.pattern) for name, cue in _PHRASES.items()}
_EXACT_CUES = {
    # A ticket, a link or a commit.
    "reference": re.compile(r"#\d|\b[A-Z]{2,}-\d|https?://|\b[0-9a-f]{7,8}\b"),
    "machine text": re.compile(r'\{"|\d\d:\d\d:\d\d|/(?:home|Users|tmp|var)/|[=-]{3}'),
    "names code": re.compile(r"`|\w[./_]\w|[a-z][A-Z]"),
}
INSTRUCTION = phrase(
    r"\b(?:don'?t|do not|never|always|must|should\w*|make sure|no|stop|avoid|i want|i'd like"
    r"|instead|only|keep|use|put|prefer|separate|doesn't make sense|scrap|wrong)\b"
)
_PERSON_CUES = {
    "instruction": INSTRUCTION,
    "question": phrase(r"^\W*(?:q:|wh\w+|how|is|are|do|does|did)\b.*\?"),
}


def worth_of(piece: Piece, voice: Voice, place: int, pieces_in_turn: int) -> float:
    features = features_of(piece, voice, place, pieces_in_turn)
    return round(sum(WEIGHTS[name] * value for name, value in features.items()), 2)


def features_of(piece: Piece, voice: Voice, place: int, pieces_in_turn: int) -> Features:
    features: Features = {
        voice: 1,
        "place in turn": math.log1p(place),
        "excerpts in turn": math.log(pieces_in_turn),
    }
    text = piece.lead + piece.text
    for cues, searched in ((_LOWER_CASE_CUES, text.lower()), (_EXACT_CUES, text)):
        for name, pattern in cues.items():
            if pattern.search(searched):
                features[name] = 1
    if voice == Voice.AGENT and DEPENDENT_START.match(piece.text):
        features["points back"] = 1
    if piece.is_decision:
        features["decision"] = 1
    if voice == Voice.PERSON:
        for name, pattern in _PERSON_CUES.items():
            if pattern.search(piece.text):
                features[name] = 1
    return features
