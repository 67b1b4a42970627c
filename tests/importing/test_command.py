"""`teamlore import` on the data of other memory systems, against a real gateway."""

import contextlib
import sqlite3

import httpx
import pytest

from tests.importing import samples
from tests.importing.samples import (
    APRIL,
    MARCH,
    SECRET,
    contextforge_database,
    event_row,
    json_lines,
    memory_row,
    state_of,
    write_folder,
)
from tests.support.machine import new_checkout


@pytest.fixture
def call(shared_laptop):
    return shared_laptop.client().call


def left_out(report):
    return {entry["what"]: entry["count"] for entry in report["leftOut"]}


def test_contextforge_database_is_previewed_and_imported_once(shared_laptop, call, tmp_path):
    repo = "github.com/acme/forge"
    tags = '["money"]'
    database = contextforge_database(
        tmp_path / "contextforge.db",
        memories=[
            memory_row(repo, "cents", "Use cents.", category="decision", tags_json=tags),
            memory_row(repo, "old", "Use floats.", status="inactive", later_column=1),
            memory_row(repo, "empty", " "),
            memory_row(repo, "deploy", f"Deploy with {SECRET}.", importance=2.6),
            memory_row("global", "tabs", "Use tabs.", scope_type="shared"),
            memory_row("laptop", "port", "Port 81 is mine.", scope_type="local"),
        ],
        raw_events=[
            event_row(repo, "claude_code:a", "user", "Why?", claudeUuid="u1", timestamp=MARCH),
            event_row(repo, "claude_code:a", "tool_result", "Output."),
            event_row(repo, "claude_code:a", "assistant", "Because."),
            event_row(repo, "codex:captured", "user", "Said once."),
        ],
        checkpoints=[{"id": "c1"}],
        later_table=[{"id": 1}, {"id": 2}],
        schema_meta=[{"key": "schema_version", "value": "99"}],
    )
    call("append_raw", scopeKey=repo, sessionId="codex:captured", role="user", content="Said once.")

    preview = shared_laptop.json("import", database, "--dry-run")
    assert call("list_memories", scopeKey=repo, status="all") == []
    assert call("list_events", scopeKey=repo, sessionId="claude_code:a") == []

    report = shared_laptop.json("import", tmp_path)
    assert report == preview | {"dryRun": False}
    assert report["added"] == [
        {"scope": "local", "scopeKey": "laptop", "memories": 1},
        {"scope": "repo", "scopeKey": repo, "memories": 3, "turns": 2},
        {"scope": "shared", "scopeKey": "global", "memories": 1},
    ]
    assert left_out(report) == {
        "tool or system events": 1,
        "turns": 1,
        "checkpoints": 1,
        "other rows": 2,
    }
    assert report["problems"] == [f"the memory empty of {repo}: content: It must not be empty."]

    cents = call("get_memory", scopeKey=repo, key="cents")
    assert (cents["category"], cents["tags"], cents["trust"]) == ("decision", ["money"], "asserted")
    assert (cents["createdAt"][:16], cents["updatedAt"][:16]) == (MARCH[:16], APRIL[:16])
    assert call("get_memory", scopeKey=repo, key="old")["status"] == "inactive"
    assert call("get_memory", scopeKey=repo, key="deploy")["importance"] == 3
    assert call("get_memory", scope="shared", key="tabs")["content"] == "Use tabs."
    assert SECRET.encode() not in shared_laptop.on_disk()
    turns = call("list_events", scopeKey=repo, sessionId="claude_code:a")
    assert [(turn["id"], turn["createdAt"][:10]) for turn in turns] == [
        ("u1", "2026-03-02"),
        ("claude_code:a-assistant", "2026-04-05"),
    ]

    call("purge_session", scopeKey=repo, sessionId="claude_code:a")
    again = shared_laptop.run("import", database, "--repo", repo).stdout
    assert again.splitlines()[:2] == [
        "Added nothing.",
        "Already here, or edited or erased since: 3 memories, 2 turns.",
    ]
    assert call("list_events", scopeKey=repo, sessionId="claude_code:a") == []


