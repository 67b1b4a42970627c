import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamlore.briefing.layout import Entry, Section, lay_out
from teamlore.briefing.ranks import Rank
from teamlore.common.cites import Cites
from teamlore.local import checked_briefing, freshness
from tests.support.machine import commit, git, new_checkout
from tests.support.mcp_client import over_stdio, result_of

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def moved_on(tmp_path_factory):
    root = new_checkout(tmp_path_factory.mktemp("repos") / "app")
    before = commit(root, dict.fromkeys(["same.py", "src/édit.py", "gone.py"], "1\n"))
    (root / "gone.py").unlink()
    commit(root, {"src/édit.py": "2\n"})
    return str(root), before


def test_files_are_compared_with_the_commit_and_never_outside_the_checkout(moved_on):
    root, before = moved_on
    names = ["same.py", "src/édit.py", "gone.py", "never.py", "src"]
    outside = dict.fromkeys(["../app/same.py", f"{root}/same.py", "a\nb"], "1" * 40)
    cited = [
        {"commit": before, "files": dict.fromkeys(names) | outside},
        {"commit": "--output=x", "files": {"same.py": None}},
    ]
    assert freshness.file_states(root, cited) == [
        {"same.py": "unchanged", "src/édit.py": "changed", "gone.py": "gone"},
        {},
    ]
    cites = freshness.cite("See édit.py, ./same.py and e.g. v1.2.", root)
    assert list(cites["files"]) == ["src/édit.py", "same.py"]


@given(budget=st.integers(1, 500))
def test_marks_never_take_a_briefing_over_its_budget(moved_on, budget):
    root, before = moved_on
    cites = Cites(commit=before, files={"same.py": None})
    entries = [Entry(f"File {n}", Rank.ESSENTIAL, cites=cites) for n in range(60)]
    sections = [Section("Files", "file", entries, name="files")]
    laid_out = lay_out("Title", "T", sections, budget, with_marks=True, cites=cites).as_json()
    marked = checked_briefing.check(laid_out, root)
    assert marked["tokens"] <= budget
    assert marked["text"].count("[file unchanged]") == marked["text"].count("- File")


async def test_agent_is_told_of_changes_and_a_reviewer_confirms_them(shared_laptop, tmp_path):
    app = new_checkout(tmp_path / "no-remote")
    commit(app, {"src/auth.py": "", "src/db.py": ""})
    tree = tmp_path / "tree"
    git(app, "worktree", "add", "-q", tree)
    async with over_stdio(shared_laptop, cwd=tree / "src") as agent:
        await result_of(agent, "remember", key="auth", content="auth.py checks the audience.")
        await result_of(agent, "remember", key="db", content="src/db.py owns the pool.")
        turn = await result_of(agent, "append_raw", sessionId="s", role="user", content="Fix it.")
        commit(tree, {"src/auth.py": "changed = True\n"})
        (hit,) = await result_of(agent, "search", query="audience")
        text = (await result_of(agent, "get_briefing"))["text"]

    assert turn["branch"] == "tree"
    assert turn["metadata"].keys() == {"machine", "commit"}
    assert hit["memory"]["staleness"] == {"state": "changed", "files": {"src/auth.py": "changed"}}
    for expected in ("key auth) [file changed]", "key db) [file unchanged]", "1 new commit"):
        assert expected in text
    assert shared_laptop.json("stale", cwd=app) == []
    (listed,) = shared_laptop.json("stale", "--propose", cwd=tree)
    assert shared_laptop.json("stale", "--propose", cwd=tree) == [listed]
    shared_laptop.client().call("promote_memory_candidate", candidateId=listed["proposalId"])
    assert "No memory" in shared_laptop.run("stale", cwd=tree).stdout


def test_candidate_and_its_memory_cite_what_the_session_saw(lore):
    fact = {"fact": {"type": "file", "path": "src/money.py"}}
    seen = {"commit": "c" * 40, "blobs": [["src/money.py", "b" * 40]]}
    events = [
        {"role": "tool", "content": "Edited src/money.py", "metadata": fact},
        {"role": "user", "content": "Never use floats in money.py.", "metadata": seen},
    ]
    lore.call("append_events", sessionId="s1", events=events)
    lore.distill()
    memory = lore.call("promote_memory_candidate", checkpointId=lore.checkpoints()[0]["id"])
    cites = {"commit": "c" * 40, "files": {"src/money.py": "b" * 40}}
    assert memory["cites"] == cites
    assert lore.checkpoints()[0]["cites"] == cites


def test_commit_from_before_an_edit_does_not_pin_the_file(lore):
    edit = {"fact": {"type": "file", "path": "money.py"}, "commit": "c" * 40}
    lore.call(
        "append_events", sessionId="s1", events=[{"role": "tool", "content": "x", "metadata": edit}]
    )
    lore.distill("Never use floats in money.py.")
    memory = lore.call("promote_memory_candidate", checkpointId=lore.checkpoints()[0]["id"])
    assert memory["cites"] is None
