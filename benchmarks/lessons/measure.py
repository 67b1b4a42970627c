"""Measure how many of a project's labelled lessons teamlore finds.

python -m benchmarks.lessons.measure PROJECT... --weights FOLDER
python -m benchmarks.lessons.measure PROJECT... --weights FOLDER --replies FOLDER

`--weights` is what `train --leave-each-out` wrote. With `--replies`, a judge's replies are replayed
from that folder. A request that has no reply yet is saved there, for a model to answer.
"""

import argparse
import contextlib
import json
import logging
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import structlog

from benchmarks.lessons import projects
from teamlore.common.json_types import JsonObject
from teamlore.ids import digest
from teamlore.lessons import filtering, ranker
from teamlore.lessons.likeness import Likeness
from teamlore.providers import gate
from teamlore.settings import DEFAULT_EMBEDDING_MODEL
from teamlore_cli.capture.transcripts.batching import batches
from teamlore_workers.runner import JobFailed
from tests.support.harness import Harness
from tests.support.provider import ScriptedProvider
from tests.support.services import eventually

CHARS_PER_TOKEN = 4


class Replay:
    """Answers the judge's requests from files, and counts the characters of both."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.chars: Counter[str] = Counter()

    def __call__(self, body: JsonObject) -> JsonObject:
        request = "\n\n".join(message["content"] for message in body["messages"])
        reply_file = self.folder / f"{digest(request)[:12]}.reply"
        if not reply_file.exists():
            reply_file.with_suffix(".request").write_text(request, encoding="utf-8")
            return {"status": 401, "message": f"Write the answer to {reply_file}."}
        reply = reply_file.read_text(encoding="utf-8")
        self.chars.update(read=len(request), written=len(reply))
        return {"text": reply}


def provider_is_failing(lore: Harness) -> bool:
    with lore.database.read() as tx:
        return gate.find_failing(tx) is not None


def report_filter(project: Path, likeness: Likeness) -> None:
    scored = []
    for paragraphs in projects.paragraphs_by_conversation(project):
        texts = [paragraph.text for paragraph in paragraphs]
        scored += zip(ranker.scores(paragraphs, likeness), texts, strict=True)
    best_first = [text for _score, text in sorted(scored, reverse=True)]
    kept = [text for score, text in scored if score >= filtering.MIN_SCORE]

    in_fifth, total = projects.count_stated(project, best_first[: len(scored) // 5])
    in_kept, _total = projects.count_stated(project, kept)
    print(f"  The best fifth of {len(scored):,} paragraphs holds {in_fifth} of {total} lessons.")
    print(f"  The filter keeps {len(kept) / len(scored):.0%}, which hold {in_kept}.")


@contextlib.contextmanager
def backfilled(project: Path, **settings: str) -> Iterator[Harness]:
    """Yield a store that has read the project's conversations, as `ingest --wait` has it do."""
    with tempfile.TemporaryDirectory() as home:
        lore = Harness(home=Path(home), **settings)
        batch_id = lore.call("create_batch", budgetUsd=5)["id"]
        for turns in projects.conversations(project):
            for batch in batches(turns, Counter()):
                session = {"sessionId": batch.session_id, "branch": batch.branch}
                lore.call("append_events", **session, events=batch.events, batchId=batch_id)
        lore.call("process_due_distills", includeActive=True)

        def is_done() -> bool:
            with contextlib.suppress(JobFailed):
                lore.drain()
            status = lore.call("status")
            return bool(status["jobs"]["queued"] == 0 or provider_is_failing(lore))

        eventually(is_done)
        yield lore
        lore.close()


def report_lessons(project: Path, lore: Harness, *, show: bool) -> None:
    in_use = [memory["content"] for memory in lore.call("list_memories", limit=500)]
    pending = lore.call("list_memory_candidates", status="pending", limit=500)
    waiting = [proposal["candidate"]["content"] for proposal in pending]
    found, total = projects.count_stated(project, in_use + waiting)
    print(f"  {len(in_use)} in use and {len(waiting)} waiting state {found} of {total} lessons.")
    if unjudged := lore.call("status")["lessons"]["unjudgedParagraphs"]:
        print(f"  No judge has read {unjudged:,} paragraphs.")
    if show:
        print(json.dumps({"inUse": in_use, "waiting": waiting}, indent=1, ensure_ascii=False))


def measure_with_judge(project: Path, options: argparse.Namespace, embedding_model: str) -> None:
    with ScriptedProvider() as provider:
        provider.script = replay = Replay(options.replies)
        judge = {f"lesson_{name}": value for name, value in provider.settings.items()}
        with backfilled(project, embedding_model=embedding_model, **judge) as lore:
            report_lessons(project, lore, show=options.show)
            conversations = len(lore.call("list_sessions", limit=500))
    for direction, chars in replay.chars.items():
        tokens = chars // CHARS_PER_TOKEN
        print(f"  The judge has {direction} {tokens:,} tokens for {conversations} conversations.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", type=Path, nargs="+")
    parser.add_argument("--weights", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--replies", type=Path, metavar="FOLDER")
    parser.add_argument("--no-vectors", action="store_true")
    parser.add_argument("--show", action="store_true", help="Print the lessons.")
    options = parser.parse_args()
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    embedding_model = "none" if options.no_vectors else DEFAULT_EMBEDDING_MODEL

    for project in options.projects:
        print(project.name)
        ranker.weights.cache_clear()
        with mock.patch.object(ranker, "WEIGHTS_FILE", options.weights / f"{project.name}.json"):
            if options.replies:
                measure_with_judge(project, options, embedding_model)
                continue
            report_filter(project, Likeness(has_vectors=not options.no_vectors))
            with backfilled(project, embedding_model=embedding_model) as lore:
                report_lessons(project, lore, show=options.show)


if __name__ == "__main__":
    main()
