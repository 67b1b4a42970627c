"""Sample which locks PostgreSQL's sessions are waiting for."""

import re
import threading
from collections import Counter

import psycopg

_SAMPLE_SECONDS = 0.02
_WAITING = """
    SELECT waited.locktype, waited.objsubid, waited.classid::bigint, activity.query
    FROM pg_locks waited JOIN pg_stat_activity activity USING (pid)
    WHERE NOT waited.granted AND activity.datname = current_database()
"""
_TABLE = re.compile(r"\b(?:INSERT INTO|UPDATE|FROM) (\w+)")
# By the first key of an advisory lock that has two.
_SCOPE_LOCKS = {1: "(a scope's erasure gate)", 2: "(a scope's memories)"}


class LockWaits:
    def __init__(self) -> None:
        self._samples = 0
        self._by_table = Counter[str]()

    def sample_until(self, database_url: str, is_over: threading.Event) -> None:
        with psycopg.connect(database_url, autocommit=True) as connection:
            while not is_over.wait(_SAMPLE_SECONDS):
                self._samples += 1
                for wait in connection.execute(_WAITING):
                    self._by_table[_name(*wait)] += 1

    def report(self) -> None:
        total = self._by_table.total()
        print(f"{total} lock waits in {self._samples} samples, {total / self._samples:.3f} in each")
        for table, count in self._by_table.most_common():
            print(f"  {table:<28}{count:>6}")


def _name(lock_type: str, key_count: int | None, first_key: int, statement: str) -> str:
    if lock_type == "advisory":
        return _SCOPE_LOCKS[first_key] if key_count == 2 else "(a named lock)"
    # A wait for a row is shown as one for a transaction, so only the statement names the table.
    table = _TABLE.search(statement)
    return table[1] if table else "(other)"
