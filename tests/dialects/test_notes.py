"""The Markdown layer: its tools, its checks and review."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from teamlore_cli.commands import notes as notes_command
from teamlore_cli.notes import fetching, proposing, reviewing, staging
from teamlore_cli.notes.folder import Folder
from teamlore_cli.notes.rejection import Rejection
from teamlore_cli.notes.requests import read_proposal
from teamlore_cli.notes.status import read_status
from tests.support.machine import commit, git
from tests.support.mcp_client import over_stdio
from tests.support.notes import PITFALLS

USER = [{"type": "user", "ref": "a meeting"}]
TOKEN = "ghp_" + "a1B2" * 9
ALLOWED = '<!-- @secret-scan: allow reason="a format" -->\n{}\n<!-- @secret-scan: end -->'
LABELS = "**Date:** 2026-05-27\n**Status:** active\n**Confidence:** confirmed"


def decision(title="Use Postgres", words="It holds the ledger.", **fields):
    anchor = title.lower().replace(" ", "-")
    operation = {
        "operation": "append_section",
        "path": "decisions.md",
        "heading": title,
        "heading_level": 2,
        "content": f"## {title}\n<!-- @id: {anchor} -->\n\n{LABELS}\n\n{words}\n",
    }
    return {"intent": "record_decision", "sources": USER, "operations": [operation | fields]}


def decision_citing(file):
    return decision() | {"sources": [{"type": "file", "ref": file}]}


def pitfall(content="- New.", kind="append_to_section", **fields):
    operation = {
        "operation": kind,
        "path": "pitfalls.md",
        "section_id": "auth-pitfalls",
        "content": content,
    }
    return {"intent": "add_pitfall", "operations": [operation | fields]}


def note(content="Notes.", path="local/current.main.md", intent="update_current", **fields):
    operation = {"operation": "create_file", "path": path, "content": content}
    return {"intent": intent, "operations": [operation | fields]}


def archiving(path="archive/new.md", kind="remove_section"):
    request = pitfall(kind=kind, archive_path=path, replacement="## Auth\nMoved.")
    return request | {"intent": "archive_stale"}


def combined(first, second):
    """Return a request with the first one's intent and the operations of both."""
    return {"intent": first["intent"], "operations": first["operations"] + second["operations"]}


def propose(folder, request):
    return proposing.propose(folder, read_proposal(request))


def stage(folder, request):
    return propose(folder, request)["staging_id"]


def rejection_code(action, *arguments, **options):
    with pytest.raises(Rejection) as rejection:
        action(*arguments, **options)
    return rejection.value.code


def snapshot(folder):
    """Return the bytes of every file in and beside the checkout."""
    files = folder.root.parent.rglob("*")
    return {file: file.read_bytes() for file in files if file.is_file() and file.name != "lock"}


