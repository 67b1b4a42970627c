"""A private conversation serves its author, until they share it."""

from datetime import UTC, datetime

import pytest

from teamlore import Conflict, Forbidden, NotFound
from teamlore.access.principal import EVERY_CAPABILITY, Principal
from teamlore.scopes.reach import PRIVATE_MARK
from teamlore.transfer.export import export
from teamlore.transfer.importing import import_lines
from tests.support.edits import edit_event
from tests.support.failures import failed, passed
from tests.support.harness import REPO, Harness

AUTHOR = Principal("author", EVERY_CAPABILITY, frozenset({f"repo:{REPO}"}))
TEAMMATE = Principal("teammate", EVERY_CAPABILITY)
PRIVATELY = {"scope": "private", "scopeKey": REPO}
SESSION = "claude_code:7b0e5c1a-0000"
ERROR = "error: the okapi table is missing"
SALT = "0" * 16
ASKED = {"id": "asked", "role": "user", "content": "Always shard the okapi table by region."}
TURNS = [
    ASKED,
    edit_event("okapi.py", id="edit"),
    failed("make test", ERROR) | {"id": "failed"},
    passed("make seed") | {"id": "seeded"},
    passed("make test") | {"id": "passed"},
    {"id": "done", "role": "assistant", "content": "The okapi table is now sharded by region."},
]
LATER = {"id": "later", "role": "user", "content": "Now index the okapi table."}


def upload(lore, turns=TURNS, session=SESSION, by=AUTHOR, **arguments):
    added = lore.call(
        "append_events", by=by, sessionId=session, branch="shards", events=turns, **arguments
    )["added"]
    settle(lore)
    return added


def settle(lore):
    lore.call("process_due_distills", by=AUTHOR, includeActive=True, scopeKey=None)
    lore.drain()


def share(lore, by=AUTHOR):
    result = lore.call("share_session", by=by, sessionId=SESSION)
    lore.drain()
    return result


def what_is_told(lore, person):
    questions = {
        "get_briefing": {"branch": "shards"},
        "recall": {"query": "How is the table sharded?"},
        "search": {"query": "sharded region", "types": ["evidence"]},
        "list_conversations": {},
        "list_events": {"sessionId": SESSION},
        "blame": {"path": "okapi.py"},
        "get_failure_hint": {"command": "make test", "signatures": ["the okapi table is missing"]},
        "get_hook_cues": {},
    }
    return {name: str(lore.call(name, by=person, **asked)) for name, asked in questions.items()}


def turn_ids(lore, person, session=SESSION):
    return [turn["id"] for turn in lore.call("list_events", by=person, sessionId=session)]


def test_it_serves_its_author_alone_and_is_marked(lore):
    upload(lore, **PRIVATELY)

    told = what_is_told(lore, AUTHOR)
    assert [name for name, text in told.items() if "okapi" not in text] == []
    for name in ("get_briefing", "recall", "get_failure_hint"):
        assert PRIVATE_MARK in told[name]
    assert PRIVATE_MARK in lore.call("read_on", by=AUTHOR, reference="7b0e5c1a#1")["text"]
    assert lore.call("list_conversations", by=AUTHOR)[0]["private"]
    assert "okapi" not in str(what_is_told(lore, TEAMMATE))
    assert lore.call("get_recent_work", by=TEAMMATE)["work"] == []


def test_private_conversation_is_told_what_the_team_knows(lore):
    upload(lore, by=TEAMMATE)
    lore.call("remember", by=TEAMMATE, content="Keep okapi.py free of raw SQL.")

    assert "raw SQL" in lore.call("get_briefing", by=AUTHOR, **PRIVATELY)["text"]
    assert (
        "raw SQL"
        in lore.call("get_edit_context", by=AUTHOR, paths=["okapi.py"], **PRIVATELY)["text"]
    )
    assert lore.call("get_recent_work", by=AUTHOR, **PRIVATELY)["work"]


def test_private_memory_is_said_to_its_author_and_its_use_is_logged_privately(lore):
    content = "Shard the okapi table in okapi.py by region."
    memory = lore.call("remember", by=AUTHOR, content=content, **PRIVATELY)
    team_memory = lore.call("remember", by=TEAMMATE, content="Deploy on Tuesdays.")
    for name, asked in (
        ("get_reminders", {"query": "Shard the okapi table by region"}),
        ("get_edit_context", {"paths": ["okapi.py"]}),
    ):
        assert PRIVATE_MARK in lore.call(name, by=AUTHOR, **asked)["text"]
        assert lore.call(name, by=TEAMMATE, **asked)["text"] == ""

    def use(of, session, **scope):
        said = {"id": session, "moment": "task", "at": datetime.now(UTC).isoformat()}
        uses = [said | {"memoryId": of["id"]}]
        return lore.call("record_uses", by=AUTHOR, sessionId=session, uses=uses, **scope)["added"]

    assert use(memory, "open-one") == use(team_memory, "okapi-talk", **PRIVATELY) == 1
    assert b'"uses"' not in b"".join(export(lore.database, TEAMMATE.name))
    assert [lesson["uses"] for lesson in lore.call("list_lessons", by=TEAMMATE)["lessons"]] == [0]


