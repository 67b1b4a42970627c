"""Keyword search in scripts other than Latin, in a new store and in one from before stemming."""

import struct
from collections import Counter, defaultdict
from unittest import mock

import pytest
from sqlalchemy import select

from teamlore.common import tokens
from teamlore.search.models import Chunk, Posting
from tests.support.migrations import run_migration

FORMS = [
    ("Почини загрузку отчётов", "загрузка"),
    ("Почини загрузку отчётов", "ОТЧЕТ"),
    ("Поделился новой сборкой", "сборки"),
    ("Поделился новой сборкой", "новый"),
    ("Удалили старые файлы", "файлов"),
    ("Διορθώσαμε τους λογαριασμούς", "λογαριασμός"),
    ("تم تحديث المستخدمين", "مستخدم"),
    ("किताबों की सूची", "किताब"),
    ("புதிய கோப்புகள்", "கோப்பு"),
    ("Նոր գրադարանները", "գրադարաններ"),
]


def found(lore, query, **arguments):
    return [hit["memory"]["content"] for hit in lore.call("search", query=query, **arguments)]


def remember(lore, *texts):
    for number, text in enumerate(dict.fromkeys(texts)):
        lore.call("remember", key=f"m{number}", content=text)


@pytest.mark.parametrize("syntax", ["plain", "boolean"])
def test_another_form_of_a_word_is_found(lore, syntax):
    remember(lore, *(text for text, _ in FORMS))
    for text, query in FORMS:
        assert found(lore, query, syntax=syntax) == [text]


def test_accents_are_still_ignored():
    assert tokens.terms("новый ёж используйте") == tokens.terms("новыи еж используите")


def test_phrase_matches_only_its_own_form(lore):
    remember(lore, "Удали старый файл", "Удали старые файлы")
    assert found(lore, '"файл"', syntax="boolean") == ["Удали старый файл"]


def test_every_start_of_a_word_finds_it_as_a_prefix(lore):
    words = ["идеями", "использовавшимися", "λογαριασμούς", "المستخدمين", "மரங்கள்", "किताबों"]
    remember(lore, *words)
    for word in words:
        for end in range(2, len(word) + 1):
            assert found(lore, f"{word[:end]}*", syntax="boolean") == [word]


def stored_postings(lore):
    """Map each term to its chunks, with its count in each, in the order that they are stored."""
    by_term = defaultdict(list)
    for row in lore.rows(select(Posting).order_by(Posting.first_chunk_id)):
        for chunk_id, count, _, _ in struct.iter_unpack("<qHHB", row.entries):
            by_term[row.term].append((chunk_id, count))
    return by_term


def expected_postings(lore):
    by_term = defaultdict(list)
    for chunk in lore.rows(select(Chunk).order_by(Chunk.id)):
        for term, count in Counter(tokens.terms(chunk.text)).items():
            by_term[term].append((chunk.id, count))
    return by_term


def test_migration_stems_an_older_index(lore):
    tokens._cached_word_terms.cache_clear()
    with mock.patch("teamlore.common.stems.stem", lambda word: word):
        remember(lore, *(text for text, _ in FORMS), "Plain English", "数据库迁移")
        # More entries than one row holds, and two forms of a word in one turn.
        for session in ("s1", "s2", "s3"):
            lore.say(*(f"Задача {n}: закрыть задачи" for n in range(180)), session=session)
    tokens._cached_word_terms.cache_clear()
    assert found(lore, "загрузка") == []

    run_migration(lore, "0010")

    assert stored_postings(lore) == expected_postings(lore)
    for text, query in FORMS:
        assert found(lore, query) == found(lore, text.split()[-1]) == [text]
    # A changed text is taken out of the rows that the migration wrote.
    lore.call("remember", key="m0", content="Проверь задачу")
    assert stored_postings(lore) == expected_postings(lore)
