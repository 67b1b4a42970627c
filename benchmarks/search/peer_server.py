"""Run a peer for `side_by_side`, which sends it a corpus to store or questions to time."""

import os
import sys
from multiprocessing.connection import Connection

from benchmarks.search import peers, scoring
from benchmarks.search.datasets import Corpus


def serve(name: str, scratch: str, descriptor: str) -> None:
    system = peers.open_peer(name, scratch)
    connection = Connection(int(descriptor))
    while True:
        try:
            message = connection.recv()
        except EOFError:
            # Their stores complain when they are closed at exit.
            os._exit(0)
        if isinstance(message, Corpus):
            corpus = message
            system.prepare(corpus)
            system.store(corpus)
            connection.send("stored")
        else:
            connection.send([scoring.seconds_to_answer(system, corpus, asked) for asked in message])


if __name__ == "__main__":
    serve(*sys.argv[1:])
