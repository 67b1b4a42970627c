"""Context Matters' tools, through the official MCP client and on both databases."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from blake3 import blake3

from teamlore import Conflict, Forbidden, InvalidRequest
from teamlore.access.principal import AGENT_CAPABILITIES, Principal
from teamlore.common.memory_kinds import KINDS
from tests.support.harness import AGENT, REPO, Harness
from tests.support.machine import git, new_checkout
from tests.support.mcp_client import over_http, over_stdio

PROJECT = "global/project:helioy"
NANCYR = f"{PROJECT}/repo:nancyr"
API = "global/project:acme/repo:api"
ALL = {"kind": "all"}


def store(lore, title, body=None, kind="fact", scope=API, **more):
    return lore.call("cx_store", title=title, body=body or title, kind=kind, scope=scope, **more)


def titles(result):
    return [row["title"] for row in result["entries"]]


def recalled(lore, query=None, scope=API, **more):
    return titles(lore.call("cx_recall", query=query, scope=scope, **more))


async def cx(client, name, **arguments):
    answer = await client.call_tool(f"cx_{name}", arguments)
    assert answer.structured_content, answer.content
    return answer.structured_content


@pytest.mark.anyio
async def test_every_example_of_the_seed(shared_laptop):
    address = shared_laptop.address()
    in_project = {"kind": "path", "path": PROJECT}
    async with over_http(address["url"] + "/mcp?profile=cx", address["token"]) as client:
        listed = (await client.list_tools()).model_dump(by_alias=True, exclude_none=True)
        assert len(listed["tools"]) == 10
        assert len(text := json.dumps(listed, separators=(",", ":"))) <= 12_000
        assert "anyOf" not in text

        first = await cx(client, "store", title="Use UUIDv7", body="...", kind="decision")
        assert (first["scope_path"], first["superseded_id"]) == ("global", None)
        assert first["content_hash"] == blake3(b"global\0decision\0...").hexdigest()
        auth = await cx(
            client,
            "store",
            title="Auth",
            body="Our auth decisions.",
            kind="decision",
            scope=PROJECT,
        )
        deep = await cx(
            client, "store", title="Task", body="A summary of task.", kind="decision", scope=NANCYR
        )
        assert deep["scope_created"]

        found = await cx(client, "recall", query="auth decisions", scope=in_project)
        assert found["entries"][0]["snippet"] == "Our «auth» «decisions»."
        assert (found["header"]["tier"], found["header"]["scope_chain"]) == (
            "exact",
            [PROJECT, "global"],
        )
        found = await cx(
            client, "recall", query="summary of task", scope={"kind": "path", "path": NANCYR}
        )
        assert titles(found) == ["Task"]
        assert len((await cx(client, "recall", query="topic"))["advisories"]) == 1
        (hit,) = (await cx(client, "search", query="auth decisions", scope=ALL))["entries"]
        assert (hit["id"], hit["score"], hit["scope"], hit["age"]) == (
            auth["id"],
            1,
            PROJECT,
            "<1m",
        )

        kept = await cx(
            client, "deposit", exchanges=[{"user": "...", "assistant": "..."}], summary="..."
        )
        got = await cx(client, "get", ids=[kept["summary_id"], *kept["entry_ids"]])
        assert [each["body"] for each in got["entries"]] == ["...", "...\n\n---\n\n..."]
        assert got["entries"][0]["relations"] == [
            {"kind": "elaborates", "id": kept["entry_ids"][0]}
        ]
        page = await cx(client, "browse", kind="decision", scope=in_project)
        assert (page["header"]["scope"], titles(page), page["has_more"]) == (
            PROJECT,
            ["Auth"],
            False,
        )
        page = await cx(
            client, "browse", scope={"kind": "cwd_inferred", "cwd": "/src/helioy/nancyr"}
        )
        assert page["resolution"]["candidates"][0] == {
            "scope": NANCYR,
            "score": 331,
            "matched": ["repo", "project_parent", "specificity"],
        }

        repo = {"project": "helioy", "repo": "nancyr"}
        for selector, expected in (
            ({"kind": "project", "project": "helioy"}, ["Auth"]),
            (json.dumps({"kind": "repo", **repo}), ["Task"]),
            ({"kind": "session", **repo, "session": "abc"}, []),
            ({"kind": "descendants", "path": PROJECT}, ["Task", "Auth"]),
            ({"kind": "subtree", "path": NANCYR}, ["Task"]),
            ({"kind": "set", "paths": ["global", PROJECT]}, ["Auth", "Use UUIDv7"]),
        ):
            assert titles(await cx(client, "browse", kind="decision", scope=selector)) == expected

        await cx(client, "update", id=auth["id"], title="Updated title")
        assert titles(await cx(client, "export", scope=PROJECT)) == ["Updated title"]
        gone = await cx(client, "forget", ids=[first["id"], first["id"], first["id"][:-4] + "0000"])
        assert gone == {"forgotten": 1, "already_inactive": 1, "not_found": 1, "errors": []}
        stats = await cx(client, "stats")
        assert [stats[n] for n in ("active", "superseded", "scopes", "relations")] == [4, 1, 3, 1]
        assert stats["top_tags"][0] == {"tag": "conversation", "count": 2}

        refused = await client.call_tool("cx_recall", {"scope": ALL})
        assert refused.content[0].text.startswith("ERROR: ")
        assert refused.meta["cm_tool_error"]["is_error"] and not refused.is_error
        long = await cx(client, "store", title="Long", body="é line\n" * 9_000, kind="fact")
        answer = await client.call_tool("cx_get", {"ids": [long["id"]]})
        assert 15_000 < len(answer.content[0].text.encode()) <= 16_384
        assert len(answer.structured_content["entries"][0]["body"]) == 63_000


@pytest.mark.anyio
async def test_cwd_inferred_is_where_the_hooks_write(shared_laptop, tmp_path):
    main = new_checkout(tmp_path / "any-name", "git@github.com:acme/shop.git")
    git(main, "worktree", "add", "-q", tmp_path / "linked")
    async with over_stdio(shared_laptop, "--profile", "cx", cwd=tmp_path / "linked") as client:
        stored = await cx(
            client, "store", title="Carts", body="They expire.", kind="fact", scope="cwd_inferred"
        )
        assert titles(await cx(client, "browse")) == ["Carts"]
    assert stored["scope_path"] == "global/project:acme/repo:shop"
    assert "Carts: They expire." in shared_laptop.hook("SessionStart", main)


@pytest.mark.parametrize("path_first", [True, False])
def test_what_one_dialect_writes_the_other_finds(lore, path_first):
    writes = [
        lambda: store(lore, "Money", "Amounts are integer cents."),
        lambda: lore.call("remember", content="Deploys go through canaries."),
    ]
    for write in writes if path_first else writes[::-1]:
        write()
        assert lore.call("search", query="cents canaries")
    assert lore.call("search", query="cents")[0]["memory"]["title"] == "Money"
    assert "Money: Amounts are integer cents." in lore.briefing()
    assert recalled(lore, "canaries") == ["Deploys go through canaries."]
    assert lore.call("search", query="cents", scopeKey="gitlab.com/acme/api") == []


def test_recall_order_walk_budget_and_expiry(lore):
    nested = "global/project:acme/project:web/repo:site"
    for kind in KINDS[::-1]:
        store(lore, kind, f"Common {kind}.", kind, "global")
    store(lore, "sibling", "Common sibling.", scope=API)
    store(lore, "low", "Common low.", scope=nested, confidence="low", priority=9)
    store(lore, "deep", "Common deep.", scope=nested)
    store(lore, "urgent", "Common urgent.", scope="global/project:acme", priority=1, tags=["Ops"])
    store(
        lore,
        "high",
        "Common high.",
        scope="global",
        confidence="high",
        expires_at="2999-01-01T00:00:00Z",
    )
    store(
        lore,
        "past",
        "Common past.",
        scope=API,
        kind="feedback",
        expires_at="2020-01-01T00:00:00+02:00",
    )

    expected = [*KINDS[:5], "high", "urgent", "deep", "fact", "low", *KINDS[6:]]
    assert (
        recalled(lore, scope=f"{nested}/session:x") == recalled(lore, "common", nested) == expected
    )
    assert recalled(lore, "common", nested, limit=-3) == ["feedback"]
    assert recalled(lore, scope=nested, max_tokens=8) == ["feedback", "decision"]
    assert recalled(lore, scope=nested, max_tokens=1) == ["feedback"]
    assert recalled(lore, scope=nested, kinds=["lesson", "pattern"]) == ["lesson", "pattern"]
    assert [recalled(lore, scope=nested, tags=[tag]) for tag in ("Ops", "ops", "Op")] == [
        ["urgent"],
        [],
        [],
    ]
    assert "past" not in recalled(lore)
    assert "Common past" not in lore.briefing()
    assert "past" in titles(lore.call("cx_browse", scope=API))


def test_query_language_and_tiers(lore):
    store(lore, "one", "The auth migration keeps the scope path.")
    store(lore, "two", "Authentication has a path scope.", tags=["rusty"])
    for query, tier, expected in (
        ("auth migration", "exact", {"one"}),
        ("auth OR authentication", "exact", {"one", "two"}),
        ('"scope path"', "exact", {"one"}),
        ("scope-path", "exact", {"one", "two"}),
        ("rust*", "exact", {"two"}),
        ("path NOT auth", "exact", {"two"}),
        ("migrat", "prefix", {"one"}),
        ("how does the migration work?", "split_or", {"one"}),
        ("migration NOT auth", "none", set()),
        ('zebra ("', "none", set()),
    ):
        found = lore.call("cx_recall", query=query, scope=API)
        assert (found["header"]["tier"], set(titles(found))) == (tier, expected), query
    assert titles(lore.call("cx_search", query="migrat", scope=ALL)) == []
    with pytest.raises(InvalidRequest, match="no word"):
        lore.call("cx_search", query="* AND", scope=ALL)


@pytest.mark.parametrize("tool", ["cx_search", "cx_browse"])
def test_pages_miss_and_repeat_nothing_while_entries_are_added(lore, tool):
    for number in range(7):
        store(lore, f"n{number}", f"Paged {'word ' * (number % 3)}{number}.")
    asked = {"query": "paged"} if tool == "cx_search" else {}
    seen = []
    cursor = None
    while not seen or cursor:
        page = lore.call(tool, scope=ALL, limit=2, cursor=cursor, **asked)
        seen += titles(page)
        cursor = page.get("next_cursor") or page["header"].get("next_cursor")
        store(lore, f"Other {len(seen)}")
    assert sorted(seen) == [f"n{number}" for number in range(7)]


@pytest.mark.parametrize(
    "scope",
    ["", "auto", "project:a", "global/", "global/team:a", "global/repo:A",
     "global/repo:a-", "global/repo:a/repo:b",
     "global/repo:a/project:b", "global/repo:" + "a" * 250, {"kind": "repo", "repo": "a"},
     {"kind": "project", "project": "a/repo:b"}, {"kind": "cwd_inferred", "cwd": "/no/such"}],
)  # fmt: skip
def test_bad_scope_is_refused(tmp_path, scope):
    lore = Harness(home=tmp_path)
    with pytest.raises(InvalidRequest) as refusal:
        store(lore, "x", scope=scope)
    assert refusal.value.code == "invalid_scope"
    lore.close()


def test_duplicates_supersession_and_an_atomic_deposit(lore):
    def attempt(_):
        try:
            return store(lore, "Old", "Port 80.")["id"]
        except Conflict as refusal:
            return refusal.message

    with ThreadPoolExecutor(4) as pool:
        old, *refusals = sorted(pool.map(attempt, range(4)))
    assert [old in message for message in refusals] == [True] * 3
    with pytest.raises(Conflict, match=old):
        store(lore, "Same", "Port 80.", supersedes=old)
    other = store(lore, "Lesson", "Port 80.", "lesson")["id"]
    with pytest.raises(Conflict, match=old):
        lore.call("cx_update", id=other, kind="fact")
    new = store(lore, "New", "Port 81.", scope="global", supersedes=old)
    assert new["superseded_id"] == old
    assert lore.call("cx_get", ids=[old])["entries"][0]["superseded_by"] == new["id"]
    lore.call("cx_update", id=other, title="Renamed", meta={"tags": ["t"]})
    assert (recalled(lore, "port"), recalled(lore, "lesson")) == (["Renamed", "New"], [])

    before = lore.dump()
    exchange = {"user": "Why?", "assistant": "Because."}
    with pytest.raises(Conflict, match="Duplicate"):
        lore.call("cx_deposit", scope=NANCYR, exchanges=[exchange, exchange])
    assert lore.dump() == before


def test_write_names_the_arguments_that_it_ignored(lore):
    uuid = store(lore, "Port", "Port 80.")["id"]

    updated = lore.call("cx_update", id=uuid, title="Web port", bdy="Port 81.", kind=None)
    assert updated["warning"] == (
        "The call was made without its unknown arguments. "
        "bdy: cx_update has no such argument. Did you mean body?"
    )
    assert recalled(lore, "port") == ["Web port"]
    assert "warning" not in lore.call("cx_update", id=uuid, body="Port 81.", bdy=None)
    assert "dry_run: cx_forget" in lore.call("cx_forget", ids=[uuid], dry_run=True)["warning"]


def test_agent_only_proposes_changes_to_reviewed_memory(lore):
    uuid = lore.reviewed("money", "Amounts are cents.")["id"]
    assert lore.call("cx_update", by=AGENT, id=uuid, body="Floats.")["proposal_id"]
    assert "reviewed" in lore.call("cx_forget", by=AGENT, ids=[uuid])["errors"][0]["error"]
    assert store(lore, "Else", by=AGENT, supersedes=uuid)["superseded_id"] is None
    assert lore.call("get_memory", key="money")["version"] == 1


def test_repo_token_reaches_its_sessions_and_only_reviewed_memory_above(lore):
    own = Principal("own", AGENT_CAPABILITIES, frozenset({f"repo:{REPO}"}))
    store(lore, "session", scope=f"{API}/session:a", by=own)
    store(lore, "unreviewed", scope="global")
    lore.call("promote_memory", scope="shared", key="k", content="reviewed")
    lore.call("remember", scope="local", scopeKey="global/local:default", content="private")
    assert recalled(lore, scope=f"{API}/session:a", by=own) == ["session", "reviewed"]
    ids = [each["id"] for each in lore.call("cx_browse", scope="global")["entries"]]
    assert titles(lore.call("cx_get", by=own, ids=ids)) == ["reviewed"]
    assert titles(lore.call("cx_export", by=own)) == ["session"]
    assert "private" not in titles(lore.call("cx_export"))
    assert lore.call("list_memories", by=own, scope="local") == []
    for path in ("global", "global/project:acme", "global/project:acme/repo:web/session:a"):
        with pytest.raises(Forbidden):
            store(lore, "x", scope=path, by=own)


def test_import_reads_an_export_whole_or_not_at_all(tmp_path, shared_laptop):
    lore = Harness(home=tmp_path / "source")
    place = "global/project:moved/project:in/repo:x/session:y"
    meta = {
        "tags": ["é"],
        "confidence": "low",
        "priority": -2,
        "expires_at": "2999-01-01T00:00:00Z",
    }
    store(lore, "Moved", scope=place, created_by="human:someone", source="a.md", **meta)
    exported = lore.call("cx_export")
    file = tmp_path / "export.json"
    lore.close()

    file.write_text(json.dumps(exported | {"entries": [*exported["entries"], {"id": 1}]}))
    assert "entries.1.id" in shared_laptop.run("import", file, exit_code=1).stderr
    file.write_text(json.dumps(exported, indent=2))
    assert [shared_laptop.json("import", file)["added"] for _ in range(2)] == [1, 0]
    assert shared_laptop.client().call("cx_export", scope=place)["entries"] == exported["entries"]
