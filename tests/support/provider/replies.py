"""What the scripted models say."""

import hashlib
import re

_DIMENSIONS = 64
# How a turn starts in a distill prompt: "#12 user: ...".
_TURN_NUMBER = re.compile(r"^#(\d+) ", re.M)


def good_reply(instructions, question):
    """Approve in an audit, find no lesson as the judge, and else summarise the last turn."""
    if "lasting lessons" in instructions:
        return {"lessons": []}
    if "decision" in instructions and "audit" in instructions:
        return {"reason": "The turn says so.", "decision": "approve"}
    turns = [int(seq) for seq in _TURN_NUMBER.findall(question)]
    return {
        "summary": "A scripted summary.",
        "state": [{"text": "Scripted state.", "turns": turns[-1:]}],
    }


def bag_of_words(text):
    """Make a vector that is close to those of texts with the same words."""
    vector = [0.0] * _DIMENSIONS
    for word in re.findall(r"\w+", text.lower()):
        first_byte = hashlib.sha256(word.encode()).digest()[0]
        vector[first_byte % _DIMENSIONS] += 1
    return vector
