"""Does a duplicate audit cost in step with the number of memories?

python -m benchmarks.duplicates
"""

import contextlib
import random
import statistics
import tempfile
import time
from pathlib import Path

from teamlore.memories import store
from teamlore.memories.models import Trust
from teamlore.scopes import tree
from teamlore.scopes.models import ScopeType
from tests.support.harness import REPO, Harness

SIZES = (2_000, 20_000)
VOCABULARY = [f"word{rank}" for rank in range(5_000)]
WEIGHTS = [1 / (rank + 10) for rank in range(len(VOCABULARY))]


def plant(lore: Harness, size: int) -> set[frozenset[str]]:
    """Texts of 14 to 30 words by Zipf's law. One in 50 has a copy with a word changed."""
    chance, texts, planted = random.Random(size), {}, set()
    while len(texts) < size:
        drawn = dict.fromkeys(chance.choices(VOCABULARY, WEIGHTS, k=60))
        words = texts[key := f"m{len(texts)}"] = list(drawn)[: chance.randint(14, 30)]
        if chance.random() < 0.02:
            copy = texts[f"{key}-copy"] = list(words)
            copy[chance.randrange(len(copy))] = chance.choice(VOCABULARY)
            planted.add(frozenset((key, f"{key}-copy")))
    with lore.database.write() as tx:
        scope = tree.ensure(tx, tree.ScopeName(ScopeType.REPO, REPO))
        for key in chance.sample(list(texts), len(texts)):
            wording = store.Wording(key, " ".join(texts[key]))
            store.write(tx, scope.id, wording, trust=Trust.ASSERTED, author="benchmark")
    return planted


def audit(lore: Harness, planted: set[frozenset[str]]) -> tuple[float, float]:
    started = time.perf_counter()
    pairs = lore.call("audit_memory_duplicates", scanLimit=10**6, limit=10_000)["duplicatePairs"]
    found = {frozenset((pair["survivor"]["key"], pair["duplicate"]["key"])) for pair in pairs}
    return time.perf_counter() - started, len(found & planted) / len(planted)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stores:
        filled = []
        for size in SIZES:
            lore = stores.enter_context(contextlib.closing(Harness(home=Path(folder, str(size)))))
            filled.append((lore, plant(lore, size)))
        rounds = [[audit(*each) for each in filled] for _ in range(7)]
    seconds = [statistics.median(each[n][0] for each in rounds) for n in range(len(SIZES))]
    for size, taken, (_, recall) in zip(SIZES, seconds, rounds[0], strict=True):
        print(f"{size:>7,} memories: {taken:.3f} s, {recall:.1%} of planted pairs")
    print(f"ratio {seconds[1] / seconds[0]:.1f}")


if __name__ == "__main__":
    main()
