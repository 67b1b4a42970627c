"""Seeded faults for a scripted provider."""

import random
from collections import Counter

# Each is a treatment that `ScriptedProvider` gives in its vendor's own form.
FAULTS = {
    "overloaded": {"error": "overloaded"},
    "rate_limit": {"error": "rate_limit"},
    "account": {"error": "account"},
    "bad_request": {"error": "bad_request"},
    "refusal": {"refuse": True},
    "long_reasoning": {"reasoning": 1_500},
    "cache_write": {"cache_write": True},
    # These two are billed, and the caller never learns how much.
    "server_error": {"error": "server_error"},
    "dropped": {"reset": True},
}


class RandomFaults:
    """A script that gives a share of requests a fault, and counts the faults by kind.

    provider.script = faults = RandomFaults(seed=1, share=0.2)
    """

    def __init__(self, seed, share=0.2, kinds=tuple(FAULTS)):
        self.share = share
        self.counts = Counter()
        self._kinds = list(kinds)
        self._random = random.Random(seed)

    def __call__(self, body):
        if self._random.random() >= self.share:
            return {}
        kind = self._random.choice(self._kinds)
        self.counts[kind] += 1
        return FAULTS[kind]
