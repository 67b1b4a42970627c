"""Measure how much of what the next agent needs is in a briefing, and in the conversation's end.

python -m benchmarks.briefings PROJECT [--show TOKENS]

The project's `handoff-dev.json` lists cases. Each is a transcript in `sessions/` that is cut after
some line, with the facts that are needed then, and the steps that are stale by then.
"""

import argparse
import itertools
import json
import logging
import tempfile
from collections import Counter
from pathlib import Path

import structlog

from benchmarks.lessons import projects
from teamlore.common.json_types import JsonObject
from teamlore.common.limits import CHARS_PER_TOKEN
from teamlore_cli.capture.transcripts.batching import batches
from teamlore_cli.capture.transcripts.lines import open_lines
from teamlore_cli.capture.transcripts.transcript import Transcript
from teamlore_cli.capture.transcripts.turns import Turn
from tests.support.harness import Harness

BUDGETS = (1_800, 600)


def turns_of(case: JsonObject, project: Path, folder: Path) -> list[Turn]:
    (source,) = project.glob(f"sessions/{case['session']}.*")
    cut = folder / f"{case['session']}.jsonl"
    with open_lines(source) as lines:
        kept = itertools.islice(b"".join(lines.blocks()).splitlines(keepends=True), case["cut"])
        cut.write_bytes(b"".join(kept))
    return list(Transcript(cut).turns())


def store(lore: Harness, repo: str, turns: list[Turn]) -> None:
    for batch in batches(turns, Counter()):
        session = {"sessionId": batch.session_id, "branch": batch.branch}
        lore.call("append_events", scopeKey=repo, **session, events=batch.events)
    lore.call("process_due_distills", scopeKey=repo, includeActive=True)
    lore.drain()


def tail_of(turns: list[Turn], budget: int) -> str:
    lines = [f"{turn.role}: {turn.content}" for turn in turns if turn.role != "tool"]
    return "\n".join(lines)[-budget * CHARS_PER_TOKEN :]


def count(case: JsonObject, text: str, steps: list[str]) -> Counter[str]:
    return Counter(
        facts=len(case["facts"]),
        found=sum(projects.states(fact["match"], text) for fact in case["facts"]),
        stale=sum(
            any(projects.states(old["match"], step) for step in steps) for old in case["stale"]
        ),
        chars=len(text),
    )


def next_steps_in(briefing: JsonObject) -> list[str]:
    sections = [section for section in briefing["sections"] if section["name"] == "next_steps"]
    return [line for section in sections for line in section["lines"]]


def measure(project: Path, shown_budget: int | None) -> None:
    cases = json.loads((project / "handoff-dev.json").read_text(encoding="utf-8"))["cases"]
    totals = {key: Counter[str]() for key in itertools.product(BUDGETS, ("teamlore", "tail"))}
    with tempfile.TemporaryDirectory() as folder:
        lore = Harness(home=Path(folder))
        for number, case in enumerate(cases):
            repo = f"example.com/cases/case{number}"
            turns = turns_of(case, project, Path(folder))
            store(lore, repo, turns)
            for budget in BUDGETS:
                briefing = lore.call(
                    "get_briefing", scopeKey=repo, budgetTokens=budget, includeSections=True
                )
                totals[budget, "teamlore"] += count(case, briefing["text"], next_steps_in(briefing))
                totals[budget, "tail"] += count(case, tail_of(turns, budget), steps=[])
                if budget == shown_budget:
                    print(briefing["text"], end="\n\n")
        lore.close()

    print(f"{'Tokens':>6}  {'':<9}{'Facts found':>18}{'Stale steps':>13}{'Budget used':>13}")
    for (budget, system), total in totals.items():
        found = f"{total['found']} of {total['facts']} ({total['found'] / total['facts']:.0%})"
        stale = total["stale"] if system == "teamlore" else ""
        used = total["chars"] / (budget * CHARS_PER_TOKEN * len(cases))
        print(f"{budget:>6,}  {system:<9}{found:>18}{stale:>13}{used:>13.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--show", type=int, choices=BUDGETS, help="Print the briefings too.")
    options = parser.parse_args()
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))
    measure(options.project, options.show)


if __name__ == "__main__":
    main()
