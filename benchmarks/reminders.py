"""Do the right lessons arrive with a prompt, and does small talk get silence?

python -m benchmarks.reminders FOLDER... [--no-vectors] [--beside N]

Each folder holds one project's `lessons-dev.json`, where every lesson has a prompt that it bears
on. The `quiet` prompts of any folder's `questions-dev.json` are put to every project.
"""

import argparse
import contextlib
import json
import logging
import random
import statistics
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import structlog

from benchmarks.duplicates import random_words
from teamlore.memories import store
from teamlore.memories.models import Trust
from teamlore.scopes import tree
from teamlore.scopes.models import ScopeType
from teamlore.settings import DEFAULT_EMBEDDING_MODEL
from tests.support.harness import AGENT, Harness


@dataclass(frozen=True)
class Project:
    name: str
    # By the lesson's text.
    prompts: dict[str, str]


@dataclass
class Repo:
    """One project's repo in the store, and how long its answers took."""

    lore: Harness
    key: str
    seconds: list[float] = field(default_factory=list)

    def remember(self, text: str) -> str:
        return str(self.lore.call("remember", by=AGENT, scopeKey=self.key, content=text)["id"])

    def add_filler(self, count: int) -> None:
        """Store memories of made-up words, which cost time and bear on nothing."""
        chance = random.Random(0)
        with self.lore.database.write() as tx:
            scope = tree.ensure(tx, tree.ScopeName(ScopeType.REPO, self.key))
            for number in range(count):
                wording = store.Wording(f"filler-{number}", " ".join(random_words(chance)))
                store.write(tx, scope.id, wording, trust=Trust.ASSERTED, author="benchmark")

    def reminders(self, prompt: str) -> list[str]:
        start = time.perf_counter()
        answer = self.lore.call("get_reminders", by=AGENT, scopeKey=self.key, query=prompt)
        self.seconds.append(time.perf_counter() - start)
        return list(answer["memoryIds"])

    def count_disturbed(self, prompts: Sequence[str]) -> str:
        disturbed = [prompt for prompt in prompts if self.reminders(prompt)]
        return f"{len(disturbed)} of {len(prompts)}"


def read_project(folder: Path) -> Project:
    lessons = json.loads((folder / "lessons-dev.json").read_bytes())["lessons"]
    return Project(folder.name, {lesson["lesson"]: lesson["prompt"] for lesson in lessons})


def read_quiet_prompts(folders: Sequence[Path]) -> list[str]:
    prompts = []
    for folder in folders:
        questions = folder / "questions-dev.json"
        if questions.exists():
            prompts += json.loads(questions.read_bytes())["quiet"]
    return prompts


def measure(repo: Repo, project: Project, quiet: Sequence[str], foreign: Sequence[str]) -> str:
    """Return one row of the table."""
    prompt_by_id = {repo.remember(text): prompt for text, prompt in project.prompts.items()}
    repo.lore.drain()
    said = {memory_id: repo.reminders(prompt) for memory_id, prompt in prompt_by_id.items()}
    arrived = [memory_id for memory_id, said_ids in said.items() if memory_id in said_ids]
    counts = [len(said_ids) for said_ids in said.values()]
    median_seconds = statistics.median(repo.seconds)
    cells = [
        project.name,
        f"{len(arrived)} of {len(said)}",
        f"{statistics.mean(counts):.1f}, at most {max(counts)}",
        repo.count_disturbed(quiet),
        repo.count_disturbed(foreign),
        f"{median_seconds * 1000:.0f} ms",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--no-vectors", action="store_true")
    parser.add_argument("--beside", type=int, default=0, help="Store this many other memories.")
    options = parser.parse_args()
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    projects = [read_project(folder) for folder in options.folders]
    quiet = read_quiet_prompts(options.folders)
    model = "none" if options.no_vectors else DEFAULT_EMBEDDING_MODEL

    print("| Project | Arrived | Said at once | Quiet prompts | Other projects' tasks | Median |")
    print("|---|---|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as home,
        contextlib.closing(Harness(home=Path(home), embedding_model=model)) as lore,
    ):
        for number, project in enumerate(projects):
            others = [other for other in projects if other is not project]
            foreign = [prompt for other in others for prompt in other.prompts.values()]
            repo = Repo(lore, f"example.com/benchmark/project-{number}")
            repo.add_filler(options.beside)
            print(measure(repo, project, quiet, foreign), flush=True)


if __name__ == "__main__":
    main()
