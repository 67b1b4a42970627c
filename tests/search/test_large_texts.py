"""A large text is indexed in groups, with the same result as in one go."""

import base64
import random
from collections import Counter

import pytest
from sqlalchemy import select

from teamlore.common import tokens
from teamlore.search import index, postings, staging
from teamlore.search.models import Chunk, IndexTotals, Posting, Source


def test_groups_give_each_chunk_its_terms_and_removal_leaves_none(lore, monkeypatch):
    monkeypatch.setattr(staging, "_MAX_STAGED_CHARS", 3_000)
    monkeypatch.setattr(index, "_CHUNKS_REMOVED_AT_ONCE", 4)
    encoded = base64.encodebytes(random.Random(1).randbytes(6_000)).decode()
    lore.say(encoded, "The cache was cold again. " * 400, "Short.")

    with lore.database.write() as tx:
        chunks = tx.scalars(select(Chunk)).all()
        scope_id = chunks[0].scope_id
        expected = Counter(
            (term, chunk.id) for chunk in chunks for term in tokens.terms(chunk.text)
        )
        stored = postings.read(tx, [scope_id], {term for term, _ in expected})
        assert expected == {
            (term, entry["chunk"]): entry["count"] for term in stored for entry in stored[term]
        }
        totals = select(IndexTotals.chunks, IndexTotals.terms).filter_by(scope_id=scope_id)
        assert tx.execute(totals).one() == (len(chunks), expected.total())

        index.remove(tx, scope_id, Source.EVIDENCE, *{chunk.source_id for chunk in chunks})
        index.write_early(tx)

        assert tx.scalars(select(Posting.term)).all() == []
        assert tx.execute(totals).one() == (0, 0)


@pytest.mark.parametrize("by_first_release", [False, True])
def test_base64_is_not_indexed_and_is_removed_if_it_was(lore, monkeypatch, by_first_release):
    encoded = base64.b64encode(random.Random(1).randbytes(600)).decode()
    with monkeypatch.context() as patch:
        if by_first_release:
            patch.setattr(index, "_without_base64", lambda text: text)
        lore.say(f"logo: data:image/png;base64,{encoded} broke")

    with lore.database.write() as tx:
        terms = set(tx.scalars(select(Posting.term)))
        words = set(tokens.terms("logo: data:image/png;base64, broke"))
        assert terms > words if by_first_release else terms == words

        chunk = tx.scalars(select(Chunk)).one()
        index.remove(tx, chunk.scope_id, Source.EVIDENCE, chunk.source_id)
        index.write_early(tx)

        assert tx.scalars(select(Posting.term)).all() == []
        assert tx.scalar(select(IndexTotals.terms).filter_by(scope_id=chunk.scope_id)) == 0


@pytest.mark.parametrize("text", ["src/Main/v2/" * 40, "q=" + "Find+me+" * 40, "a1" * 400])
def test_long_path_query_or_hash_is_indexed(text):
    assert index._without_base64(text) == text


def test_long_words_and_texts_are_not_kept_in_the_caches():
    tokens.term_set("漢字")
    caches = (tokens._cached_word_terms, tokens._cached_term_set)
    before = [cache.cache_info() for cache in caches]
    assert tokens.term_set("漢字" * 3_000) == {"漢", "字", "漢字", "字漢"}
    assert [cache.cache_info() for cache in caches] == before
