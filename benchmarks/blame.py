"""How often `blame` names the conversation that wrote a line, and how its time grows.

python -m benchmarks.blame PROJECT [--lines N] [--seed N] [--no-timing]

A project is a folder with Claude Code's transcripts in `sessions/`.
"""

import argparse
import logging
import random
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import structlog

from benchmarks import replayed_history
from benchmarks.lessons import projects
from benchmarks.replayed_history import History, Line
from teamlore.common import line_digests
from teamlore.common.json_types import JsonObject
from teamlore.local.arguments import prepare_arguments
from teamlore_cli.capture.transcripts.batching import batches
from teamlore_cli.capture.transcripts.turns import Turn
from tests.support.harness import REPO, Harness

# A distinctive line has this many characters beside white space, and is once in the checkout.
DISTINCTIVE_CHARS = 25
GROWTH = 10
TIMED_LINES = 100


def store(lore: Harness, conversations: Sequence[list[Turn]]) -> None:
    for turns in conversations:
        for batch in batches([replace(turn, repo=REPO) for turn in turns], Counter()):
            lore.call("append_events", sessionId=batch.session_id, events=batch.events)
            if batch.written:
                lore.call("record_lines", **batch.line_arguments())


def arguments_for(lore: Harness, folder: Path, line: Line) -> JsonObject:
    """Do the client's part of `blame`."""
    arguments = {"path": line.path, "lines": line.number, "cwd": str(folder)}
    return prepare_arguments(
        "blame", arguments, salts_of=lambda scope: lore.call("list_line_salts", **scope)
    )


def writer_of(lore: Harness, folder: Path, line: Line) -> str | None:
    found = lore.call("blame", **arguments_for(lore, folder, line))
    return str(found[0]["sessionId"]) if found and found[0]["match"] == "line" else None


def kinds_of_line(lines: Sequence[Line]) -> dict[str, list[Line]]:
    codes = ["".join(line.text.split()) for line in lines]
    copies = Counter(codes)
    kinds: dict[str, list[Line]] = {"distinctive": [], "plain": [], "other": []}
    for line, code in zip(lines, codes, strict=True):
        if line.session is None:
            kinds["other"].append(line)
        elif len(code) >= DISTINCTIVE_CHARS and copies[code] == 1:
            kinds["distinctive"].append(line)
        else:
            kinds["plain"].append(line)
    return kinds


def report_accuracy(lore: Harness, folder: Path, kind: str, lines: Sequence[Line]) -> None:
    pairs = [(line, writer_of(lore, folder, line)) for line in lines]
    claimed = sum(writer is not None for _, writer in pairs)
    if kind == "other":
        print(
            f"{len(lines):,} lines that no replayed edit wrote: {claimed / len(lines):.1%} claimed"
        )
        return
    right = sum(writer == line.session for line, writer in pairs)
    by_last_editor = sum(line.last_editor == line.session for line in lines)
    print(
        f"{len(lines):,} {kind} lines by agents: {right / len(lines):.1%} right, "
        f"{(claimed - right) / len(lines):.1%} wrong; "
        f"the file's last editor: {by_last_editor / len(lines):.1%} right"
    )


def more_history(conversations: Sequence[list[Turn]]) -> Iterator[list[Turn]]:
    """Yield copies of the conversations, which edit the same files.

    A line that several conversations wrote is written again. Any other becomes a new line.
    """
    writers: Counter[int] = Counter()
    for turns in conversations:
        hunks = [hunk for turn in turns if turn.written for hunk in turn.written.hunks]
        writers.update({value for hunk in hunks for value in hunk.added + hunk.statements})

    def copy_of(turn: Turn, copy: str) -> Turn:
        written = turn.written and turn.written.model_copy(deep=True)
        for hunk in written.hunks if written else []:
            for values in (hunk.added, hunk.statements):
                pairs = zip(values, line_digests.salted(values, copy), strict=True)
                values[:] = [old if writers[old] > 1 else new for old, new in pairs]
        session_id = turn.session_id.replace(":", f":{copy}", 1)
        return replace(turn, session_id=session_id, id=copy + turn.id, written=written)

    for number in range(1, GROWTH):
        for turns in conversations:
            yield [copy_of(turn, f"{number}-") for turn in turns]


def report_time(stores: Sequence[Harness], folder: Path, kind: str, lines: Sequence[Line]) -> None:
    """Time each line on both stores in turn, so that a busy machine slows both alike."""
    whole = [0.0, 0.0]
    gateway = [0.0, 0.0]
    for line in lines:
        for number, lore in enumerate(stores):
            started = time.perf_counter()
            arguments = arguments_for(lore, folder, line)
            prepared = time.perf_counter()
            lore.call("blame", **arguments, includeDetails=True)
            gateway[number] += time.perf_counter() - prepared
            whole[number] += time.perf_counter() - started
    for part, (short, long) in (("the whole call", whole), ("the gateway's part", gateway)):
        print(
            f"{kind} lines, {part}: {1_000 * short / len(lines):.0f} ms, "
            f"and {long / short:.2f} times that with {GROWTH} times the history"
        )


def replayed_lines(project: Path, history: History) -> list[Line]:
    transcripts = sorted(project.glob("sessions/*"))
    edits = [edit for path in transcripts for edit in replayed_history.edits_in(path)]
    # A resumed conversation repeats the edits of the one that it continues.
    by_time = {(edit.time, edit.path): edit for edit in reversed(edits)}
    history.replay([by_time[key] for key in sorted(by_time)])
    lines = history.lines()
    new_paths = history.disguise()
    print(
        f"{history.applied:,} of {len(by_time):,} edits apply, "
        f"and leave {len(lines):,} lines in {len(new_paths):,} files."
    )
    return [line._replace(path=new_paths[line.path]) for line in lines]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--lines", type=int, default=1_000, help="How many of each kind to ask.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-timing", action="store_true")
    options = parser.parse_args()
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))

    with tempfile.TemporaryDirectory() as scratch:
        history = History(Path(scratch, "checkout"), f"https://{REPO}.git")
        chance = random.Random(options.seed)
        samples = {
            kind: chance.sample(lines, min(options.lines, len(lines)))
            for kind, lines in kinds_of_line(replayed_lines(options.project, history)).items()
        }
        conversations = projects.conversations(options.project)
        lore = Harness(home=Path(scratch, "short"))
        store(lore, conversations)
        for kind, lines in samples.items():
            report_accuracy(lore, history.folder, kind, lines)

        if not options.no_timing:
            larger = Harness(home=Path(scratch, "long"))
            store(larger, [*more_history(conversations), *conversations])
            for kind, lines in samples.items():
                report_time([lore, larger], history.folder, kind, lines[:TIMED_LINES])
            larger.close()
        lore.close()


if __name__ == "__main__":
    main()
