"""A session's short name leads back to that session, and to no other."""

import random

from sqlalchemy import select

from teamlore.evidence import references
from teamlore.evidence.models import Session


def short_names(lore, *session_ids):
    for session_id in session_ids:
        lore.say("Hello.", session=session_id)
    sessions = lore.rows(select(Session).where(Session.external_id.in_(session_ids)))
    scope_id = sessions[0].scope_id
    names = {}
    with lore.database.read() as tx:
        for session in sessions:
            name = references.short_ids(tx, [scope_id], [session.id])[session.id]
            meant = references.sessions_named(tx, [scope_id], name, limit=5)
            assert [match.id for match in meant] == [session.id]
            names[session.external_id] = name
    return names


def test_short_name_is_as_long_as_it_must_be(lore):
    expected = {
        "claude_code:7b0e5c1a-1111": "7b0e5c1a",
        "codex:019a0000-aaaa": "019a0000-a",
        "cursor:019a0000-bbbb": "019a0000-b",
        "codex:twin-twin-twin": "codex:twin-twin-twin",
        "cursor:twin-twin-twin": "cursor:twin-twin-twin",
        "codex:019b1111-cccc-7ddd-8eee": "019b1111-cccc",
        "s1": "s1",
        "s10": "s10",
        "release-planning": "release-p",
        "git:commits": "git:commits",
    }
    assert short_names(lore, *expected) == expected


def test_another_repo_does_not_lengthen_a_short_name(lore):
    lore.say("Hello.", session="codex:7b0e5c1a-2222", scopeKey="github.com/acme/secret")
    assert short_names(lore, "codex:7b0e5c1a-1111") == {"codex:7b0e5c1a-1111": "7b0e5c1a"}


def test_similar_ids_all_get_names_of_their_own(lore):
    rng = random.Random(20)
    session_ids = {
        rng.choice(["codex:", "cursor:", ""]) + "aaaaaa" + "".join(rng.choices("aA%_-", k=length))
        for length in rng.choices(range(5), k=60)
    }
    assert len(set(short_names(lore, *session_ids).values())) == len(session_ids)