def test_odd_rows_of_a_database_hold_up_no_other(shared_laptop, call, tmp_path):
    repo = "github.com/acme/odd"
    rows = [
        memory_row(repo, "blob", "Café.".encode(), tags_json=b'["a", ""]'),
        memory_row(f"https://me:hunter2@{repo}.git", "url", "Spelt as a remote."),
        memory_row(repo, "endless", "Too important.", importance=float("inf")),
        memory_row(None, "nowhere", "No key."),
        memory_row("zoo", "unknown", "No such type.", scope_type="team"),
    ]
    database = contextforge_database(tmp_path / "odd.db", memories=rows)
    with contextlib.closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA writable_schema = ON")
        needs_extension = "CREATE VIRTUAL TABLE v USING vec0(e float[4])"
        connection.execute(
            "INSERT INTO sqlite_master VALUES ('table', 'v', 'v', 0, ?)", [needs_extension]
        )
        connection.commit()

    report = shared_laptop.json("import", database)
    assert report["added"] == [{"scope": "repo", "scopeKey": repo, "memories": 2}]
    assert [problem.partition(": ")[0] for problem in report["problems"]] == [
        "the rows with the scope_type 'repo' and the scope_key None",
        "the rows with the scope_type 'team' and the scope_key 'zoo'",
        f"the memory endless of {repo}",
    ]
    stored = call("get_memory", scopeKey=repo, key="blob")
    assert (stored["content"], stored["tags"]) == ("Café.", ["a"])
    assert shared_laptop.json("import", database, "--repo", repo)["duplicates"] == {"memories": 2}


def test_database_in_wal_mode_is_read_whole_and_left_alone(shared_laptop, tmp_path):
    folder = tmp_path / "source"
    folder.mkdir()
    rows = [memory_row("wal", f"k{number}", f"Fact {number}.") for number in range(3)]
    with contextlib.closing(sqlite3.connect(folder / "contextforge.db")) as running:
        running.execute("PRAGMA journal_mode = WAL")
        samples.fill_table(running, "memories", rows)
        before = state_of(folder)
        assert before[folder / "contextforge.db-wal"][1]

        report = shared_laptop.json("import", folder / "contextforge.db")
        assert report["added"] == [{"scope": "repo", "scopeKey": "wal", "memories": 3}]
        assert state_of(folder) == before

    before = state_of(folder)
    assert shared_laptop.json("import", folder)["duplicates"] == {"memories": 3}
    assert state_of(folder) == before


def test_missing_grant_stops_an_import_before_it_adds_anything(shared_laptop, call, tmp_path):
    rows = [memory_row("allowed", "a", "One."), memory_row("barred", "b", "Two.")]
    database = contextforge_database(tmp_path / "two.db", memories=rows)
    token = call("create_token", name="n", capabilities=["read", "write"], scopes=["repo:allowed"])
    login = {"url": shared_laptop.address()["url"], "token": token["token"]}

    assert "[forbidden]" in shared_laptop.run("import", database, exit_code=1, **login).stderr
    assert call("list_memories", scopeKey="allowed") == []
    only_one = shared_laptop.run("import", database, "--repo", "allowed", **login)
    assert only_one.stdout == "Added 1 memory to allowed.\n"


def test_memforge_export_goes_to_its_agent_without_its_broken_lines(shared_laptop, call, tmp_path):
    export = tmp_path / "bot-memory.jsonl"
    lines = json_lines([*samples.MEMFORGE_LINES, {"type": "memory"}, {"type": "dream"}])
    # As Windows saves it, and with a first line that was cut off.
    export.write_text('ory"}\n' + lines, encoding="utf-16", newline="\r\n")

    report = shared_laptop.json("import", export, "--repo", "bot")
    assert report["added"] == [{"scope": "repo", "scopeKey": "bot", "memories": 5}]
    assert left_out(report) == {"entities": 1, "relationships": 1, "lines": 1}
    assert report["problems"] == [
        "line 1: It is not a JSON object in UTF-8.",
        "line 9: content: Field required.",
    ]
    (hit,) = call("memforge_query", agent_id="bot", q="cents", mode="keyword")
    assert (hit["metadata"]["team"], hit["time_end"][:10]) == ("billing", "2026-03-02")


