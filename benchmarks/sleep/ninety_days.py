"""A synthetic team's 90 days through MemForge's operations, with and without sleep, and no model.

python -m benchmarks.sleep.ninety_days [SEED]
"""

import contextlib
import logging
import random
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import structlog
from sqlalchemy import select

from teamlore.memories.entries import SEPARATOR
from teamlore.memories.models import ACTIVE, Memory
from teamlore.settings import DEFAULT_EMBEDDING_MODEL
from tests.support.harness import Harness, moving_clock

AGENT = {"agent_id": "team"}
SEED = 90
SERVICES = (
    "billing search checkout inventory shipping identity catalog ledger pricing reviews "
    "notifications reporting fraud media gateway scheduler"
).split()
# A question, its values, and ways to state it. No rule of sleep's knows the last way.
ATTRIBUTES = [
    (
        "What is the request timeout of {s}?",
        [str(seconds) for seconds in range(5, 120, 5)],
        "The {s} request timeout is {v} seconds.",
        "The request timeout for {s} is set to {v} seconds.",
        "Requests to {s} get {v} seconds before the timeout.",
    ),
    (
        "Which port does {s} listen on?",
        [str(port) for port in range(8000, 8100)],
        "The {s} service listens on port {v}.",
        "Reminder: {s} service runs on port {v}.",
        "Reach {s} through port {v}.",
    ),
    (
        "Which database does {s} use?",
        "PostgreSQL MySQL Spanner DynamoDB MongoDB SQLite".split(),
        "The {s} database is {v}.",
        "The database for {s} is currently {v}.",
        "{v} holds the records of {s}, as its database.",
    ),
    (
        "Which team owns {s}?",
        "Platform Growth Payments Core Mobile Data".split(),
        "The {s} service is owned by {v}.",
        "Note: {s} service is now owned by {v}.",
        "Ask {v}, who look after {s} as its owners.",
    ),
    (
        "What does {s} use for its queue?",
        "Kafka RabbitMQ SQS NATS Pulsar".split(),
        "The {s} service uses {v} for its queue.",
        "FYI, the {s} service now uses {v} for the queue.",
        "Queue messages of {s} travel over {v}.",
    ),
]
NOISE = (
    "Reran the flaky {s} test, attempt {n}.",
    "Looked at the {s} logs for request {n} and found nothing.",
    "Bumped a lint dependency in {s}, change {n}.",
    "Coffee break before meeting {n}.",
)
Fact = tuple[str, int]


class Team:
    """Each day: two new facts, a change, four repeats and four pieces of noise."""

    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)
        self._unknown = [(service, kind) for service in SERVICES for kind in range(len(ATTRIBUTES))]
        self.chance.shuffle(self._unknown)
        self.current: dict[Fact, str] = {}
        self._said: defaultdict[Fact, dict[str, str]] = defaultdict(dict)

    def day(self) -> Iterator[str]:
        chance, known = self.chance, list(self.current)
        fresh, self._unknown = self._unknown[:2], self._unknown[2:]
        for fact in (*fresh, *chance.sample(known, min(1, len(known)))):
            others = [value for value in ATTRIBUTES[fact[1]][1] if value != self.current.get(fact)]
            self.current[fact] = chance.choice(others)
            yield self._state(fact)
        yield from map(self._state, chance.choices(list(self.current), k=4))
        for text in chance.choices(NOISE, k=4):
            yield text.format(s=chance.choice(SERVICES), n=chance.randrange(10_000))

    def _state(self, fact: Fact) -> str:
        (way,) = self.chance.choices(ATTRIBUTES[fact[1]][2:], (0.55, 0.3, 0.15))
        text = way.format(s=fact[0], v=self.current[fact])
        self._said[fact][text] = self.current[fact]
        return text

    def ask(self, lore: Harness, fact: Fact) -> list[tuple[int, list[bool]]]:
        """For each of the top five: its retrieval, and whether each thing it says is current."""
        said, question = self._said[fact], ATTRIBUTES[fact[1]][0].format(s=fact[0])
        return [
            (
                hit["retrieval_id"],
                [
                    said[e] == self.current[fact]
                    for e in hit["content"].split(SEPARATOR)
                    if e in said
                ],
            )
            for hit in lore.call("memforge_query", **AGENT, q=question, limit=5)
        ]


def play(
    home: Path, sleeps: bool, days: int = 90, joined: bool = True, seed: int = SEED, **settings: Any
) -> dict[str, float]:
    """`joined` consolidates once a day, and otherwise each entry gets its own row."""
    team = Team(seed)
    with contextlib.closing(Harness(home=home, **settings)) as lore, moving_clock() as move:
        for _ in range(days):
            for text in team.day():
                lore.call("memforge_add", **AGENT, content=text)
                move(0 if joined else 2 / 24)
            lore.waited("memforge_consolidate", **AGENT)
            lore.drain()
            for fact in team.chance.choices(list(team.current), k=3):
                for retrieval, truths in (each for each in team.ask(lore, fact) if each[1]):
                    outcome = "positive" if any(truths) else "negative"
                    lore.call(
                        "memforge_feedback", **AGENT, retrieval_ids=[retrieval], outcome=outcome
                    )
            if sleeps:
                lore.waited("memforge_sleep", **AGENT)
            move(1 if joined else 2 / 24)
        lore.drain()
        answers = [
            [t for _, truths in team.ask(lore, fact) for t in truths] for fact in team.current
        ]
        texts = lore.rows(select(Memory.content).filter_by(status=ACTIVE))
    return {
        "outdated": sum(each.count(False) for each in answers),
        "recall": 100 * statistics.mean(map(any, answers)),
        "rows": len(texts),
        "entries": sum(len(text.split(SEPARATOR)) for text in texts),
        "characters": sum(map(len, texts)),
    }


def main() -> None:
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    for joined in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            awake, rested = (
                play(
                    Path(folder, str(sleeps)),
                    sleeps,
                    joined=joined,
                    seed=int(sys.argv[1]) if sys.argv[1:] else SEED,
                    embedding_model=DEFAULT_EMBEDDING_MODEL,
                )
                for sleeps in (False, True)
            )
        print(
            f"{'One a day' if joined else 'One an entry':<16}{'awake':>9}{'sleep':>9}{'ratio':>7}"
        )
        for name, value in awake.items():
            print(
                f"{name:<16}{value:>9,.1f}{rested[name]:>9,.1f}{rested[name] / value:>7.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
