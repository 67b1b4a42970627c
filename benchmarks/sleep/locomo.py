"""Does consolidation and sleep lose what LoCoMo's questions need?

python -m benchmarks.sleep.locomo DATA
"""

import logging
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import structlog

from benchmarks.search import datasets
from teamlore.settings import DEFAULT_EMBEDDING_MODEL
from tests.support.harness import Harness, moving_clock

LIMIT = 10


def recall(lore: Harness, corpus: datasets.Corpus, agent: str) -> list[tuple[float, int]]:
    """For each question: the share of its turns in the hits, and how long the hits are."""
    lore.drain()
    lines, marks = {turn.id: turn.line for turn in corpus.turns}, []
    for question in corpus.questions:
        hits = lore.call("memforge_query", agent_id=agent, q=question.text, limit=LIMIT)
        text = "\n".join(hit["content"] for hit in hits)
        marks.append((statistics.mean(lines[turn] in text for turn in question.turns), len(text)))
    return marks


def main(data: str) -> None:
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    stages: dict[str, list[tuple[float, int]]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as home, moving_clock() as move:
        lore = Harness(home=Path(home), embedding_model=DEFAULT_EMBEDDING_MODEL)
        for corpus in datasets.read(Path(data)):
            # A hint keeps a turn in a row of its own, so ten hits stay ten turns.
            for layout, hints in (("joined", None), ("apart", {"retention": "normal"})):
                agent = f"{corpus.name}-{layout}"
                for turn in corpus.turns:
                    lore.call("memforge_add", agent_id=agent, content=turn.line, hints=hints)
                if layout == "joined":
                    stages["hot"] += recall(lore, corpus, agent)
                lore.waited("memforge_consolidate", agent_id=agent)
                move(1)
                lore.waited("memforge_sleep", agent_id=agent)
                stages[f"{layout}, slept"] += recall(lore, corpus, agent)
        lore.close()
    for name, marks in stages.items():
        share, size = (statistics.mean(column) for column in zip(*marks, strict=True))
        print(f"{name:<16}recall@{LIMIT} {100 * share:.1f}, in {size:,.0f} characters")


if __name__ == "__main__":
    main(*sys.argv[1:])
