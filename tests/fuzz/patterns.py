"""Check that every regular expression in the source takes linear time.

For each place in a pattern it builds a text that leads there, and repeats a piece that keeps the
match going. It then compares the processor time at two lengths.
"""

import re
import signal
import sys
import time
from collections import deque
from re import _constants as op
from re import _parser

from tests.fuzz.pattern_sources import find_uses

_FIRST_CHARS = 3_000
_FIRST_PIECES = 400
# A text of that length which takes less than this is not looked at again.
_SUSPECT_SECONDS = 0.002
# Above the largest bounded repeat, below which a linear pattern can look quadratic.
_SMALL_CHARS = 10_000
_GROWTH = 4
# Linear time gives 4, and quadratic time 16.
_MAX_RATIO = 9
_MAX_SECONDS = 0.5
_MEASURED_SECONDS = 0.05
_ALPHABET = "aA1 \n\t_-./:=\"'`<>()[]{}*#,;|&\\$@!?+~%\ré"
# Tried after the repeated part, to make the match fail at its end.
_ENDINGS = ("", "\0\n\0")
_REPEATS = (op.MAX_REPEAT, op.MIN_REPEAT, op.POSSESSIVE_REPEAT)
_CHARACTERS = (op.LITERAL, op.NOT_LITERAL, op.ANY, op.IN)
_CATEGORIES = {
    op.CATEGORY_DIGIT: r"\d",
    op.CATEGORY_NOT_DIGIT: r"\D",
    op.CATEGORY_SPACE: r"\s",
    op.CATEGORY_NOT_SPACE: r"\S",
    op.CATEGORY_WORD: r"\w",
    op.CATEGORY_NOT_WORD: r"\W",
}


class _OutOfTime(Exception):
    pass


def _characters(kind, value):
    """List some characters that one element of a pattern accepts."""
    if kind is op.LITERAL:
        return [chr(value)]
    if kind is op.ANY:
        return list(_ALPHABET)
    if kind is op.NOT_LITERAL:
        return [character for character in _ALPHABET if character != chr(value)]
    members = ""
    named = ""
    for member, argument in value:
        if member is op.NEGATE:
            members += "^"
        elif member is op.CATEGORY:
            members += _CATEGORIES[argument]
        else:
            first, last = argument if member is op.RANGE else (argument, argument)
            members += f"{re.escape(chr(first))}-{re.escape(chr(last))}"
            named += chr(first)
    return re.findall(f"[{members}]", _ALPHABET + named) or [""]


def _branches(kind, value):
    """List the sequences inside one element."""
    if kind is op.BRANCH:
        return value[1]
    if kind in (*_REPEATS, op.SUBPATTERN, op.ASSERT, op.ASSERT_NOT):
        return [value[-1]]
    if kind is op.ATOMIC_GROUP:
        return [value]
    return []


def _example(sequence):
    """Make a short text that a sequence of elements accepts."""
    text = ""
    for kind, value in sequence:
        if kind in _CHARACTERS:
            text += _characters(kind, value)[0]
        elif kind in _REPEATS:
            text += _example(value[-1]) * value[0]
        elif kind not in (op.ASSERT, op.ASSERT_NOT):
            text += "".join(map(_example, _branches(kind, value)[:1]))
    return text


def _pieces(sequence):
    """List texts that one round of a repeat accepts."""
    if len(sequence) != 1:
        return [_example(sequence)]
    kind, value = sequence[0]
    if kind in _CHARACTERS:
        return _characters(kind, value)
    return [piece for branch in _branches(kind, value) for piece in _pieces(branch)]


def _pumps(sequence, lead=""):
    """Yield pairs of a text's start and the piece to repeat after it."""
    for position, (kind, value) in enumerate(sequence):
        following = _example(sequence[position + 1 : position + 2])
        for branch in _branches(kind, value):
            yield from _pumps(branch, lead)
        if kind in _REPEATS and value[1] > 1:
            for piece in _pieces(value[-1]):
                yield lead, piece
                # The match starts again and again, inside what an earlier start runs over.
                yield "", lead + piece
                yield lead, piece + _example([(kind, value)])
                # The repeat can end in many places.
                yield lead, piece + following
            yield "", lead
        lead += _example([(kind, value)])


def _apply(use, text, limit):
    """Run a pattern on a text, and raise `_OutOfTime` after this much processor time."""
    subject = text.encode() if isinstance(use.pattern.pattern, bytes) else text
    signal.setitimer(signal.ITIMER_VIRTUAL, limit)
    if use.method == "scan":
        deque(use.pattern.finditer(subject), maxlen=0)
    else:
        getattr(use.pattern, use.method)(subject)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _seems_quick(use, text):
    """Most texts end here. Elapsed time is never less than processor time, and is finer."""
    started = time.perf_counter()
    _apply(use, text, _MAX_SECONDS)
    return time.perf_counter() - started < _SUSPECT_SECONDS


def _seconds(use, text, limit):
    """Measure the processor time of one run, as the mean of enough runs for a coarse clock."""
    started = time.process_time()
    runs = 0
    while (spent := time.process_time() - started) < _MEASURED_SECONDS:
        _apply(use, text, max(limit, _MEASURED_SECONDS))
        runs += 1
    return spent / runs


def _grows_too_fast(use, lead, piece, ending):
    def text(length):
        return lead + piece * (length // len(piece)) + ending

    try:
        first_text = text(max(_FIRST_CHARS, _FIRST_PIECES * len(piece)))
        if any(_seems_quick(use, first_text) for _ in range(3)):
            return False
        allowed = _MAX_RATIO * _seconds(use, text(_SMALL_CHARS), _MAX_SECONDS)
        return _seconds(use, text(_GROWTH * _SMALL_CHARS), allowed) > allowed
    except _OutOfTime:
        return True


def slow_text(use):
    """Describe a text on which the pattern takes more than linear time, if one is found."""
    pumps = dict.fromkeys(_pumps(_parser.parse(use.pattern.pattern, use.pattern.flags)))
    for lead, piece in pumps:
        for ending in _ENDINGS:
            # Three times, so that a timing which a busy machine disturbed reports nothing.
            if piece and all(_grows_too_fast(use, lead, piece, ending) for _ in range(3)):
                return f"{lead!r} + {piece!r} * n + {ending!r}"
    return None


def _stop(*_):
    raise _OutOfTime


def main(places):
    """Check the patterns whose place holds one of these words, or all of them."""
    signal.signal(signal.SIGVTALRM, _stop)
    uses, unknown = find_uses()
    if places:
        uses = [use for use in uses if any(place in use.place for place in places)]
    slow_count = 0
    for use in uses:
        if text := slow_text(use):
            slow_count += 1
            print(f"{use.place}: {use.method} is slow on {text}", flush=True)
    print(f"Checked {len(uses)} uses of patterns, and {slow_count} took more than linear time.")
    print("Not checked, since they are built as the program runs:", *unknown, sep="\n  ")
    return 1 if slow_count else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