def test_continuity_folder_goes_to_the_checkout_that_it_names(shared_laptop, call, tmp_path):
    repo = "github.com/acme/refunds"
    new_checkout(tmp_path / "checkout", f"https://{repo}.git")
    pointer = {"REPO_POINTER.txt": f"repo_root: {tmp_path / 'checkout'}\n"}
    folder = write_folder(tmp_path / "refunds--0123456789", samples.CONTINUITY_FILES | pointer)
    before = state_of(folder)

    report = shared_laptop.json("import", folder)
    counts = {"tasks": 1, "capsules": 1, "memories": 5, "events": 3}
    assert report["added"] == [{"scope": "repo", "scopeKey": repo} | counts]
    assert left_out(report) == {"routine events": 1, "snapshots": 1}
    assert report["problems"] == ["ideas.md: teamlore does not read this file."]
    assert state_of(folder) == before

    task = call("get_task", scopeKey=repo, branch="main")
    assert (task["objective"], task["status"]) == ("Retry failed refunds", "Next step: add jitter")
    assert (task["keyPaths"], task["plan"]) == ([], ["[x] Find the cause", "[ ] Add jitter"])
    capsule = call("get_memory", scopeKey=repo, key=f"capsule:{task['capsule']}")
    assert capsule["content"] == "The timeout is in refunds.py.\n"
    (decision,) = call("list_memories", scopeKey=repo, category="decision")
    assert decision["createdAt"].startswith("2026-02-10")
    risks = call("get_signals", scopeKey=repo)["openRisks"]
    assert [risk["summary"] for risk in risks] == ["The build fails."]

    call("set_task", scopeKey=repo, objective="Something newer")
    decisions = samples.CONTINUITY_FILES["DECISIONS.md"].replace("one database", "two")
    write_folder(folder, {"DECISIONS.md": decisions})
    again = shared_laptop.json("import", folder)
    assert (again["added"], again["duplicates"]) == ([], counts | {"memories": 4})
    assert 'Use Postgres": teamlore has another version' in again["problems"][0]
    assert call("get_task", scopeKey=repo)["objective"] == "Something newer"


def test_continuity_log_alone_needs_a_repo_if_its_checkout_is_gone(shared_laptop, tmp_path):
    log = tmp_path / "events.jsonl"
    log.write_text(json_lines(samples.CONTINUITY_EVENTS) + '{"schema": "cont')

    refusal = shared_laptop.run("import", log, exit_code=1).stderr
    assert "/gone/api, which is not here. Give --repo." in refusal
    assert shared_laptop.run("import", log, "--repo", "logged").stdout.splitlines() == [
        "Added 3 events to logged.",
        "Not carried:",
        "  - 1 routine event: It only records a cycle or a context commit.",
        "  - line 5: It is not a JSON object in UTF-8.",
    ]


def test_what_cannot_be_imported_is_refused_with_its_cause(shared_laptop, tmp_path):
    (tmp_path / "empty").mkdir()
    other = contextforge_database(tmp_path / "other.db", memories=[{"text": "Hello."}])
    (tmp_path / "cut.db").write_bytes(other.read_bytes()[:200])
    (tmp_path / "own.jsonl").write_text('{"teamloreExport": 1}\n{"type": "memory"}\n')

    for arguments, cause in (
        (["empty"], "holds neither contextforge.db nor"),
        (["other.db"], "but not ContextForge's"),
        (["cut.db"], "malformed"),
        (["own.jsonl", "--dry-run"], "--dry-run and --repo work only with"),
    ):
        assert cause in shared_laptop.run("import", *arguments, cwd=tmp_path, exit_code=1).stderr


def test_memforge_route_takes_lines_whose_secrets_would_break_their_json(shared_laptop, call):
    secrets = {"type": "memory", "content": f'Set password: "{SECRET}" there.'}
    lines = [*json_lines([*samples.MEMFORGE_LINES, secrets]).splitlines(), "{broken"]
    address = shared_laptop.address()

    def post():
        return httpx.post(
            f"{address['url']}/memory/routed/import",
            json={"lines": lines, "namespace": "kiwi"},
            headers={"Authorization": f"Bearer {address['token']}"},
            trust_env=False,
        ).json()["data"]

    first, second = post(), post()
    assert (first["imported"], first["errors"]) == (6, 1)
    assert first["skipped"] == {"entity": 1, "relationship": 1}
    assert (second["imported"], second["duplicates"]) == (0, 6)
    (hit,) = call("memforge_query", agent_id="routed", namespace="kiwi", q="password")
    assert hit["content"].endswith('" there.')
    assert SECRET.encode() not in shared_laptop.on_disk()
