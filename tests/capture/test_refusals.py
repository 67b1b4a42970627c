"""The uploader and `ingest`, when the gateway tells them to try again later."""

from types import SimpleNamespace

import pytest

from teamlore import Client, RateLimited
from teamlore.checkpoints import intake
from teamlore.local import connection
from teamlore_cli.capture.ingest.retrying import call_with_retries
from tests.capture.test_uploader import Conversation, fail_to_store, upload
from tests.support.harness import REPO
from tests.support.machine import new_checkout


@pytest.fixture(autouse=True)
def no_retries_in_the_connection(monkeypatch):
    monkeypatch.setattr(connection, "_MAX_RATE_LIMIT_RETRIES", 0)


def test_locked_repo_holds_back_only_its_own_uploads(lore, spool, tmp_path, monkeypatch):
    locked_folder = new_checkout(tmp_path / "locked", "https://github.com/acme/locked.git")
    free_folder = new_checkout(tmp_path / "free", f"https://{REPO}.git")
    Conversation(spool, locked_folder, "locked").say("Stuck.")
    free = Conversation(spool, free_folder, "free").say("Unrelated.")

    with monkeypatch.context() as patch:
        fail_to_store(patch, RateLimited("Locked.", code="busy"), "Stuck")
        with pytest.raises(RateLimited):
            upload(spool)
    assert free.stored(lore) == ["Unrelated."]
    assert spool.waiting("refused") == []

    upload(spool)
    assert "Stuck." in lore.dump()


def test_ingest_pauses_for_as_long_as_it_is_told(lore, spool, monkeypatch):
    add_new_turns = intake.add_new_turns
    pauses = []

    def pause_until_there_is_room(seconds):
        pauses.append(seconds)
        monkeypatch.setattr(intake, "add_new_turns", add_new_turns)

    fail_to_store(monkeypatch, RateLimited("Full.", code="overloaded", retry_after=7))
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=pause_until_there_is_room))
    turn = {"role": "user", "content": "Use cents."}
    call_with_retries(
        Client(), "append_events", {"scopeKey": REPO, "sessionId": "s", "events": [turn]}
    )

    assert pauses == [7]
    assert "Use cents." in lore.dump()