def run_notes(*arguments):
    """Run `teamlore notes` in this process, and return what it prints."""
    result = CliRunner().invoke(notes_command.app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.slow
@pytest.mark.anyio
async def test_every_example_of_the_seed(shared_laptop, folder, monkeypatch):
    async def call(name, **arguments):
        return (await client.call_tool(name, arguments)).structured_content

    subfolder = folder.root / "sub"
    subfolder.mkdir()
    async with over_stdio(shared_laptop, "--profile", "markdown", cwd=subfolder) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert names == ["memory_fetch_context", "memory_propose_update", "memory_status"]

        await call("memory_propose_update", **note("Halfway through."))
        pack = await call("memory.fetch_context")
        assert [file["path"] for file in pack["included_files"]] == [
            "local/current.main.md",
            "local/current.shared.md",
            "conventions.md",
            "index.md",
        ]
        assert pack["context"].startswith("<!-- @file: local/current.main.md -->\nHalfway through.")

        staged = await call(
            "memory.propose_update", **decision(), rationale="use postgres", confidence="confirmed"
        )
        assert staged["staging_id"].endswith("-record-decision-use-postgres")
        assert staged["status"] == "staged"
        assert staged["staging_ttl_seconds"] == 604_800

        log = note("# Day\n", path="_", intent="session_log", if_exists="append")
        logged = await call("memory.propose_update", **log)
        assert logged["files"] == [f"sessions/{datetime.now(UTC):%Y-%m-%d}.md"]

        added = await call("memory.propose_update", **pitfall("- Safari ≥17 drops it.\n"))
        assert added["affected_sections"] == [
            {"file": "pitfalls.md", "section_id": "auth-pitfalls"}
        ]
        expected = PITFALLS.replace("Old.\r\n", "Old.\r\n- Safari ≥17 drops it.\r\n")
        assert folder.read("pitfalls.md") == expected

        refused = await call("memory.propose_update", **pitfall(TOKEN))
        assert refused["reason"] == "secret_detected"
        assert refused["findings"][0]["type"] == "github_token"
        assert TOKEN not in json.dumps(refused)
        allowed = await call("memory.propose_update", **pitfall(ALLOWED.format(TOKEN)))
        assert allowed["status"] == "applied"

        status = await call("memory.status")
        assert [summary["id"] for summary in status["staged_updates"]] == [staged["staging_id"]]
        assert status["security"]["allowlisted_regions"] == 1
        assert status["git"]["ignored_local_state"]

        with monkeypatch.context() as patch:
            patch.chdir(folder.root)
            assert "+It holds the ledger." in run_notes("review", "--latest", "--diff")
        run_notes("apply", staged["staging_id"][:15], "--root", str(folder.root))
        commit(folder.root, {})
        pack = await call("memory.fetch_context", query="ledgers")
        assert "<!-- @file: decisions.md @id: use-postgres score: " in pack["context"]

    lore = shared_laptop.client()
    here = {"cwd": str(folder.root)}
    (hit,) = lore.call("search", here, query="ledger")
    assert hit["memory"]["cites"]["commit"] == git(folder.root, "rev-parse", "HEAD")
    assert "Use Postgres: It holds the ledger." in lore.call("get_briefing", here)["text"]
    recalled = lore.call("cx_recall", query="ledger", scope={"kind": "cwd_inferred", **here})
    (entry,) = recalled["entries"]
    assert entry["kind"] == "decision"


REJECTED = [
    ("invalid_intent", note(intent="other")),
    ("no_operations", {"intent": "add_pitfall"}),
    ("invalid_operation", pitfall(kind="erase")),
    ("validation_failed", pitfall(" ")),
    ("validation_failed", pitfall(heading_level="two")),
    ("validation_failed", pitfall("## Breaks out")),
    ("validation_failed", pitfall("# x", "replace_section_content")),
    ("validation_failed", decision(content="## Use Postgres\nNo labels.")),
    ("validation_failed", note(path="decisions.md", if_exists="append")),
    ("validation_failed", combined(decision(), pitfall())),
    ("invalid_path", note(path="")),
    ("invalid_path", note(path="/x.md")),
    ("invalid_path", note(path="../x.md")),
    ("invalid_path", note(path="local/../decisions.md")),
    ("invalid_path", note(path="meta/lock")),
    ("invalid_path", archiving("archive/../../x.md")),
    ("unknown_category", note(path="notes.txt")),
    ("server_managed_category", note(path="index.md")),
    (
        "write_once_violation",
        note(path="archive/old.md", intent="archive_stale", if_exists="replace"),
    ),
    ("archive_exists", archiving("archive/old.md")),
    ("plan_failed", pitfall(section_id="none")),
    ("plan_failed", note(path="local/current.shared.md")),
    ("plan_failed", combined(pitfall(), pitfall(section_id="x"))),
    ("invalid_markdown", pitfall("```\nunclosed")),
    ("invalid_markdown", decision("Decisions")),
    ("allowlist_parse_error", note(ALLOWED.replace("a format", ""))),
    ("allowlist_parse_error", note(ALLOWED.format(ALLOWED))),
    ("allowlist_limit_exceeded", note(ALLOWED.format("x " * 300))),
    ("secret_detected", note("q8Zr2LmX0vTb7YhNc4KdW9sPa1EfG6uJo3Ri5")),
    ("secret_detected", decision() | {"rationale": TOKEN}),
    ("pii_detected", note("078-05-1120 and 4111 1111 1111 1111")),
    ("provenance_violation", decision() | {"sources": []}),
    ("provenance_violation", decision() | {"sources": [*USER, {"type": "inference"}]}),
    ("provenance_violation", decision_citing("no.go")),
    ("provenance_violation", decision_citing("..")),
    ("provenance_violation", decision_citing("")),
]


def test_each_rejection_has_its_reason_and_writes_nothing(folder):
    before = snapshot(folder)
    for reason, request in REJECTED:
        assert rejection_code(propose, folder, request) == reason, request
        assert snapshot(folder) == before

    harmless_numbers = note("From 2026-05-27 2026-05-28, at 1779840000009.")
    assert propose(folder, harmless_numbers)["status"] == "applied"


def test_no_link_is_followed(folder, tmp_path):
    (tmp_path / "outside.md").write_text("## Outside\nzebra\n")
    (folder.path / "local/current.main.md").symlink_to(folder.path / "decisions.md")
    (folder.path / "modules/out.md").symlink_to(tmp_path / "outside.md")
    (folder.path / "sessions").symlink_to(tmp_path)
    for request in (note(if_exists="append"), note(intent="session_log")):
        with pytest.raises(Rejection, match="symbolic link"):
            propose(folder, request)
    assert "zebra" not in fetching.fetch(folder, fetching.Fetch(query="zebra"))["context"]


def test_routes_follow_the_manifest(folder):
    assert propose(folder, pitfall("Other.", "replace_section_content"))["status"] == "staged"

    approval = {"decisions": "apply", "pitfalls_replace": "apply", "current": "server_only"}
    (folder.path / "meta/manifest.yaml").write_text(json.dumps({"updates": {"approval": approval}}))
    assert propose(folder, decision())["status"] == "applied"
    assert propose(folder, archiving())["status"] == "staged"
    with pytest.raises(Rejection, match="no agent"):
        propose(folder, note())


def test_two_staged_appends_and_an_edit_by_hand_all_survive(folder):
    commit(folder.root, {"db.go": ""})
    sources = {"sources": [{"type": "file", "ref": "db.go:12"}]}
    first = stage(folder, decision("One") | sources)
    second = stage(folder, decision("Two") | sources)
    with (folder.path / "decisions.md").open("a") as file:
        file.write("\nBy hand.")

    reviewing.apply(folder, first)
    reviewing.apply(folder, second)

    decisions = folder.read("decisions.md")
    assert "By hand." in decisions
    assert "## One" in decisions
    assert "## Two" in decisions
    assert "`two`: Two" in folder.read("index.md")
    assert staging.ids(folder) == []


def test_drift_rebase_and_sweep(folder):
    by_heading = pitfall("## Auth\nRewritten.", "replace_section", section_id=None, heading="Auth")
    rewrite = stage(folder, by_heading)
    doomed = stage(folder, archiving(kind="archive_section"))
    propose(folder, pitfall())
    summaries = read_status(folder)["staged_updates"]
    assert [summary["drift_detected"] for summary in summaries] == [True, True]

    assert rejection_code(reviewing.apply, folder, rewrite) == "target_drift"
    assert rejection_code(reviewing.rebase, folder, rewrite, force=False) == "force_required"
    reviewing.rebase(folder, rewrite, force=True)
    reviewing.apply(folder, rewrite)
    assert folder.read("pitfalls.md") == PITFALLS.replace("\r\n- Old.", "Rewritten.")
    assert rejection_code(reviewing.apply, folder, rewrite) == "staging_not_found"

    (folder.path / "pitfalls.md").write_text("# Pitfalls\n")
    assert rejection_code(reviewing.rebase, folder, doomed, force=True) == "unresolvable_drift"
    assert reviewing.sweep(folder, None, dry_run=False)["expired"] == []
    assert reviewing.sweep(folder, 0, dry_run=False)["expired"] == [doomed]
    assert json.loads(folder.read(reviewing.REJECTION_LOG))["reason"] == "ttl_expired"


def test_commands_say_what_is_staged_and_what_they_did(folder, monkeypatch):
    monkeypatch.chdir(folder.root)
    request = pitfall("Other.", "replace_section_content") | {"rationale": "Shorter."}
    staging_id = stage(folder, request)
    assert run_notes("rebase", "--latest") == "It has not drifted.\n"

    propose(folder, pitfall())
    listed_id, headline, rationale = run_notes("review").splitlines()
    assert listed_id == staging_id
    assert headline.startswith("  add_pitfall on pitfalls.md, ")
    assert headline.endswith(" old, drifted")
    assert rationale == "  Shorter."
    assert "Changed since: pitfalls.md auth-pitfalls" in run_notes("review", "--latest")
    assert run_notes("rebase", "--latest", "--force") == "Rebased. Review it again.\n"

    assert run_notes("sweep", "--ttl", "1h30m") == "Discarded 0 proposals.\n"
    would_sweep = run_notes("sweep", "--ttl", "0", "--dry-run")
    assert would_sweep == f"Would discard 1 proposal.\n{staging_id}\n"
    rejected = json.loads(run_notes("reject", "--latest", "--json"))
    assert rejected == {"status": "rejected_by_user", "staging_id": staging_id}
    assert run_notes("status") == (
        "3 files of lasting notes, 1 archived, and 0 session logs.\nNothing is staged.\n"
    )


@pytest.mark.parametrize(
    ("operations", "by_hand"),
    [
        (
            [
                {
                    "operation": "replace_section",
                    "section_id": "x",
                    "if_missing": "append",
                    "content": "## X",
                }
            ],
            "## X\nMine.\n",
        ),
        (
            [{"operation": "append_to_section", "section_id": "errors", "content": "More."}],
            "## Web\n### Errors\n",
        ),
        (
            [
                {"operation": "rename_heading", "heading": "API", "new_heading": "B"},
                {"operation": "replace_section_content", "heading": "B", "content": "New."},
            ],
            "## API\nMine.\n",
        ),
    ],
)
def test_edit_by_hand_is_never_overwritten_or_mistaken(folder, operations, by_hand):
    file = folder.path / "modules/m.md"
    text = "## API\n### Errors\n"
    file.write_text(text)
    on_the_file = [operation | {"path": "modules/m.md"} for operation in operations]
    propose(folder, {"intent": "refresh_module", "sources": USER, "operations": on_the_file})

    file.write_text(by_hand + text)
    with pytest.raises(Rejection, match="target has changed"):
        reviewing.apply(folder, None)


def test_notes_of_a_branch_are_found_under_its_own_name(folder):
    git(folder.root, "checkout", "-qb", "fix/Log_in")
    path = "local/current.fix/Log_in.md"
    propose(folder, note("## A\n\nOld.", path))
    propose(folder, note("New.", path, operation="replace_section_content", heading="A"))
    assert "## A\n\nNew.\n" in fetching.fetch(folder, fetching.Fetch())["context"]


def test_damaged_files_are_named_and_swept(folder):
    (folder.path / "staging/junk").mkdir(parents=True)
    (folder.path / "staging/junk/proposal.json").write_text("{")
    assert reviewing.sweep(folder, 0, dry_run=False)["expired"] == ["junk"]

    (folder.path / "meta/manifest.yaml").write_text("created: 2026-13-45")
    with pytest.raises(Rejection, match=r"manifest\.yaml is not YAML"):
        read_status(folder)


def test_proposal_that_the_original_staged_applies(folder):
    directory = folder.path / "staging/20260527T143012-record-decision"
    directory.mkdir(parents=True)
    envelope = {
        "staged_at": "2026-05-27T14:30:12Z",
        "request": decision() | {"owner": {"id": "", "kind": ""}, "confidence": ""},
        "routing": {"mode": "stage"},
    }
    (directory / "proposal.json").write_text(json.dumps(envelope))
    (directory / "target-checksums.json").write_text(
        '[{"path":"decisions.md","policy":"require_file_present"}]'
    )
    assert reviewing.apply(folder, None)["files"] == ["decisions.md"]


def test_concurrent_writers_lose_nothing_and_a_held_lock_is_a_reason(folder, monkeypatch):
    def add_item(number):
        propose(folder, pitfall(f"- Item {number}."))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add_item, range(16)))
    assert folder.read("pitfalls.md").count("- Item") == 16

    monkeypatch.setattr("teamlore_cli.notes.folder.LOCK_SECONDS", 0)
    with folder.locked(), pytest.raises(Rejection, match="Another process"):
        propose(folder, pitfall())


