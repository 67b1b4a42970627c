"""How digests reach the store, and what becomes of them there."""

import json

import pytest
from sqlalchemy import select

from teamlore import Forbidden, NotFound
from teamlore.access.principal import AGENT_CAPABILITIES, Principal
from teamlore.blame.models import LineEdit, LinePosting
from teamlore.common import line_digests
from teamlore.local.arguments import prepare_arguments
from teamlore.transfer.export import export
from teamlore.transfer.importing import import_lines
from teamlore_gateway.registry import OPERATIONS
from tests.blame.conftest import RETRY
from tests.capture.test_uploader import Conversation, upload
from tests.support.harness import AGENT, REPO, Harness
from tests.support.machine import git

FILE = "net/fetch.py"
SESSION = "claude_code:first"
RENAMED = "github.com/acme/gateway"


def stored_digests(lore):
    return lore.rows(select(LineEdit.id)) + lore.rows(select(LinePosting.digest))


def blame_request(lore, project):
    arguments = {"path": FILE, "lines": 3, "cwd": project.folder}
    return prepare_arguments(
        "blame", arguments, salts_of=lambda scope: lore.call("list_line_salts", **scope)
    )


def make_gateway_old(patch):
    for name in ("record_lines", "list_line_salts", "blame"):
        patch.delitem(OPERATIONS, name)


def hook(project, spool):
    conversation = Conversation(spool, project.folder, "first")
    project.write(conversation.log.user("Retry the requests."), FILE, RETRY)
    conversation.say("Thanks.")
    upload(spool)
    return conversation


def test_hooks_send_digests(project, spool):
    hook(project, spool)
    assert project.writer(FILE, 3) == "first"


def test_no_code_is_sent_and_turns_hold_no_digests(project, lore):
    project.with_retries()
    assert "backoff_seconds" not in json.dumps(blame_request(lore, project))
    assert b"backoff_seconds" not in b"".join(export(lore.database))
    edit = lore.call("list_events", sessionId=SESSION)[-1]
    assert edit["metadata"] == {"fact": {"type": "file", "path": FILE, "action": "created"}}


def test_same_line_has_another_digest_in_each_repo(project, lore):
    log = project.with_retries()
    here = set(lore.rows(select(LinePosting.digest)))
    project.ingest(log, repo=RENAMED)
    assert len(set(lore.rows(select(LinePosting.digest)))) == 2 * len(here)
    assert here.isdisjoint(line.hash for line in line_digests.lines_in(RETRY))


def test_digests_are_added_after_an_upgrade_and_nothing_else_changes(project, lore, monkeypatch):
    with monkeypatch.context() as patch:
        make_gateway_old(patch)
        log = project.with_retries()
        with pytest.raises(NotFound, match="too old for blame"):
            project.blame(FILE)
    lore.drain()

    def state():
        return lore.call("list_events", sessionId=SESSION), lore.call("list_checkpoints")

    before = state()
    assert project.writer(FILE, 3) is None
    project.ingest(log)
    lore.drain()
    assert project.writer(FILE, 3) == "first"
    assert state() == before


def test_hooks_work_with_an_older_gateway(project, lore, spool, monkeypatch):
    make_gateway_old(monkeypatch)
    assert hook(project, spool).stored(lore)[-1] == "Thanks."
    assert spool.is_empty()
    assert spool.waiting("refused") == []


def test_purge_erases_digests_for_good(project, lore, tmp_path):
    log = project.with_retries()
    lines = list(export(lore.database))
    lore.call("purge_session", sessionId=SESSION)
    assert stored_digests(lore) == []

    project.ingest(log, repo=REPO)
    import_lines(lore.database, b"".join(lines).splitlines(keepends=True), tmp_path)
    assert stored_digests(lore) == []
    assert project.blame(FILE, 3) == []


def test_retention_erases_digests(project, lore):
    project.with_retries()
    lore.drain()
    assert stored_digests(lore)
    lore.call("prune_raw_events", ttlDays=1)
    assert stored_digests(lore) == []


