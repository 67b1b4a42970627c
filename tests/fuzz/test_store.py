"""The parsers that work on a store: the query language, and import."""

import gzip
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamlore import Conflict, InvalidRequest
from teamlore.common.export_lines import checked_lines
from teamlore.transfer.export import export
from teamlore.transfer.importing import import_lines
from tests.fuzz.mutations import CHANCES, damaged_value, fuzzed, texts_like
from tests.support.harness import Harness
from tests.support.transcripts import ROOT

EXPORT = ROOT / "tests" / "promises" / "releases" / "ba49cde" / "export.jsonl.gz"
MEMORIES = {
    "cache": "The cache is cold after a deploy.",
    "retry": "Retry getUserById twice, with backoff.",
    "menu": "The café's menu is in 漢字.",
}
QUERIES = texts_like(
    ['cache AND (cold OR "a deploy") NOT retr*', 'getUser* OR "with back"* OR 漢字', "NOT café"],
    words=[" NOT ", " OR ", " AND ", "(", ")", "*", '"'],
)


@pytest.fixture
def found(lore):
    for key, content in MEMORIES.items():
        lore.call("remember", key=key, content=content)

    def keys_of(query):
        hits = lore.call("search", query=query, syntax="boolean")
        return {hit["memory"]["key"] for hit in hits}

    return keys_of


@fuzzed(examples=30)
@given(query=QUERIES)
def test_no_query_is_an_error_and_a_word_before_it_only_narrows(found, query):
    query = query[:150]
    matches = found(query)
    assert matches <= MEMORIES.keys()
    if "OR" not in query and matches:
        assert found(f"cache {query}") == matches & {"cache"}


def stored(lore):
    return b"".join(export(lore.database))


@pytest.mark.slow
@fuzzed(examples=2)
@given(chance=CHANCES, is_empty=st.booleans())
def test_import_succeeds_or_names_a_fault_and_changes_nothing(chance, is_empty):
    records = [json.loads(line) for line in gzip.decompress(EXPORT.read_bytes()).splitlines()]
    # A table is drawn first, so that one with few rows is damaged as often as any.
    table = chance.choice(sorted({record.get("table", "") for record in records}))
    rows = [record for record in records if record.get("table", "") == table]
    position = records.index(chance.choice(rows))
    records[position] = damaged_value(chance, records[position], changes=1)
    lines = checked_lines(json.dumps(record).encode() + b"\n" for record in records)

    with tempfile.TemporaryDirectory() as folder:
        lore = Harness(home=Path(folder, "home"))
        try:
            if not is_empty:
                lore.call("remember", key="own", content="This store is in use.")
            before = stored(lore)
            try:
                import_lines(lore.database, lines, Path(folder))
            except (InvalidRequest, Conflict):
                assert stored(lore) == before
            else:
                assert stored(lore) != before
        finally:
            lore.close()
