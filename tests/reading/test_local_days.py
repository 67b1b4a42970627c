"""A day is the person's own, in what they ask and in what they are shown."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from teamlore.common.operation_names import TAKE_A_TIME_ZONE
from teamlore.errors import InvalidRequest
from teamlore.local import time_zone
from teamlore.search.periods import periods_in
from teamlore_gateway.invoke import invoke
from teamlore_gateway.registry import OPERATIONS
from tests.reading.history import said
from tests.support.harness import REPO, REVIEWER
from tests.support.machine import Machine

WEST = "America/Los_Angeles"
# Half past five in the afternoon there, on the 13th and on the 14th.
EVENINGS = {"the-13th": "2025-12-14T01:30:00Z", "the-14th": "2025-12-15T01:30:00Z"}


def add_evenings(call):
    for session, at in EVENINGS.items():
        events = [said("user", f"Make the importer fix for {session[-4:]} rows.", at)]
        call("append_events", scopeKey=REPO, sessionId=session, events=events)


def test_search_counts_days_in_the_askers_zone(lore):
    add_evenings(lore.call)

    def found(query, **arguments):
        hits = lore.call("search", query=query, types=["evidence"], **arguments)
        return [hit["evidence"]["sessionId"] for hit in hits]

    assert found("importer fix on 14 December")[0] == "the-13th"
    assert found("importer fix on 14 December", timeZone=WEST)[0] == "the-14th"
    late_on_the_14th = {"asOf": "2025-12-15T06:00:00Z", "timeZone": WEST}
    assert found("importer fix yesterday", **late_on_the_14th)[0] == "the-13th"
    one_day = {"since": "2025-12-14", "until": "2025-12-14"}
    assert found("importer", **one_day) == ["the-13th"]
    assert found("importer", timeZone=WEST, **one_day) == ["the-14th"]


def test_day_on_which_the_clocks_change_ends_at_midnight():
    now = datetime(2026, 3, 9, 12, tzinfo=ZoneInfo(WEST))
    for question in ("on 2026-03-08", "yesterday"):
        [period] = periods_in(question, now, [2026])
        assert period.end == now.replace(hour=0).timestamp()
        assert period.end - period.start == 23 * 3_600


def test_briefing_and_reminder_date_a_memory_by_the_askers_day(lore):
    rule = "Always sign a webhook with the receiver's own secret."
    candidate = lore.candidate(rule, at=EVENINGS["the-13th"])
    lore.call("promote_memory_candidate", candidateId=candidate["id"])
    assert "2025-12-14, s1 #1" in lore.briefing()
    assert "2025-12-13, s1 #1" in lore.briefing(timeZone=WEST)
    reminder = lore.call("get_reminders", query="Sign the webhook with a secret.", timeZone=WEST)
    assert "2025-12-13, s1 #1" in reminder["text"]


def test_commands_take_and_print_local_days(tmp_path):
    class InTheWest(Machine):
        def environment(self, **settings):
            return super().environment(**settings) | {"TZ": WEST}

    laptop = InTheWest(tmp_path / "laptop")
    try:
        laptop.start_embedded_gateway()
        add_evenings(laptop.client().call)

        def printed(*arguments):
            return laptop.run(*arguments, "--repo", REPO).stdout

        listed = printed("sessions", "--since", "2025-12-14", "--until", "2025-12-14 18:00")
        assert "the-14th  2025-12-14 17:30" in listed
        assert "the-13th" not in listed
        assert "2025-12-13 17:30" in printed("show", "the-13th")
        hits = laptop.json("search", "importer fix on 14 December", "--repo", REPO)
        assert hits[0][hits[0]["type"]]["sessionId"] == "the-14th"
    finally:
        laptop.close()


def test_clients_supply_the_zone_to_every_operation_that_takes_one():
    taking = {
        name for name, each in OPERATIONS.items() if "time_zone" in each.request_type.model_fields
    }
    assert taking <= TAKE_A_TIME_ZONE


def test_gateway_that_refuses_the_zone_is_asked_without_it(lore, monkeypatch):
    add_evenings(lore.call)

    def search(**arguments):
        def send(sent):
            return invoke(lore.backend, REVIEWER, "search", sent, via="test")

        return time_zone.send_with_zone("search", {"scopeKey": REPO} | arguments, send)

    monkeypatch.setattr(time_zone, "local_name", lambda: "Mars/Olympus")
    assert len(search(query="importer", types=["evidence"])) == 2
    with pytest.raises(InvalidRequest, match="timeZone: "):
        search(query="importer", timeZone="Mars/Tharsis")
    with pytest.raises(InvalidRequest, match=r"^query: "):
        search()
