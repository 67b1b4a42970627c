"""The median query of teamlore beside a peer's, with the two taking turns.

python -m benchmarks.search.side_by_side DATA PEER_PYTHON [--peer mem0]

A shared machine changes its speed from minute to minute. Short turns give both the same share.
"""

import argparse
import multiprocessing
import statistics
import subprocess
import tempfile
from pathlib import Path

from benchmarks.search import datasets, scoring, systems

QUESTIONS_A_TURN = 20


def compare(options: argparse.Namespace, scratch: Path) -> tuple[list[float], list[float]]:
    """Return the seconds that each question took teamlore, and those that it took the peer."""
    peer, peers_end = multiprocessing.Pipe()
    descriptor = peers_end.fileno()
    module = "benchmarks.search.peer_server"
    command = [options.peer_python, "-m", module, options.peer, scratch, str(descriptor)]
    ours: list[float] = []
    theirs: list[float] = []
    with (
        subprocess.Popen(command, pass_fds=[descriptor], env=systems.peer_environment()),
        peer,
        systems.embedded(scratch / "teamlore") as teamlore,
    ):
        peers_end.close()
        for corpus in datasets.read(options.data):
            teamlore.store(corpus)
            teamlore.finish_storing()
            peer.send(corpus)
            peer.recv()
            for start in range(0, len(corpus.questions), QUESTIONS_A_TURN):
                questions = corpus.questions[start : start + QUESTIONS_A_TURN]
                ours += [scoring.seconds_to_answer(teamlore, corpus, asked) for asked in questions]
                peer.send(questions)
                theirs += peer.recv()
    return ours, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("peer_python", help="has mem0ai, mempalace and fastembed")
    parser.add_argument("--peer", choices=["mem0", "mempalace"], default="mem0")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        ours, theirs = compare(options, Path(scratch))
    our_ms = 1_000 * statistics.median(ours)
    their_ms = 1_000 * statistics.median(theirs)
    print(
        f"Median of {len(ours)} queries: teamlore {our_ms:.1f} ms, {options.peer} {their_ms:.1f} ms"
    )
    print(f"teamlore is {their_ms / our_ms:.2f} times as fast")


if __name__ == "__main__":
    main()
