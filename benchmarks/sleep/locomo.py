"""Does consolidation and sleep lose what LoCoMo's questions need?

python -m benchmarks.sleep.locomo DATA
"""

import logging
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import structlog

from benchmarks.search import datasets
from teamlore.settings import DEFAULT_EMBEDDING_MODEL
from tests.support.harness import Harness, moving_clock

LIMIT = 10
# The hints of each layout. This one keeps a turn in a row of its own, so ten hits stay ten turns.
LAYOUTS = {"joined": None, "apart": {"retention": "normal"}}


class Score(NamedTuple):
    """For one question: the share of its turns that are in the hits, and how long the hits are."""

    recall: float
    characters: int


def ask_questions(lore: Harness, corpus: datasets.Corpus, agent: str) -> list[Score]:
    lore.drain()
    line_by_turn = {turn.id: turn.line for turn in corpus.turns}
    scores = []
    for question in corpus.questions:
        hits = lore.call("memforge_query", agent_id=agent, q=question.text, limit=LIMIT)
        text = "\n".join(hit["content"] for hit in hits)
        recalled = [turn for turn in question.turns if line_by_turn[turn] in text]
        scores.append(Score(len(recalled) / len(question.turns), len(text)))
    return scores


def score_stages(
    lore: Harness, corpus: datasets.Corpus, move_clock: Callable[[float], None]
) -> dict[str, list[Score]]:
    """Ask the questions while the turns are hot, and in each layout after a night's sleep."""
    scores_by_stage = {}
    for layout, hints in LAYOUTS.items():
        agent = f"{corpus.name}-{layout}"
        for turn in corpus.turns:
            lore.call("memforge_add", agent_id=agent, content=turn.line, hints=hints)
        # Hot rows are the same in both layouts.
        if layout == "joined":
            scores_by_stage["hot"] = ask_questions(lore, corpus, agent)
        lore.waited("memforge_consolidate", agent_id=agent)
        move_clock(1)
        lore.waited("memforge_sleep", agent_id=agent)
        scores_by_stage[f"{layout}, slept"] = ask_questions(lore, corpus, agent)
    return scores_by_stage


def main(data: str) -> None:
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    scores_by_stage: dict[str, list[Score]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as home, moving_clock() as move_clock:
        lore = Harness(home=Path(home), embedding_model=DEFAULT_EMBEDDING_MODEL)
        for corpus in datasets.read(Path(data)):
            for stage, scores in score_stages(lore, corpus, move_clock).items():
                scores_by_stage[stage].extend(scores)
        lore.close()

    for stage, scores in scores_by_stage.items():
        recall = statistics.mean(score.recall for score in scores)
        characters = statistics.mean(score.characters for score in scores)
        print(f"{stage:<16}recall@{LIMIT} {100 * recall:.1f}, in {characters:,.0f} characters")


if __name__ == "__main__":
    main(*sys.argv[1:])