def test_digests_follow_their_turn_through_a_correction(project, lore):
    project.with_retries()
    prompt, edit = lore.call("list_events", sessionId=SESSION)
    corrected = {"id": prompt["id"], "role": "user", "content": "Retry each fetch three times."}
    lore.call("correct_events", sessionId=SESSION, events=[corrected])
    (found,) = project.blame(FILE, 3)
    assert (found["match"], found["seq"], found["request"]) == ("line", 4, corrected["content"])

    lore.call("correct_events", sessionId=SESSION, remove=[edit["id"]])
    assert stored_digests(lore) == []


def test_fork_is_not_blamed_for_the_edits_that_it_copied(project):
    log = project.with_retries()
    log.common["sessionId"] = "fork"
    for record in log.records:
        record["sessionId"] = "fork"
    project.edit(log.user("Give up loudly."), FILE, "    return None", "    raise GaveUp(url)")
    project.ingest(log)
    assert [project.writer(FILE, line) for line in (3, 6)] == ["first", "fork"]


@pytest.mark.parametrize("is_in_use", [False, True])
def test_digests_survive_export_and_import(project, lore, tmp_path, tmp_path_factory, is_in_use):
    project.with_retries()
    other = Harness(home=tmp_path / "other")
    if is_in_use:
        other.say("Hello.", scopeKey=RENAMED)
    lines = b"".join(export(lore.database)).splitlines(keepends=True)
    for _ in range(2):
        import_lines(other.database, lines, tmp_path_factory.mktemp("scratch"))
    (found,) = other.call("blame", **blame_request(other, project))
    assert (found["match"], found["sessionId"]) == ("line", SESSION)
    assert len(stored_digests(other)) == len(stored_digests(lore))
    other.close()


def test_teammates_clone_of_a_renamed_repo_finds_lines_from_before_and_after(project, lore):
    project.with_retries()
    lore.call("migrate_scope", fromScopeKey=REPO, toScopeKey=RENAMED, dryRun=False)
    git(project.folder, "remote", "set-url", "origin", f"https://{RENAMED}.git")
    second = project.conversation("second")
    project.ingest(project.edit(second, FILE, "    return None", "    raise GaveUp(url)"))

    clone = project.folder.parent / "clone"
    git(project.folder, "clone", "-q", ".", str(clone))
    git(clone, "remote", "set-url", "origin", "git@github.com:acme/gateway.git")
    assert [project.writer(FILE, line, cwd=clone) for line in (3, 6)] == ["first", "second"]


def test_token_learns_nothing_of_a_repo_that_it_may_not_read(project, lore):
    project.with_retries()
    stranger = Principal("stranger", AGENT_CAPABILITIES, scopes=frozenset({f"repo:{RENAMED}"}))
    request = blame_request(lore, project)
    assert lore.call("blame", **request)

    for operation, arguments in (("blame", request), ("list_line_salts", {})):
        refusals = set()
        for key in (REPO, "github.com/acme/none"):
            with pytest.raises(Forbidden) as refusal:
                lore.call(operation, by=stranger, **arguments | {"scopeKey": key})
            refusals.add(refusal.value.message.replace(key, ""))
        assert len(refusals) == 1
        assert lore.call(operation, by=stranger, **arguments | {"scopeKey": RENAMED}) == []


def test_nobody_adds_digests_to_a_teammates_edit(lore):
    fact = {"type": "file", "path": FILE}
    edit = {"id": "e", "role": "tool", "content": "Edited", "metadata": {"fact": fact}}
    lore.call("append_events", by=AGENT, sessionId="s", events=[edit])
    lines = {"sessionId": "s", "salt": "0" * 16, "edits": [{"id": "e", "hunks": [{"added": [1]}]}]}

    teammate = Principal("teammate", AGENT_CAPABILITIES)
    counts = [lore.call("record_lines", by=by, **lines)["added"] for by in (teammate, AGENT, AGENT)]
    assert counts == [0, 1, 0]
