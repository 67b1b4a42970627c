"""The Markdown layer: its tools, its checks and review."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from teamlore_cli.notes import fetching, proposing, reviewing, staging, status
from teamlore_cli.notes.folder import Folder
from teamlore_cli.notes.rejection import Rejection
from teamlore_cli.notes.requests import read_proposal
from tests.support.machine import commit, git
from tests.support.mcp_client import over_stdio
from tests.support.notes import PITFALLS

USER = [{"type": "user", "ref": "a meeting"}]
TOKEN = "ghp_" + "a1B2" * 9
ALLOWED = '<!-- @secret-scan: allow reason="a format" -->\n{}\n<!-- @secret-scan: end -->'


def decision(title="Use Postgres", words="It holds the ledger.", **fields):
    labels = "**Date:** 2026-05-27\n**Status:** active\n**Confidence:** confirmed"
    content = (
        f"## {title}\n<!-- @id: {title.lower().replace(' ', '-')} -->\n\n{labels}\n\n{words}\n"
    )
    operation = {
        "operation": "append_section",
        "path": "decisions.md",
        "heading": title,
        "heading_level": 2,
    }
    return {
        "intent": "record_decision",
        "sources": USER,
        "operations": [operation | {"content": content} | fields],
    }


def pitfall(content="- New.", operation="append_to_section", **fields):
    own = {
        "operation": operation,
        "path": "pitfalls.md",
        "section_id": "auth-pitfalls",
        "content": content,
    }
    return {"intent": "add_pitfall", "operations": [own | fields]}


def note(content="Notes.", path="local/current.main.md", intent="update_current", **fields):
    return {
        "intent": intent,
        "operations": [{"operation": "create_file", "path": path, "content": content} | fields],
    }


def propose(folder, request):
    return proposing.propose(folder, read_proposal(request))


def files(folder):
    return {
        f: f.read_bytes() for f in folder.root.parent.rglob("*") if f.is_file() and f.name != "lock"
    }


@pytest.mark.anyio
async def test_every_example_of_the_seed(shared_laptop, folder):
    async def call(name, **arguments):
        return (await client.call_tool(name, arguments)).structured_content

    (folder.root / "sub").mkdir()
    async with over_stdio(
        shared_laptop, "--profile", "markdown", cwd=folder.root / "sub"
    ) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert names == ["memory_fetch_context", "memory_propose_update", "memory_status"]
        await call("memory_propose_update", **note("Halfway through."))
        pack = await call("memory.fetch_context")
        assert [each["path"] for each in pack["included_files"]] == [
            "local/current.main.md", "local/current.shared.md", "conventions.md", "index.md"
        ]  # fmt: skip
        assert pack["context"].startswith("<!-- @file: local/current.main.md -->\nHalfway through.")

        staged = await call(
            "memory.propose_update", **decision(), rationale="use postgres", confidence="confirmed"
        )
        assert staged["staging_id"].endswith("-record-decision-use-postgres")
        assert (staged["status"], staged["staging_ttl_seconds"]) == ("staged", 604_800)
        logged = await call(
            "memory.propose_update", **note("# Day\n", "_", "session_log", if_exists="append")
        )
        assert logged["files"] == [f"sessions/{datetime.now(UTC):%Y-%m-%d}.md"]
        added = await call("memory.propose_update", **pitfall("- Safari ≥17 drops it.\n"))
        assert added["affected_sections"] == [
            {"file": "pitfalls.md", "section_id": "auth-pitfalls"}
        ]
        assert folder.read("pitfalls.md") == PITFALLS.replace(
            "Old.\r\n", "Old.\r\n- Safari ≥17 drops it.\r\n"
        )
        refused = await call("memory.propose_update", **pitfall(TOKEN))
        assert (refused["reason"], refused["findings"][0]["type"]) == (
            "secret_detected",
            "github_token",
        )
        assert TOKEN not in json.dumps(refused)
        assert (await call("memory.propose_update", **pitfall(ALLOWED.format(TOKEN))))[
            "status"
        ] == "applied"
        state = await call("memory.status")
        assert [each["id"] for each in state["staged_updates"]] == [staged["staging_id"]]
        assert state["security"]["allowlisted_regions"] == 1
        assert state["git"]["ignored_local_state"]

        shown = shared_laptop.run("notes", "review", "--latest", "--diff", cwd=folder.root).stdout
        assert "+It holds the ledger." in shown
        shared_laptop.run("notes", "apply", staged["staging_id"][:15], "--root", folder.root)
        commit(folder.root, {})
        pack = await call("memory.fetch_context", query="ledgers")
        assert "<!-- @file: decisions.md @id: use-postgres score: " in pack["context"]

    lore, here = shared_laptop.client(), {"cwd": str(folder.root)}
    (hit,) = lore.call("search", here, query="ledger")
    assert hit["memory"]["cites"]["commit"] == git(folder.root, "rev-parse", "HEAD")
    assert "Use Postgres: It holds the ledger." in lore.call("get_briefing", here)["text"]
    (row,) = lore.call("cx_recall", query="ledger", scope={"kind": "cwd_inferred", **here})[
        "entries"
    ]
    assert row["kind"] == "decision"


def archiving(path="archive/new.md", operation="remove_section"):
    return pitfall(operation=operation, archive_path=path, replacement="## Auth\nMoved.") | {
        "intent": "archive_stale"
    }


REJECTED = [
    ("invalid_intent", note(intent="other")),
    ("no_operations", {"intent": "add_pitfall"}),
    ("invalid_operation", pitfall(operation="erase")),
    ("validation_failed", pitfall(" ")),
    ("validation_failed", pitfall(heading_level="two")),
    ("validation_failed", pitfall("## Breaks out")),
    ("validation_failed", pitfall("# x", "replace_section_content")),
    ("validation_failed", decision(content="## Use Postgres\nNo labels.")),
    ("validation_failed", note(path="decisions.md", if_exists="append")),
    (
        "validation_failed",
        {
            "intent": "record_decision",
            "operations": decision()["operations"] + pitfall()["operations"],
        },
    ),
    *(
        ("invalid_path", note(path=path))
        for path in ("", "/x.md", "../x.md", "local/../decisions.md", "meta/lock")
    ),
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
    (
        "plan_failed",
        {
            "intent": "add_pitfall",
            "operations": pitfall()["operations"] + pitfall(section_id="x")["operations"],
        },
    ),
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
    *(
        ("provenance_violation", decision() | {"sources": [{"type": "file", "ref": ref}]})
        for ref in ("no.go", "..", "")
    ),
]


def test_each_rejection_has_its_reason_and_writes_nothing(folder):
    before = files(folder)
    for reason, request in REJECTED:
        with pytest.raises(Rejection) as rejection:
            propose(folder, request)
        assert rejection.value.code == reason, request
        assert files(folder) == before
    assert (
        propose(folder, note("From 2026-05-27 2026-05-28, at 1779840000009."))["status"]
        == "applied"
    )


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
    rules = {
        "updates": {
            "approval": {
                "decisions": "apply",
                "pitfalls_replace": "apply",
                "current": "server_only",
            }
        }
    }
    (folder.path / "meta/manifest.yaml").write_text(json.dumps(rules))
    assert propose(folder, decision())["status"] == "applied"
    assert propose(folder, archiving())["status"] == "staged"
    with pytest.raises(Rejection, match="no agent"):
        propose(folder, note())


def test_two_staged_appends_and_an_edit_by_hand_all_survive(folder):
    commit(folder.root, {"db.go": ""})
    sources = {"sources": [{"type": "file", "ref": "db.go:12"}]}
    names = [propose(folder, decision(title) | sources)["staging_id"] for title in ("One", "Two")]
    with (folder.path / "decisions.md").open("a") as file:
        file.write("\nBy hand.")
    for name in names:
        reviewing.apply(folder, name)
    assert [each in folder.read("decisions.md") for each in ("By hand.", "## One", "## Two")] == [
        True
    ] * 3
    assert ("`two`: Two" in folder.read("index.md"), staging.ids(folder)) == (True, [])


def test_drift_rebase_and_sweep(folder):
    def reason(act, **options):
        with pytest.raises(Rejection) as rejection:
            act(folder, name, **options)
        return rejection.value.code

    by_heading = {"section_id": None, "heading": "Auth"}
    name = propose(folder, pitfall("## Auth\nRewritten.", "replace_section", **by_heading))[
        "staging_id"
    ]
    doomed = propose(folder, archiving(operation="archive_section"))["staging_id"]
    propose(folder, pitfall())
    assert [each["drift_detected"] for each in status.status(folder)["staged_updates"]] == [
        True,
        True,
    ]
    assert (reason(reviewing.apply), reason(reviewing.rebase, force=False)) == (
        "target_drift",
        "force_required",
    )
    reviewing.rebase(folder, name, force=True)
    reviewing.apply(folder, name)
    assert folder.read("pitfalls.md") == PITFALLS.replace("\r\n- Old.", "Rewritten.")
    assert reason(reviewing.apply) == "staging_not_found"

    name = doomed
    (folder.path / "pitfalls.md").write_text("# Pitfalls\n")
    assert reason(reviewing.rebase, force=True) == "unresolvable_drift"
    assert reviewing.sweep(folder, None, dry_run=False)["expired"] == []
    assert reviewing.sweep(folder, 0, dry_run=False)["expired"] == [doomed]
    assert json.loads(folder.read(reviewing.REJECTIONS))["reason"] == "ttl_expired"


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
    (file := folder.path / "modules/m.md").write_text(text := "## API\n### Errors\n")
    own = [each | {"path": "modules/m.md"} for each in operations]
    propose(folder, {"intent": "refresh_module", "sources": USER, "operations": own})
    file.write_text(by_hand + text)
    with pytest.raises(Rejection, match="target has changed"):
        reviewing.apply(folder, None)


def test_notes_of_a_branch_are_found_under_its_own_name(folder):
    git(folder.root, "checkout", "-qb", "fix/Log_in")
    propose(folder, note("## A\n\nOld.", "local/current.fix/Log_in.md"))
    propose(
        folder,
        note(
            "New.", "local/current.fix/Log_in.md", operation="replace_section_content", heading="A"
        ),
    )
    assert "## A\n\nNew.\n" in fetching.fetch(folder, fetching.Fetch())["context"]


def test_damaged_files_are_named_and_swept(folder):
    (folder.path / "staging/junk").mkdir(parents=True)
    (folder.path / "staging/junk/proposal.json").write_text("{")
    assert reviewing.sweep(folder, 0, dry_run=False)["expired"] == ["junk"]
    (folder.path / "meta/manifest.yaml").write_text("created: 2026-13-45")
    with pytest.raises(Rejection, match=r"manifest\.yaml is not YAML"):
        status.status(folder)


def test_proposal_that_the_original_staged_applies(folder):
    place = folder.path / "staging/20260527T143012-record-decision"
    place.mkdir(parents=True)
    request = decision() | {"owner": {"id": "", "kind": ""}, "confidence": ""}
    envelope = {
        "staged_at": "2026-05-27T14:30:12Z",
        "request": request,
        "routing": {"mode": "stage"},
    }
    (place / "proposal.json").write_text(json.dumps(envelope))
    (place / "target-checksums.json").write_text(
        '[{"path":"decisions.md","policy":"require_file_present"}]'
    )
    assert reviewing.apply(folder, None)["files"] == ["decisions.md"]


def test_concurrent_writers_lose_nothing_and_a_held_lock_is_a_reason(folder, monkeypatch):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: propose(folder, pitfall(f"- Item {number}.")), range(16)))
    assert folder.read("pitfalls.md").count("- Item") == 16
    monkeypatch.setattr("teamlore_cli.notes.folder.LOCK_SECONDS", 0)
    with folder.locked(), pytest.raises(Rejection, match="Another process"):
        propose(folder, pitfall())


@pytest.mark.filterwarnings("ignore:.*fork")
def test_process_that_dies_between_two_files_leaves_neither(folder):
    name, before = propose(folder, archiving())["staging_id"], files(folder)
    if not (child := os.fork()):
        put = Folder._put
        Folder._put = lambda self, path, text: (
            os._exit(0) if path == "index.md" else put(self, path, text)
        )
        try:
            reviewing.apply(folder, name)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert files(folder) != before
    status.status(folder)
    assert files(folder) == before
    reviewing.apply(folder, name)
    assert (folder.read("archive/new.md") or "").startswith("## Auth\r\n")


def test_pack_keeps_its_budget_and_favours_a_scope(folder):
    for path, words in (
        ("modules/a.md", "red"),
        ("modules/b.md", "blue"),
        ("archive/c.md", "green"),
    ):
        (folder.path / path).write_text(f"## Cache\nThe cache is {words}.\n")

    def paths(**asked):
        pack = fetching.fetch(folder, fetching.Fetch(query="caches", **asked))
        assert (
            len(pack["context"])
            == pack["context_metadata"]["budget_used"]
            <= asked.get("budget", 24_000)
        )
        return [each["path"] for each in pack["included_files"]][1:], len(pack["omitted"])

    assert paths(scope=["b.md"]) == (["modules/b.md", "modules/a.md", "archive/c.md"], 0)
    assert paths(exclude_archive=True, budget=200) == (["modules/a.md"], 1)
