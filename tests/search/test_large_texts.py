"""A large text is indexed in groups, with the same result as in one go."""

import base64
import random
from collections import Counter

from sqlalchemy import select

from teamlore.common import tokens
from teamlore.search import index, postings
from teamlore.search.models import Chunk, IndexTotals, Posting, Source


def test_groups_give_each_chunk_its_terms_and_removal_leaves_none(lore, monkeypatch):
    monkeypatch.setattr(index, "_CHARS_AT_ONCE", 3_000)
    monkeypatch.setattr(index, "_CHUNKS_REMOVED_AT_ONCE", 4)
    encoded = base64.b64encode(random.Random(1).randbytes(6_000)).decode()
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

        assert tx.scalars(select(Posting.term)).all() == []
        assert tx.execute(totals).one() == (0, 0)


def test_long_words_and_texts_are_not_kept_in_the_caches():
    tokens.term_set("漢字")
    caches = (tokens._cached_word_terms, tokens._cached_term_set)
    before = [cache.cache_info() for cache in caches]
    assert tokens.term_set("漢字" * 3_000) == {"漢", "字", "漢字", "字漢"}
    assert [cache.cache_info() for cache in caches] == before