def apply_and_die_before_the_index(folder, staging_id):
    """Run in a forked child. Its exit status is 0 only if it died at that point."""
    put = Folder._write_file

    def put_or_die(self, path, text):
        if path == "index.md":
            os._exit(0)
        put(self, path, text)

    Folder._write_file = put_or_die
    reviewing.apply(folder, staging_id)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_process_that_dies_between_two_files_leaves_neither(folder):
    staging_id = stage(folder, archiving())
    before = snapshot(folder)

    child = os.fork()
    if child == 0:
        # Whatever goes wrong, the child must not go on as a second pytest.
        try:
            apply_and_die_before_the_index(folder, staging_id)
        finally:
            os._exit(1)
    _, exit_status = os.waitpid(child, 0)
    assert exit_status == 0
    assert snapshot(folder) != before

    # Whatever takes the lock next rolls the write back.
    read_status(folder)
    assert snapshot(folder) == before
    reviewing.apply(folder, staging_id)
    assert folder.read("archive/new.md").startswith("## Auth\r\n")


def test_pack_keeps_its_budget_and_favours_a_scope(folder):
    colours = {"modules/a.md": "red", "modules/b.md": "blue", "archive/c.md": "green"}
    for path, colour in colours.items():
        (folder.path / path).write_text(f"## Cache\nThe cache is {colour}.\n")

    def fetch(**arguments):
        pack = fetching.fetch(folder, fetching.Fetch(query="caches", **arguments))
        assert pack["context_metadata"]["budget_used"] == len(pack["context"])
        assert len(pack["context"]) <= arguments.get("budget", 24_000)
        return pack

    def matching_paths(pack):
        _shared_notes, *matches = pack["included_files"]
        return [file["path"] for file in matches]

    scoped = fetch(scope=["b.md"])
    assert matching_paths(scoped) == ["modules/b.md", "modules/a.md", "archive/c.md"]
    assert scoped["omitted"] == []

    small = fetch(exclude_archive=True, budget=200)
    assert matching_paths(small) == ["modules/a.md"]
    assert len(small["omitted"]) == 1
