"""Narrowing the list of conversations by person, file, branch and day."""

import pytest

from teamlore import InvalidRequest
from teamlore.access.principal import AGENT_CAPABILITIES, Principal
from teamlore.common import facts
from tests.reading.history import did, said


@pytest.fixture
def lore(lore):
    def work(session, person, branch, path, at):
        events = [said("user", f"Fix {path}.", at), did(facts.FileChanged(path=path), at)]
        by = Principal(person, AGENT_CAPABILITIES)
        lore.call("append_events", sessionId=session, branch=branch, events=events, by=by)

    work("a", "ana.ruiz@acme.example", "main", "src/app.py", "2026-03-02T01:30:00Z")
    work("a", "ana.ruiz@acme.example", "fix", "src/db.py", "2026-03-06T12:00:00Z")
    work("b", "Jörg", "main", "docs/Größe.md", "2026-03-04T12:00:00Z")
    lore.call("record_event", summary="No conversation.")
    return lore


def listed(lore, **filters):
    return "".join(each["sessionId"] for each in lore.call("list_conversations", **filters))


def test_each_filter_keeps_the_right_conversations(lore):
    cases = [
        ({}, "ab"),
        ({"person": "Ana"}, "a"),
        ({"person": "ana ruiz"}, "a"),
        ({"person": "JO\u0308RG"}, "b"),
        ({"person": "acme"}, ""),
        ({"person": "%"}, ""),
        ({"file": "app.py"}, "a"),
        ({"file": "docs/Gro\u0308ße.md"}, "b"),
        ({"branch": "main"}, "ab"),
        ({"branch": "fix"}, "a"),
        ({"branch": "fix", "person": "Jörg"}, ""),
        ({"since": "2026-03-05"}, "a"),
        ({"until": "2026-03-02"}, "a"),
        ({"since": "2026-03-03", "until": "2026-03-05"}, "b"),
        ({"until": "2026-03-01"}, ""),
        ({"until": "2026-03-01", "timeZone": "America/Los_Angeles"}, "a"),
        ({"since": "2026-03-07"}, ""),
        ({"since": "2026-03-07", "timeZone": "Pacific/Auckland"}, "a"),
    ]
    assert [(filters, listed(lore, **filters)) for filters, _ in cases] == cases


def test_pages_hold_each_conversation_once(lore):
    first = lore.call("list_conversations", limit=1, page=True)
    second = lore.call("list_conversations", limit=1, cursor=first["page"]["nextCursor"])
    assert [each["sessionId"] for each in first["items"] + second["items"]] == ["a", "b"]
    assert not second["page"]["hasMore"]


def test_bad_zone_or_day_is_refused_by_name(lore):
    for zone in ("Mars/Olympus", "America", "", "../zone", "x" * 5_000, 7):
        with pytest.raises(InvalidRequest, match="timeZone: It must be the IANA name"):
            listed(lore, timeZone=zone, since="2026-03-01")
    for day in ("2026-02-30", "0001-01-01", "soon"):
        with pytest.raises(InvalidRequest, match="since: "):
            listed(lore, since=day, timeZone="Asia/Tokyo")
