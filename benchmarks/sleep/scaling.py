"""A first cycle over 10,000 and over 100,000 memories, on a worker of its own. Linux only.

python -m benchmarks.sleep.scaling
"""

import contextlib
import random
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from sqlalchemy import insert

from benchmarks.ingest_scaling import peak_megabytes
from benchmarks.sleep.workload import ATTRIBUTES, NOISE
from teamlore.client import Client
from teamlore.common.json_types import JsonObject
from teamlore.db.base import utc_now
from teamlore.db.database import Tx, in_batches
from teamlore.ids import new_id
from teamlore.memories.keys import fingerprint
from teamlore.memories.models import ACTIVE, Memory, MemoryVersion, Trust
from teamlore.transfer.indexing import index_rows
from tests.support.harness import REPO, Harness
from tests.support.machine import Team
from tests.support.services import Redis

SIZES = (10_000, 100_000)
SHARE_OF_FACTS = 0.7
MEMORIES_PER_SERVICE = 4
ROWS_AT_ONCE = 1_000
POLL_SECONDS = 5


def make_texts(size: int) -> Iterator[str]:
    """Make up noise, and facts of which about one in ten repeats or changes another."""
    generator = random.Random(size)
    for number in range(size):
        attribute = generator.choice(ATTRIBUTES)
        is_fact = generator.random() < SHARE_OF_FACTS
        template = generator.choice(attribute.wordings if is_fact else NOISE)
        service = f"svc{generator.randrange(size // MEMORIES_PER_SERVICE)}"
        value = generator.choice(attribute.values)
        yield template.format(service=service, value=value, number=number)


def fill(lore: Harness, size: int) -> None:
    """Give an empty store so many memories. All but the first are inserted in bulk, for speed."""
    # This one makes the scope, and gets the id 1.
    lore.call("remember", content="The first.")
    texts_with_ids = enumerate(make_texts(size - 1), start=2)
    created_at = utc_now()
    for batch in in_batches(texts_with_ids, ROWS_AT_ONCE):
        with lore.database.write() as tx:
            insert_memories(tx, batch, created_at)


def insert_memories(
    tx: Tx, texts_with_ids: Sequence[tuple[int, str]], created_at: datetime
) -> None:
    scope_id = tx.get_one(Memory, 1).scope_id
    common_values = {
        "category": "note",
        "tags": [],
        "importance": 0,
        "status": ACTIVE,
        "version": 1,
        "trust": Trust.ASSERTED,
        "author": "benchmark",
        "created_at": created_at,
    }
    memory_rows = [
        {
            "id": memory_id,
            "key": f"m{memory_id}",
            "content": text,
            "uuid": new_id(),
            "fingerprint": fingerprint(text),
        }
        for memory_id, text in texts_with_ids
    ]
    version_rows = [{"memory_id": memory_id, "content": text} for memory_id, text in texts_with_ids]

    add_memories = insert(Memory).values(**common_values, scope_id=scope_id, updated_at=utc_now())
    tx.connection().execute(add_memories, memory_rows)
    tx.connection().execute(insert(MemoryVersion).values(**common_values), version_rows)
    index_rows(tx, "memories", [memory_id for memory_id, _ in texts_with_ids])


def measure(size: int) -> dict[str, float]:
    """Run one cycle over a new store of this size."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as running:
        database_url = f"sqlite:///{folder}/teamlore.db"
        with contextlib.closing(Harness(home=Path(folder), database_url=database_url)) as lore:
            fill(lore, size)

        redis = Redis().start()
        running.callback(redis.stop)
        team = Team(folder, database_url, redis.url, sleep_idle_seconds=0)
        running.callback(team.close)
        worker = team.start_worker()
        team.start_gateway()

        cycle = sleep_to_the_end(team.client())
        started_at = datetime.fromisoformat(cycle["startedAt"])
        finished_at = datetime.fromisoformat(cycle["finishedAt"])
        return {
            "seconds": (finished_at - started_at).total_seconds(),
            "worker MB": peak_megabytes(worker.pid),
            "changes": cycle["counts"]["merged"] + cycle["counts"]["superseded"],
        }


def sleep_to_the_end(client: Client) -> JsonObject:
    """Start a cycle, and return its report once it is complete. It may outlast one call's wait."""
    client.call("sleep", scopeKey=REPO)
    while True:
        cycle = client.call("list_sleep_cycles", scopeKey=REPO)[0]
        if cycle["status"] == "complete":
            return cycle
        time.sleep(POLL_SECONDS)


def main() -> None:
    small_size, large_size = SIZES
    # A short run is at the mercy of the machine's other tenants, so it is repeated on both sides.
    small_runs = [measure(small_size) for _ in range(3)]
    large_run = measure(large_size)
    small_runs += [measure(small_size) for _ in range(3)]

    print(f"{'':<12}{small_size:>10,}{large_size:>10,}{'ratio':>7}")
    for name, large in large_run.items():
        small = statistics.mean(run[name] for run in small_runs)
        print(f"{name:<12}{small:>10.1f}{large:>10.1f}{large / small:>7.2f}")


if __name__ == "__main__":
    main()
