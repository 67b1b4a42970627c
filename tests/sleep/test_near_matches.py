"""MemForge's query finds substrings and forgives typos. teamlore's own search does neither."""

from teamlore.tiers import near_matches
from tests.support.harness import REPO

LAYOUTS = "User prefers compact layouts"
INVOICES = "Call getInvoiceById for Zürich, error E4012"


def found(lore, query, mode="keyword", **arguments):
    hits = lore.call("memforge_query", agent_id=REPO, q=query, mode=mode, **arguments)
    return [hit["content"] for hit in hits]


def test_typos_and_substrings_find_hot_and_warm_rows(lore):
    lore.call("memforge_add", agent_id=REPO, content=LAYOUTS)
    lore.call("remember", content=INVOICES)
    expected = {
        "compakt layuots": [LAYOUTS],
        "comact": [LAYOUTS],
        "ccompact": [LAYOUTS],
        "ompact": [LAYOUTS],
        "PACT LAY": [LAYOUTS],
        "voiceby": [INVOICES],
        "ÜRIC": [INVOICES],
        "E4013": [],
        "c%t": [],
        "kompakt": [],
        "compakt zebra grazing": [],
    }
    for mode in ("keyword", "code", "hybrid"):
        assert {query: found(lore, query, mode) for query in expected} == expected
    assert found(lore, "ompact", before="2001-01-01T00:00:00Z") == []
    assert found(lore, "ompact", namespace="kiwi") == []
    assert lore.call("search", query="compakt", types=["memory", "evidence"]) == []


def test_word_that_is_found_brings_in_none_that_resemble_it(lore):
    lore.call("remember", content="We ship mango.")
    lore.call("remember", content="We dance tango.")
    assert found(lore, "mango") == ["We ship mango."]


def test_only_substrings_are_limited_to_the_newest_rows(lore, monkeypatch):
    monkeypatch.setattr(near_matches, "_MAX_CHUNKS_READ", 1)
    lore.call("remember", content=LAYOUTS)
    lore.call("remember", content=INVOICES)
    assert found(lore, "mpac") == []
    assert found(lore, "compakt") == [LAYOUTS]
