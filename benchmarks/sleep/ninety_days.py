"""A synthetic team's 90 days through MemForge's operations, with and without sleep, and no model.

python -m benchmarks.sleep.ninety_days [SEED]
"""

import contextlib
import itertools
import logging
import random
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import structlog
from sqlalchemy import select

from teamlore.memories.entries import SEPARATOR
from teamlore.memories.models import ACTIVE, Memory
from teamlore.settings import DEFAULT_EMBEDDING_MODEL
from tests.support.harness import Harness, moving_clock

AGENT = {"agent_id": "team"}
SEED = 90
HITS_READ = 5
QUESTIONS_A_DAY = 3
# In days. It is longer than the pause that ends a batch of hot rows.
TWO_HOURS = 2 / 24
SERVICES = (
    "billing search checkout inventory shipping identity catalog ledger pricing reviews "
    "notifications reporting fraud media gateway scheduler"
).split()


class Attribute(NamedTuple):
    """Something that each service has a value of. No rule of sleep's knows the last wording."""

    question: str
    values: tuple[str, ...]
    wordings: tuple[str, str, str]


ATTRIBUTES = [
    Attribute(
        "What is the request timeout of {service}?",
        values=tuple(str(seconds) for seconds in range(5, 120, 5)),
        wordings=(
            "The {service} request timeout is {value} seconds.",
            "The request timeout for {service} is set to {value} seconds.",
            "Requests to {service} get {value} seconds before the timeout.",
        ),
    ),
    Attribute(
        "Which port does {service} listen on?",
        values=tuple(str(port) for port in range(8000, 8100)),
        wordings=(
            "The {service} service listens on port {value}.",
            "Reminder: {service} service runs on port {value}.",
            "Reach {service} through port {value}.",
        ),
    ),
    Attribute(
        "Which database does {service} use?",
        values=("PostgreSQL", "MySQL", "Spanner", "DynamoDB", "MongoDB", "SQLite"),
        wordings=(
            "The {service} database is {value}.",
            "The database for {service} is currently {value}.",
            "{value} holds the records of {service}, as its database.",
        ),
    ),
    Attribute(
        "Which team owns {service}?",
        values=("Platform", "Growth", "Payments", "Core", "Mobile", "Data"),
        wordings=(
            "The {service} service is owned by {value}.",
            "Note: {service} service is now owned by {value}.",
            "Ask {value}, who look after {service} as its owners.",
        ),
    ),
    Attribute(
        "What does {service} use for its queue?",
        values=("Kafka", "RabbitMQ", "SQS", "NATS", "Pulsar"),
        wordings=(
            "The {service} service uses {value} for its queue.",
            "FYI, the {service} service now uses {value} for the queue.",
            "Queue messages of {service} travel over {value}.",
        ),
    ),
]
# How often each of an attribute's wordings is used.
WORDING_SHARES = (0.55, 0.3, 0.15)
NOISE = (
    "Reran the flaky {service} test, attempt {number}.",
    "Looked at the {service} logs for request {number} and found nothing.",
    "Bumped a lint dependency in {service}, change {number}.",
    "Coffee break before meeting {number}.",
)


class Fact(NamedTuple):
    service: str
    attribute: Attribute


class JudgedHit(NamedTuple):
    """A hit, and how many of its statements of the fact are current and outdated."""

    retrieval_id: int
    current: int
    outdated: int


class Figures(NamedTuple):
    # Statements in the top hits, over all facts, that no longer hold.
    outdated: int
    # The percentage of facts whose current value is in the top hits.
    recall: float
    # The size of the active store.
    rows: int
    entries: int
    characters: int