def test_later_upload_that_does_not_say_so_stays_private(lore):
    upload(lore, **PRIVATELY)
    assert upload(lore, [*TURNS, LATER]) == 1
    lore.call("append_raw", by=AUTHOR, sessionId=SESSION, role="user", content="More okapi.")
    lore.call("upsert_session_working_context", by=AUTHOR, sessionId=SESSION, currentTask="okapi")

    assert b"okapi" not in b"".join(export(lore.database, TEAMMATE.name))


@pytest.mark.parametrize(
    ("parent", "fork", "arguments"),
    [
        (SESSION, "claude_code:fork", {}),
        ("codex:parent", "codex:fork", {"forkOf": ["codex:parent"]}),
    ],
)
def test_fork_of_a_private_conversation_is_private(lore, parent, fork, arguments):
    upload(lore, session=parent, **PRIVATELY)
    upload(lore, [*TURNS, LATER], session=fork, **arguments)

    assert turn_ids(lore, AUTHOR, fork) == ["later"]
    assert b"okapi" not in b"".join(export(lore.database, TEAMMATE.name))


def test_conversation_that_becomes_private_midway_keeps_its_public_start(lore):
    upload(lore, [ASKED])
    assert upload(lore, [ASKED, LATER], **PRIVATELY) == 1

    assert turn_ids(lore, TEAMMATE) == ["asked"]
    assert turn_ids(lore, AUTHOR) == ["asked", "later"]
    assert "Now index" in lore.call("read_on", by=AUTHOR, reference="7b0e5c1a#2")["text"]
    assert share(lore)["added"] == 1
    assert turn_ids(lore, TEAMMATE) == ["asked", "later"]


def test_sharing_gives_the_team_all_that_an_open_conversation_would(lore):
    upload(lore, **PRIVATELY)
    edits = [{"id": "edit", "hunks": [{"added": [1]}]}]
    lore.call("record_lines", by=AUTHOR, sessionId=SESSION, salt=SALT, edits=edits, **PRIVATELY)

    assert share(lore) == {"sessionId": SESSION, "added": len(TURNS)}

    told = what_is_told(lore, TEAMMATE)
    assert [name for name, text in told.items() if "okapi" not in text] == []
    assert what_is_told(lore, AUTHOR)["list_conversations"] == told["list_conversations"]
    assert lore.call("read_on", by=AUTHOR, reference="7b0e5c1a#1")
    assert lore.call("list_line_salts", by=TEAMMATE) == [SALT]
    assert lore.call("list_checkpoints", by=TEAMMATE)
    assert lore.call("list_checkpoints", by=AUTHOR, **PRIVATELY) == []
    assert lore.chains_verify()


def test_later_turns_of_a_shared_conversation_are_shared(lore):
    upload(lore, **PRIVATELY)
    share(lore)

    assert upload(lore, [*TURNS, LATER], **PRIVATELY) == 1
    assert turn_ids(lore, TEAMMATE)[-1] == "later"


def test_only_its_author_in_person_can_share_it(lore):
    upload(lore, **PRIVATELY)
    with pytest.raises(NotFound):
        share(lore, by=TEAMMATE)
    with pytest.raises(Forbidden):
        share(lore, by=AUTHOR.as_agent())
    share(lore)
    with pytest.raises(Conflict, match="not a private"):
        share(lore)


def test_private_part_needs_the_repos_grant(lore):
    with pytest.raises(Forbidden):
        upload(lore, scope="private", scopeKey="github.com/acme/web")


def test_repos_cap_holds_for_private_work(open_lore, provider):
    lore = open_lore(**provider.settings)
    lore.call("set_budgets", usdPerDay=0)
    upload(lore, **PRIVATELY)

    assert provider.requests == []
    assert lore.call("list_jobs", by=AUTHOR, status="parked", **PRIVATELY)


def test_authors_export_brings_it_to_another_store_as_private(lore, tmp_path):
    upload(lore, **PRIVATELY)
    other = Harness(home=tmp_path / "other")
    other.call("remember", content="This store is in use.")
    lines = b"".join(export(lore.database, AUTHOR.name)).splitlines(keepends=True)

    import_lines(other.database, lines, tmp_path)

    assert "okapi" in what_is_told(other, AUTHOR)["recall"]
    assert "okapi" not in str(what_is_told(other, TEAMMATE))
    other.close()


def test_forgotten_private_conversation_is_refused_from_a_teammate_too(lore):
    upload(lore, **PRIVATELY)
    lore.call("forget_session", by=AUTHOR, sessionId=SESSION, dryRun=False)

    assert upload(lore, by=TEAMMATE) == 0
    assert "okapi table" not in lore.dump()
