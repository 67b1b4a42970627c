"""Results say what is so, and the arguments and results that mean nothing here are documented."""

import pytest

from docs.generate import marked_fields
from teamlore.checkpoints.handoff import Handoff, Note
from teamlore.common import inert
from teamlore_gateway.views.live_state import verify_hints
from tests.support.edits import edit_event
from tests.support.transcripts import ROOT

API = "global/project:acme/repo:api"
PULL_REQUEST = "https://github.com/acme/api/pull/7"


@pytest.mark.parametrize("mark", [inert.NO_EFFECT, inert.CONSTANT])
def test_compatibility_page_names_each_marked_field_with_its_operations(mark):
    lines = (ROOT / "docs/compatibility.md").read_text().splitlines()
    fields = marked_fields(mark)
    assert fields
    for (field, _), operations in fields.items():
        names = [field]
        if mark == inert.NO_EFFECT:
            # The same name may be a working argument of another operation.
            names += operations
        assert any(all(f"`{name}`" in line for name in names) for line in lines), names


def test_server_tells_its_caller_that_it_is_remote(lore):
    info = lore.call("db_info")
    storage = lore.call("bootstrap_context", query="ids")["storage"]

    connection = info["connection"]
    assert connection == storage["connection"]
    assert connection["mode"] == connection["accessMode"] == "remote-client"
    assert connection["serverRole"] == "http-server"
    assert connection["server"] == {"mode": "http-server", "database": lore.database.engine.name}
    assert info["storageMode"] == storage["mode"] == "remote"
    assert storage["authority"] == "canonical"


def fact_event(**fact):
    return {"role": "tool", "content": "A fact.", "metadata": {"fact": fact}}


def test_live_state_follows_the_session(lore):
    def live_state_after(*events):
        lore.call("append_events", sessionId="s1", events=list(events))
        lore.call("submit_distill_job", sessionId="s1")
        lore.drain()
        handoff = lore.call("bootstrap_context", query="retries")["handoff"]["latestHandoff"]
        return handoff["structured"]["liveState"]

    state = live_state_after(
        {"role": "user", "content": "Add retries."},
        fact_event(type="command", command="pytest", outcome="passed"),
        edit_event("retry.py"),
    )
    assert state["staleReasons"] == [
        "The last request had no final reply yet.",
        "The last edits were not committed.",
        "Files were edited after the last check.",
    ]
    assert state["verifyHints"] == ["git status", "git log --oneline -5"]

    state = live_state_after(
        fact_event(type="command", command="pytest", outcome="passed"),
        fact_event(type="commit", hash="abc1234", subject="Add retries"),
        fact_event(type="pull_request", url=PULL_REQUEST, title="Add retries"),
        {"role": "assistant", "content": "Retries are in, and the pull request is open."},
    )
    assert state["staleReasons"] == ["The pull request may have been reviewed, merged or closed."]
    assert state["verifyHints"][1:] == [
        "git log --oneline abc1234..HEAD",
        f"gh pr view {PULL_REQUEST}",
    ]


def test_text_of_a_transcript_stays_text_in_a_hint():
    pull_request = Note(text=f"{PULL_REQUEST};reboot A title", seq=1)
    hints = verify_hints(Handoff(commit="--output=a.py", pull_request=pull_request))
    assert hints == ["git status", "git log --oneline -5", f"gh pr view '{PULL_REQUEST};reboot'"]


def test_memory_names_the_one_that_it_replaced(lore):
    lore.call("remember", content="Amounts are in cents.")
    entry = {"scope": API, "title": "Pool", "kind": "fact"}
    older = lore.call("cx_store", **entry, body="It holds 10.")["id"]
    lore.call("cx_store", **entry, body="It holds 20.", supersedes=older)

    replaced = {row["content"]: row["supersedesMemoryId"] for row in lore.call("list_memories")}

    assert replaced == {"Amounts are in cents.": None, "It holds 20.": older}


def test_dry_run_of_an_import_counts_what_the_import_adds(lore):
    lore.call("cx_store", scope=API, title="Pool", kind="fact", body="It holds 10.")
    [stored] = lore.call("cx_export")["entries"]
    new = stored | {"id": "00000000-0000-0000-0000-000000000000", "body": "It is shared."}

    previewed = lore.call("cx_import", entries=[stored, new], dry_run=True)

    assert lore.call("cx_export")["entries"] == [stored]
    assert previewed == lore.call("cx_import", entries=[stored, new]) == {"added": 1, "skipped": 1}
