"""Does a duplicate audit cost in step with the number of memories?

python -m benchmarks.duplicates
"""

import contextlib
import random
import statistics
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from teamlore.memories import store
from teamlore.memories.models import Trust
from teamlore.scopes import tree
from teamlore.scopes.models import ScopeType
from tests.support.harness import REPO, Harness

SIZES = (2_000, 20_000)
ROUNDS = 7
VOCABULARY = [f"word{rank}" for rank in range(5_000)]
# Zipf's law: a word is about as frequent as the inverse of its rank.
WEIGHTS = [1 / (rank + 10) for rank in range(len(VOCABULARY))]
FEWEST_WORDS = 14
MOST_WORDS = 30
COPIED_SHARE = 0.02

KeyPair = frozenset[str]


@dataclass
class Trial:
    """A store of one size, and what its audits measured."""

    size: int
    lore: Harness
    planted: set[KeyPair]
    seconds: list[float] = field(default_factory=list)
    recall: float = 0


def random_words(chance: random.Random) -> list[str]:
    # Twice as many as are needed, since repeats are dropped.
    drawn = chance.choices(VOCABULARY, WEIGHTS, k=2 * MOST_WORDS)
    distinct = list(dict.fromkeys(drawn))
    return distinct[: chance.randint(FEWEST_WORDS, MOST_WORDS)]


def plant(lore: Harness, size: int) -> set[KeyPair]:
    """Store random texts, some with a copy that differs in one word. Return those pairs."""
    chance = random.Random(size)
    texts: dict[str, list[str]] = {}
    planted = set()
    while len(texts) < size:
        key = f"m{len(texts)}"
        texts[key] = random_words(chance)
        if chance.random() < COPIED_SHARE:
            copy = list(texts[key])
            copy[chance.randrange(len(copy))] = chance.choice(VOCABULARY)
            texts[f"{key}-copy"] = copy
            planted.add(frozenset((key, f"{key}-copy")))

    with lore.database.write() as tx:
        scope = tree.ensure(tx, tree.ScopeName(ScopeType.REPO, REPO))
        for key in chance.sample(list(texts), len(texts)):
            wording = store.Wording(key, " ".join(texts[key]))
            store.write(tx, scope.id, wording, trust=Trust.ASSERTED, author="benchmark")
    return planted


def time_audit(trial: Trial) -> None:
    started = time.perf_counter()
    result = trial.lore.call("audit_memory_duplicates", scanLimit=10**6, limit=10_000)
    trial.seconds.append(time.perf_counter() - started)
    reported = {
        frozenset((pair["survivor"]["key"], pair["duplicate"]["key"]))
        for pair in result["duplicatePairs"]
    }
    trial.recall = len(reported & trial.planted) / len(trial.planted)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stores:
        trials = []
        for size in SIZES:
            lore = stores.enter_context(contextlib.closing(Harness(home=Path(folder, str(size)))))
            trials.append(Trial(size, lore, plant(lore, size)))
        # The sizes take turns, so that a busy moment slows both alike.
        for _ in range(ROUNDS):
            for trial in trials:
                time_audit(trial)

    for trial in trials:
        seconds = statistics.median(trial.seconds)
        print(f"{trial.size:>7,} memories: {seconds:.3f} s, {trial.recall:.1%} of planted pairs")
    small, large = trials
    print(f"ratio {statistics.median(large.seconds) / statistics.median(small.seconds):.1f}")


if __name__ == "__main__":
    main()
