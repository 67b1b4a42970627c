"""Measure how often the answer to a question is in `recall`'s reply, and in bare hits.

python -m benchmarks.recall PROJECT [--no-vectors] [--show]

The project's `questions-dev.json` lists questions, each with groups of words. A text holds the
answer if one stretch of it has a word of each group.
"""

import argparse
import json
import logging
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import structlog

from benchmarks.lessons import projects
from benchmarks.lessons.measure import backfilled
from benchmarks.search.systems import Bm25
from teamlore.common import tokens
from teamlore.common.json_types import JsonObject
from teamlore.common.limits import CHARS_PER_TOKEN
from teamlore.common.recalling import DEFAULT_TOKENS
from teamlore.search.chunking import chunks
from teamlore.settings import DEFAULT_EMBEDDING_MODEL
from tests.support.harness import Harness

BUDGET_CHARS = DEFAULT_TOKENS * CHARS_PER_TOKEN
EVERY_TYPE = ["memory", "checkpoint", "candidate", "evidence"]
_HITS = 10

# Turns a question into the text that its asker reads.
System = Callable[[str], str]


def recall(lore: Harness, question: str) -> str:
    return str(lore.call("recall", query=question)["text"])


def search(lore: Harness, question: str, **arguments: object) -> str:
    hits = lore.call("search", query=question, limit=_HITS, **arguments)
    return "\n".join(hit["snippet"] for hit in hits)


def bm25_of(project: Path) -> System:
    """Index the same chunks of the turns that teamlore does."""
    turns = [turn for conversation in projects.conversations(project) for turn in conversation]
    texts = [chunk for turn in turns for chunk in chunks(turn.content)]
    bm25 = Bm25()
    bm25.store_lines([(text, text) for text in texts])
    return lambda question: "\n".join(bm25.search_lines(question, _HITS))


def measure(systems: dict[str, System], questions: list[JsonObject], *, show: bool) -> None:
    answered = dict.fromkeys(systems, 0)
    seconds: dict[str, list[float]] = {name: [] for name in systems}
    for system in systems.values():
        system("This loads the model and the index.")
    for question in questions:
        for name, system in systems.items():
            # No question may profit from the texts that an earlier one has read.
            tokens._cached_term_set.cache_clear()
            start = time.perf_counter()
            text = system(question["question"])[:BUDGET_CHARS]
            seconds[name].append(time.perf_counter() - start)
            is_answered = projects.states(question["match"], text)
            answered[name] += is_answered
            if show and name == "recall":
                print(f"# {question['question']} {'Found' if is_answered else 'Missed'}\n{text}\n")

    search_seconds = statistics.median(seconds["search"])
    print(f"{'':<22}{'Answered':>10}{'Median':>10}{'Against search':>16}")
    for name in systems:
        median = statistics.median(seconds[name])
        found = f"{answered[name]} of {len(questions)}"
        print(f"{name:<22}{found:>10}{median * 1000:>7.0f} ms{median / search_seconds:>15.2f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--no-vectors", action="store_true")
    parser.add_argument("--show", action="store_true", help="Print the replies too.")
    options = parser.parse_args()
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))

    labels = json.loads((options.project / "questions-dev.json").read_text(encoding="utf-8"))
    model = "none" if options.no_vectors else DEFAULT_EMBEDDING_MODEL
    with backfilled(options.project, embedding_model=model) as lore:
        systems: dict[str, System] = {
            "recall": partial(recall, lore),
            "search": partial(search, lore),
            "search with turns": partial(search, lore, types=EVERY_TYPE),
            "BM25": bm25_of(options.project),
        }
        measure(systems, labels["questions"], show=options.show)


if __name__ == "__main__":
    main()
