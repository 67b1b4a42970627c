"""A first cycle over 10,000 and over 100,000 memories, on a worker of its own. Linux only.

python -m benchmarks.sleep.scaling
"""

import contextlib
import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from sqlalchemy import insert

from benchmarks.ingest_scaling import peak_megabytes
from benchmarks.sleep.ninety_days import ATTRIBUTES, NOISE
from teamlore.db.base import utc_now
from teamlore.db.database import in_batches
from teamlore.ids import new_id
from teamlore.memories.keys import fingerprint
from teamlore.memories.models import Memory, MemoryVersion
from teamlore.transfer.indexing import index_rows
from tests.support.harness import REPO, Harness
from tests.support.machine import Team
from tests.support.services import Redis

SIZES = (10_000, 100_000)


def texts(size: int) -> Iterator[str]:
    """Facts about so many services that about one in ten repeats or changes another, and noise."""
    chance = random.Random(size)
    for number in range(size):
        _, values, *ways = chance.choice(ATTRIBUTES)
        way = chance.choice(ways if chance.random() < 0.7 else NOISE)
        yield way.format(s=f"svc{chance.randrange(size // 4)}", v=chance.choice(values), n=number)


def fill(lore: Harness, size: int) -> None:
    lore.call("remember", content="The first.")
    same = {"category": "note", "tags": [], "importance": 0, "status": "active", "version": 1}
    same |= {"trust": "asserted", "author": "benchmark", "created_at": utc_now()}
    for batch in in_batches(enumerate(texts(size - 1), 2), 1_000):
        with lore.database.write() as tx:
            scope_id = tx.get_one(Memory, 1).scope_id
            own = [
                {
                    "id": n,
                    "key": f"m{n}",
                    "content": text,
                    "uuid": new_id(),
                    "fingerprint": fingerprint(text),
                }
                for n, text in batch
            ]
            tx.connection().execute(
                insert(Memory).values(**same, scope_id=scope_id, updated_at=utc_now()), own
            )
            tx.connection().execute(
                insert(MemoryVersion).values(**same),
                [{"memory_id": n, "content": text} for n, text in batch],
            )
            index_rows(tx, "memories", own)


def measure(size: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as running:
        url = f"sqlite:///{folder}/teamlore.db"
        with contextlib.closing(Harness(home=Path(folder), database_url=url)) as lore:
            fill(lore, size)
        running.callback((redis := Redis().start()).stop)
        running.callback((team := Team(folder, url, redis.url, sleep_idle_seconds=0)).close)
        worker = team.start_worker()
        team.start_gateway()
        client = team.client()
        client.call("sleep", scopeKey=REPO)
        while (cycle := client.call("list_sleep_cycles", scopeKey=REPO)[0])["status"] != "complete":
            time.sleep(5)
        start, end = (datetime.fromisoformat(cycle[name]) for name in ("startedAt", "finishedAt"))
        return {
            "seconds": (end - start).total_seconds(),
            "worker MB": peak_megabytes(worker.pid),
            "changes": cycle["counts"]["merged"] + cycle["counts"]["superseded"],
        }


def main() -> None:
    # A short run is at the mercy of the machine's other tenants, so it is repeated on both sides.
    runs = [measure(SIZES[0]) for _ in range(3)]
    large = measure(SIZES[1])
    runs += [measure(SIZES[0]) for _ in range(3)]
    small = {name: statistics.mean(run[name] for run in runs) for name in large}
    print(f"{'':<12}{SIZES[0]:>10,}{SIZES[1]:>10,}{'ratio':>7}")
    for name, value in small.items():
        print(f"{name:<12}{value:>10.1f}{large[name]:>10.1f}{large[name] / value:>7.2f}")


if __name__ == "__main__":
    main()
