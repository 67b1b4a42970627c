"""Choose among the readers of all agents."""

from functools import cache
from pathlib import Path

from teamlore_cli.agents import all_agents
from teamlore_cli.capture.transcripts.databases import DatabaseReader, is_database
from teamlore_cli.capture.transcripts.lines import read_start
from teamlore_cli.capture.transcripts.locations import is_in_database
from teamlore_cli.capture.transcripts.reader import LineReader, Reader, WholeFileReader
from teamlore_cli.capture.transcripts.records import Record
from teamlore_cli.capture.transcripts.state import Position

# How much of a file is looked at to tell what it is.
HEAD_BYTES = 256 * 1024


@cache
def agent_ids_by_reader() -> dict[type[Reader], str]:
    """Load every agent's readers, once."""
    agent_ids = {}
    for agent in all_agents():
        if agent.transcripts:
            for reader in agent.transcripts.readers():
                agent_ids[reader] = agent.id
    return agent_ids


def all_readers() -> list[type[Reader]]:
    return list(agent_ids_by_reader())


def line_readers() -> list[type[LineReader]]:
    return [reader for reader in all_readers() if issubclass(reader, LineReader)]


def database_readers() -> list[type[DatabaseReader]]:
    return [reader for reader in all_readers() if issubclass(reader, DatabaseReader)]


def reader_of_database(path: Path) -> type[DatabaseReader] | None:
    """Return the reader for this file's conversations, if it is a database. This opens the file."""
    if not is_database(path):
        return None
    # Only one agent keeps a database, so a copy under any name is taken to be that agent's.
    (reader,) = database_readers()
    return reader


def reader_of_record(record: Record) -> type[LineReader] | None:
    for reader in line_readers():
        if reader.recognises(record):
            return reader
    return None


def reader_of_whole_file(path: Path) -> type[WholeFileReader] | None:
    """Return the reader that takes this file as a whole, if any. This opens the file."""
    if is_in_database(path):
        return reader_of_database(path.parent)
    readers = [reader for reader in all_readers() if issubclass(reader, WholeFileReader)]
    # Only regular files are examined: reading a pipe's first bytes would consume them.
    if not readers or not path.is_file():
        return None
    head = read_start(path, HEAD_BYTES)
    for reader in readers:
        if reader.recognises(head):
            return reader
    return None


def reader_of_position(position: Position) -> type[Reader] | None:
    """Return the reader that left this position, if it still exists."""
    # Only a `LineReader`'s position has a digest.
    kind = WholeFileReader if position.digest is None else LineReader
    for reader, agent_id in agent_ids_by_reader().items():
        if agent_id == position.state.get("agent") and issubclass(reader, kind):
            return reader
    return None
