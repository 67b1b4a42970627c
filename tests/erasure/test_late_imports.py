"""A string that is purged while an import is under way does not enter with that import."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from teamlore.common.leaked_text import MARKER
from teamlore.erasure.text import late_writers
from teamlore.transfer import importing, still_erased
from tests.erasure.planting import WORD, exported, holds, load


@pytest.fixture
def leaking_export(other):
    other.say(f"The key is {WORD}.")
    return exported(other)


def purge(lore):
    return lore.call("purge_text", leakedText=WORD, dryRun=False)


def assert_imported_without_the_string(lore):
    [turn] = lore.call("list_events", sessionId="s1")
    assert turn["content"] == f"The key is {MARKER}."
    assert not holds(lore)


def test_purge_that_ends_before_the_import_writes(lore, leaking_export, monkeypatch):
    lore.say("Hello.", session="own")
    erase_strings = still_erased.erase_strings

    def erase_and_purge(database, export):
        known = erase_strings(database, export)
        assert purge(lore)["warnings"] == []
        return known

    monkeypatch.setattr(still_erased, "erase_strings", erase_and_purge)
    load(lore, leaking_export)
    assert_imported_without_the_string(lore)


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_purge_waits_for_an_import_that_has_written_nothing_yet(lore, leaking_export, monkeypatch):
    waits_or_ended = threading.Event()
    clock = Mock(monotonic=time.monotonic, sleep=lambda _: waits_or_ended.set())
    monkeypatch.setattr(late_writers, "time", clock)
    import_rows = importing._import
    purges = []

    def purge_and_import(source, tx):
        purges.append(pool.submit(purge, lore))
        purges[0].add_done_callback(lambda _: waits_or_ended.set())
        assert waits_or_ended.wait(30)
        return import_rows(source, tx)

    monkeypatch.setattr(importing, "_import", purge_and_import)
    with ThreadPoolExecutor() as pool:
        load(lore, leaking_export)
    assert purges[0].result()["warnings"] == []
    assert_imported_without_the_string(lore)
