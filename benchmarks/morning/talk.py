"""Seeded conversations. Each turn has a word of its own, by which a search can find it."""

import random

from benchmarks.prose import Prose
from teamlore.common.json_types import JsonObject

_ANSWER_SENTENCES = 8
# One prompt in this many states a rule, which a distill then proposes as a memory.
_RULE_ONE_IN = 8
_SERVICES = ("billing", "checkout", "search", "mailer", "importer", "scheduler", "gateway")
_TASKS = ("retries", "cache", "migration", "timeout", "pagination", "logging", "tests")


class Talk:
    """Makes up turns and queries. Its order of calls decides the text, so use it in one thread."""

    def __init__(self, seed: int = 0) -> None:
        self._prose = Prose(seed)
        self._random = random.Random(seed)
        self._turn_count = 0

    def exchanges(self, count: int) -> list[JsonObject]:
        """Make prompts, each with its answer, as the events of `append_events`."""
        turns = []
        for _ in range(count):
            turns.append(self._turn("user", self._prompt()))
            turns.append(self._turn("assistant", self._answer()))
        return turns

    def query(self) -> str:
        return f"Why did we change the {self._subject()}?"

    def fact(self) -> str:
        return f"The {self._subject()} depends on {self._prose.sentences(1)}"

    def _turn(self, role: str, text: str) -> JsonObject:
        self._turn_count += 1
        # A number, because the index would split a word of letters and digits.
        own_word = str(7_000_000 + self._turn_count)
        return {"id": own_word, "role": role, "content": f"{text} See ticket {own_word}."}

    def _prompt(self) -> str:
        if self._random.randrange(_RULE_ONE_IN) == 0:
            return f"Never change the {self._subject()} without {self._prose.sentences(1)}"
        return f"Please look into the {self._subject()}. {self._prose.sentences(1)}"

    def _answer(self) -> str:
        return f"I changed the {self._subject()}. {self._prose.sentences(_ANSWER_SENTENCES)}"

    def _subject(self) -> str:
        return f"{self._random.choice(_TASKS)} of the {self._random.choice(_SERVICES)} service"
