"""Which conversation edited which file."""

import json
import unicodedata
from datetime import UTC, datetime

import pytest
from sqlalchemy import select

from teamlore.evidence.edits import sessions_that_edited
from teamlore.evidence.models import FileEdit
from teamlore.scopes import tree
from teamlore.scopes.models import ScopeType
from teamlore.transfer.export import export
from teamlore.transfer.importing import import_lines
from tests.support.edits import edit, edit_event
from tests.support.harness import REPO, Harness


def editors(lore, path, repo=REPO):
    with lore.database.read() as tx:
        scope = tree.find(tx, tree.ScopeName(ScopeType.REPO, repo, None))
        found = sessions_that_edited(tx, [scope.id], path)
    return [(last.external_id, last.branch, last.seq) for last in found]


def test_each_conversation_is_listed_with_its_last_edit_newest_first(lore):
    edit(lore, "new", "src/app.py", branch="b", at="2025-03-02T00:00:00Z")
    edit(lore, "old", "src/app.py", branch="main", at="2025-03-01T00:00:00Z")
    edit(lore, "old", "src/app.py", "README.md", branch="a", at="2025-03-01T01:00:00Z")

    assert editors(lore, "src/app.py") == [("new", "b", 1), ("old", "a", 2)]


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ("app.py", {"root", "nested"}),
        ("/app.py", {"root"}),
        ("web/app.py", {"nested"}),
        (".\\src\\web\\app.py", {"nested"}),
        ("eb/app.py", set()),
        ("APP.py", set()),
        ("src", {"nested", "accent"}),
        ("web/", {"nested"}),
        ("/web/", set()),
        ("/src/", {"nested", "accent"}),
        ("s_c", set()),
        (".", {"root", "nested", "accent"}),
        ("größe.py", {"accent"}),
    ],
)
def test_path_may_be_an_ending_or_a_folder(lore, asked, expected):
    edit(lore, "root", "./app.py")
    edit(lore, "nested", "src/web/app.py")
    edit(lore, "accent", unicodedata.normalize("NFD", "src/größe.py"))
    edit(lore, "outside", "/tmp/app.py", "~/app.py", "../app.py", "C:\\app.py", "x" * 5_000)

    assert {name for name, _, _ in editors(lore, asked)} == expected


def test_wrong_clock_gives_no_edit_in_the_future(lore):
    edit(lore, "s1", "app.py", at="2999-01-01T00:00:00Z")
    assert lore.rows(select(FileEdit.at))[0] <= datetime.now(UTC)


def test_purge_and_retention_erase_edits(lore):
    edit(lore, "purged", "app.py")
    edit(lore, "aged", "app.py")
    edit(lore, "aged", "secret.py", at="2020-01-01T00:00:00Z")

    lore.call("purge_session", sessionId="purged")
    lore.call("submit_distill_job", sessionId="aged")
    lore.drain()
    lore.call("prune_raw_events", ttlDays=30)

    assert editors(lore, ".") == [("aged", None, 1)]


def test_correction_replaces_an_edit(lore):
    events = [edit_event("wrong.py", id="a"), edit_event("kept.py", id="b")]
    lore.call("append_events", sessionId="s1", events=events, branch="fix")

    lore.call("correct_events", sessionId="s1", events=[edit_event("right.py", id="a")])

    assert editors(lore, "wrong.py") == []
    assert editors(lore, "right.py") == [("s1", "fix", 3)]
    assert editors(lore, "kept.py") == [("s1", "fix", 4)]


def test_edits_follow_a_renamed_repo(lore):
    edit(lore, "s1", "app.py")
    renamed = "github.com/acme/new"
    lore.call("migrate_scope", fromScopeKey=REPO, toScopeKey=renamed, dryRun=False)
    assert editors(lore, "app.py", renamed) == [("s1", None, 1)]


def as_of_schema_0013(lines):
    header, *records, _ = map(json.loads, lines)
    kept = [record for record in records if record["table"] in ("scopes", "scope_aliases")]
    kept += [record for record in records if record["table"] in ("sessions", "events")]
    for record in kept:
        record["row"].pop("shared_at", None)
    older = [header | {"schema": "0013"}, *kept, {"end": len(kept)}]
    return [json.dumps(record).encode() for record in older]


@pytest.mark.parametrize("is_older", [False, True])
@pytest.mark.parametrize("is_merged", [False, True])
def test_import_brings_edits(lore, tmp_path, is_older, is_merged):
    other = Harness(home=tmp_path / "other")
    edit(other, "shared", "first.py", "./app.py", "/tmp/app.py", at="2025-01-02T00:00:00Z")
    edit(other, "theirs", "src/app.py", branch="fix", at="2025-01-01T00:00:00Z")
    lines = b"".join(export(other.database)).splitlines()
    other.close()
    if is_merged:
        lore.say("Hello.", session="shared")

    import_lines(lore.database, as_of_schema_0013(lines) if is_older else lines, tmp_path)

    shared_seq = 3 if is_merged else 2
    assert editors(lore, "app.py") == [("shared", None, shared_seq), ("theirs", "fix", 1)]