class Team:
    """Makes up what a team says, and keeps track of what is true."""

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._unstated = [Fact(*pair) for pair in itertools.product(SERVICES, ATTRIBUTES)]
        self._random.shuffle(self._unstated)
        self.current_values: dict[Fact, str] = {}
        # For each fact, every text that has stated it, and the value in that text.
        self._value_by_text: defaultdict[Fact, dict[str, str]] = defaultdict(dict)

    def day(self) -> Iterator[str]:
        """Say a day's things: two new facts, a change, four repeats and four pieces of noise."""
        new_facts = self._unstated[:2]
        del self._unstated[:2]
        changed_facts = []
        if self.current_values:
            changed_facts = self._random.sample(list(self.current_values), k=1)
        for fact in new_facts + changed_facts:
            self._choose_new_value(fact)
            yield self._state(fact)

        for fact in self.pick_known_facts(4):
            yield self._state(fact)
        for template in self._random.choices(NOISE, k=4):
            service = self._random.choice(SERVICES)
            yield template.format(service=service, number=self._random.randrange(10_000))

    def pick_known_facts(self, count: int) -> list[Fact]:
        return self._random.choices(list(self.current_values), k=count)

    def _choose_new_value(self, fact: Fact) -> None:
        old_value = self.current_values.get(fact)
        other_values = [value for value in fact.attribute.values if value != old_value]
        self.current_values[fact] = self._random.choice(other_values)

    def _state(self, fact: Fact) -> str:
        (wording,) = self._random.choices(fact.attribute.wordings, WORDING_SHARES)
        value = self.current_values[fact]
        text = wording.format(service=fact.service, value=value)
        self._value_by_text[fact][text] = value
        return text

    def ask(self, lore: Harness, fact: Fact) -> list[JudgedHit]:
        question = fact.attribute.question.format(service=fact.service)
        hits = lore.call("memforge_query", **AGENT, q=question, limit=HITS_READ)
        return [self._judge(hit, fact) for hit in hits]

    def _judge(self, hit: dict[str, Any], fact: Fact) -> JudgedHit:
        value_by_text = self._value_by_text[fact]
        entries = hit["content"].split(SEPARATOR)
        values = [value_by_text[entry] for entry in entries if entry in value_by_text]
        current = values.count(self.current_values[fact])
        return JudgedHit(hit["retrieval_id"], current, outdated=len(values) - current)


def play(
    home: Path,
    *,
    sleeps: bool,
    embedding_model: str,
    days: int = 90,
    joined: bool = True,
    seed: int = SEED,
) -> Figures:
    """Play the days, and measure the store. `joined` makes a row of each day, not of each entry."""
    team = Team(seed)
    lore = Harness(home=home, embedding_model=embedding_model)
    with contextlib.closing(lore), moving_clock() as move:
        for _ in range(days):
            for text in team.day():
                lore.call("memforge_add", **AGENT, content=text)
                if not joined:
                    move(TWO_HOURS)
            lore.waited("memforge_consolidate", **AGENT)
            lore.drain()
            for fact in team.pick_known_facts(QUESTIONS_A_DAY):
                give_feedback(lore, team.ask(lore, fact))
            if sleeps:
                lore.waited("memforge_sleep", **AGENT)
            move(1 if joined else TWO_HOURS)
        lore.drain()
        return measure(lore, team)


def give_feedback(lore: Harness, hits: list[JudgedHit]) -> None:
    """Say how each hit served. One that does not state the fact at all gets no feedback."""
    for hit in hits:
        if hit.current or hit.outdated:
            outcome = "positive" if hit.current else "negative"
            lore.call(
                "memforge_feedback", **AGENT, retrieval_ids=[hit.retrieval_id], outcome=outcome
            )


def measure(lore: Harness, team: Team) -> Figures:
    outdated = 0
    recalled = 0
    for fact in team.current_values:
        hits = team.ask(lore, fact)
        outdated += sum(hit.outdated for hit in hits)
        if any(hit.current for hit in hits):
            recalled += 1

    texts = lore.rows(select(Memory.content).filter_by(status=ACTIVE))
    return Figures(
        outdated=outdated,
        recall=100 * (recalled / len(team.current_values)),
        rows=len(texts),
        entries=sum(len(text.split(SEPARATOR)) for text in texts),
        characters=sum(len(text) for text in texts),
    )


def play_in_new_store(*, sleeps: bool, joined: bool, seed: int) -> Figures:
    with tempfile.TemporaryDirectory() as home:
        return play(
            Path(home),
            sleeps=sleeps,
            embedding_model=DEFAULT_EMBEDDING_MODEL,
            joined=joined,
            seed=seed,
        )


def main() -> None:
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    seed = int(sys.argv[1]) if len(sys.argv) > 1 else SEED
    for title, joined in (("One an entry", False), ("One a day", True)):
        awake = play_in_new_store(sleeps=False, joined=joined, seed=seed)
        rested = play_in_new_store(sleeps=True, joined=joined, seed=seed)
        print(f"{title:<16}{'awake':>9}{'sleep':>9}{'ratio':>7}")
        for name, before, after in zip(Figures._fields, awake, rested, strict=True):
            print(f"{name:<16}{before:>9,.1f}{after:>9,.1f}{after / before:>7.2f}", flush=True)


if __name__ == "__main__":
    main()
