"""Appending turns to sessions, and paging through them."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from teamlore import InvalidRequest, LimitExceeded
from teamlore.common import limits
from teamlore.evidence import chain
from teamlore.evidence.models import Event, Session


def turn(number, **fields):
    return {"id": f"e{number}", "role": "user", "content": f"Turn {number}", **fields}


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


def test_events_are_numbered_and_deduplicated_by_the_callers_id(lore):
    first = lore.call(
        "append_events", sessionId="s", branch="main", events=[turn(1), turn(2), turn(1)]
    )
    later = turn(3, createdAt="2026-03-02T10:00:00+01:00")
    second = lore.call("append_events", sessionId="s", events=[turn(2), later])

    assert first == {"added": 2, "duplicates": 1}
    assert second == {"added": 1, "duplicates": 1}
    events = lore.call("list_events", sessionId="s")
    assert [(event["id"], event["seq"]) for event in events] == [("e1", 1), ("e2", 2), ("e3", 3)]
    assert events[2]["createdAt"] == "2026-03-02T09:00:00Z"
    assert events[2]["branch"] == "main"
    assert events[2]["author"] == "reviewer"


def test_concurrent_writers_leave_a_gapless_chain(lore):
    def write(writer):
        # Each writer's turns overlap with half of the next writer's.
        numbers = range(writer * 5, writer * 5 + 10)
        events = [turn(number, metadata={"x": 0.1, "y": "é"}) for number in numbers]
        return lore.call("append_events", sessionId="s", events=events)["added"]

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(write, range(8))) == 45

    head = ""
    for seq, event in enumerate(lore.rows(select(Event).order_by(Event.seq)), 1):
        columns = vars(event)
        assert event.seq == seq
        assert event.digest == chain.text_digest(columns)
        erased = {**columns, "content": None, "salt": None}
        head = chain.link_hash(erased, head)
        assert event.hash == head
    assert lore.rows(select(Session.chain_head)) == [head]


def test_manual_session(lore):
    before = lore.row_counts()
    session = lore.call("begin_session")["sessionId"]
    assert session.startswith("cf_")
    assert lore.call("session_status", sessionId=session)["reasons"] == ["no_raw_events"]
    assert lore.row_counts() == before

    assert lore.call("append_raw", sessionId=session, role="user", content="Hello")["seq"] == 1
    status = lore.call("session_status", sessionId=session, charThreshold=5)
    assert (status["rawCharCount"], status["shouldDistill"]) == (5, True)


def test_gateway_cleans_and_redacts_what_a_client_did_not(lore):
    dirty = "a\0b \ud83d export API_KEY=abc123secret"
    lore.call("append_raw", sessionId="s\0", role="user", content=dirty, metadata={"k\0": [dirty]})
    lore.call("remember", content=dirty, tags=[dirty], title=dirty)
    lore.distill("More.", session="s")

    assert lore.call("list_events", sessionId="s")[0]["content"] == (
        "ab \ufffd export API_KEY=[REDACTED:secret]"
    )
    assert "abc123secret" not in lore.dump()


def test_pages_cover_every_event_once(lore):
    lore.call("append_events", sessionId="s", events=[turn(n) for n in range(5)])
    pages = []
    cursor = None
    while cursor or not pages:
        page = lore.call("list_events", sessionId="s", limit=2, page=True, cursor=cursor)
        pages.append([event["seq"] for event in page["items"]])
        cursor = page["page"]["nextCursor"]
    assert pages == [[1, 2], [3, 4], [5]]
    assert [event["seq"] for event in lore.call("list_events", sessionId="s", fromSeq=4)] == [4, 5]
    with pytest.raises(InvalidRequest, match="cursor"):
        lore.call("list_events", sessionId="s", cursor="é!")


def test_checkpoints_page_by_their_newest_event(lore):
    for session, day in (("b", 2), ("c", 3), ("a", 1)):
        lore.distill("Hello.", session=session, at=f"2026-03-0{day}T00:00:00Z")
    first = lore.call("list_checkpoints", limit=2, page=True)
    second = lore.call("list_checkpoints", cursor=first["page"]["nextCursor"])
    checkpoints = first["items"] + second["items"]
    assert [checkpoint["sessionId"] for checkpoint in checkpoints] == ["c", "b", "a"]


BAD_BATCHES = [
    ([turn(2, role="system")], InvalidRequest, "events.1.role"),
    ([turn(2, content=" \0")], InvalidRequest, "must not be empty"),
    ([turn(2, createdAt="yesterday")], InvalidRequest, "createdAt"),
    ([turn(2, createdAt="0001-01-01T00:00:00+05:00")], InvalidRequest, "year"),
    ([turn(2, metadata={"x": float("nan")})], InvalidRequest, "nan"),
    ([turn(2, contnet="x")], InvalidRequest, "no such argument"),
    ([turn(2, content="é" * (limits.TEXT_BYTES // 2 + 1))], LimitExceeded, "1 MiB"),
    ([turn(2, metadata=nested(30))], LimitExceeded, "32 levels"),
    ([turn(2)] * limits.BATCH_EVENTS, LimitExceeded, "1000"),
]


def test_bad_batch_is_refused_by_name_and_writes_nothing(lore):
    before = lore.row_counts()
    for events, error, named in BAD_BATCHES:
        with pytest.raises(error, match=named):
            lore.call("append_events", sessionId="s", events=[turn(1), *events])
    assert lore.row_counts() == before
