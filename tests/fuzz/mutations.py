"""Hypothesis strategies that damage real samples, and the decorator that sets a test's effort."""

import copy
import functools
import os
import time

from hypothesis import settings
from hypothesis import strategies as st

# `make fuzz` sets this: the processor time for each property.
_SECONDS = float(os.environ.get("FUZZ_SECONDS") or 0)

_ODD_TEXTS = [*" \t\r\n\0\"'`\\/<>()[]{}*#=:;|&$-.,@1aZéİ漢٣", "\r\n", "\ud83d", "\ufeff", "\x1b["]
_ODD_VALUES = [
    *(None, True, 0, -1, 1.5, 2**63, 10**400, 1e308, [], {}, [[]], [None], [{}], {"type": {}}),
    *("", " ", "\0", "\ud83d", "x" * 5_000),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"),
]
# Hypothesis draws only the seed. Drawing each change is ten times slower, and favours the start.
CHANCES = st.randoms(use_true_random=True)


def fuzzed(examples):
    """Run a property on this many seeded examples, or under `make fuzz` on new ones for a time."""

    def decorate(test):
        if not _SECONDS:
            return settings(max_examples=examples)(test)
        one_round = settings(max_examples=2 * examples, derandomize=False)(test)

        @functools.wraps(one_round)
        def run_rounds(**fixtures):
            deadline = time.process_time() + _SECONDS
            while time.process_time() < deadline:
                one_round(**fixtures)

        return run_rounds

    return decorate


def texts_like(samples, words=()):
    return CHANCES.map(lambda chance: damaged_text(chance, samples, words))


def damaged_text(chance, samples, words=()):
    """Take a sample, and replace some stretches with odd texts, words and other samples."""
    text = chance.choice(samples)
    for _ in range(chance.randint(0, 6)):
        start = chance.randint(0, len(text))
        end = start + chance.choice([0, 0, 1, 8])
        source = chance.choice([_ODD_TEXTS, samples, words or _ODD_TEXTS])
        insertion = chance.choice(source) * chance.choice([0, 1, 1, 1, 2, 30])
        text = text[:start] + insertion + text[end:]
    return text


def damaged_value(chance, sample, changes):
    """Copy a JSON value, and drop, repeat, replace or damage up to this many of its parts."""
    value = copy.deepcopy(sample)
    places = list(_places(value))
    count = min(chance.randint(1, changes), len(places))
    # From the last to the first, so that a change of a list moves no place that is still to come.
    for position in sorted(chance.sample(range(len(places)), count), reverse=True):
        holder, key = places[position]
        change = chance.choice(["drop", "odd", "odd", "borrow", "edit", "edit"])
        if change == "drop":
            del holder[key]
        elif change == "borrow":
            lender, other_key = chance.choice(places[: position + 1])
            holder[key] = copy.deepcopy(lender[other_key])
        elif change == "edit" and isinstance(holder[key], str):
            holder[key] = damaged_text(chance, [holder[key][:200]])
        elif change == "edit" and isinstance(holder, list):
            holder.append(copy.deepcopy(holder[key]))
        else:
            holder[key] = copy.deepcopy(chance.choice(_ODD_VALUES))
    return value


def _places(value):
    keys = value.keys() if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])
