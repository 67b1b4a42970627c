"""How `get_recent_work` groups and describes edits."""

import pytest

from teamlore import Forbidden, NotFound
from teamlore.access.principal import AGENT_CAPABILITIES, Principal
from tests.support.edits import edit
from tests.support.harness import AGENT


def work(lore, **arguments):
    return lore.call("get_recent_work", **arguments)["work"]


def files_by_branch(lore, **arguments):
    return [
        (piece["branch"], [file["path"] for file in piece["files"]])
        for piece in work(lore, **arguments)
    ]


def add_fact(lore, session, branch, **fact):
    event = {"role": "tool", "content": "A fact.", "metadata": {"fact": fact}}
    lore.call("append_events", sessionId=session, branch=branch, events=[event])


def test_branch_is_one_piece_and_each_conversation_on_the_default_branch_another(lore):
    edit(lore, "first", "a.py", branch="retry-webhooks", asked="Retry webhooks that get a 503.")
    edit(lore, "second", "b.py", "a.py", branch="retry-webhooks", asked="Fix lint.", by=AGENT)
    edit(lore, "third", "c.py", branch="production")
    edit(lore, "fourth", "d.py", branch="production")
    edit(lore, "fifth", "e.py")

    assert files_by_branch(lore, defaultBranch="production") == [
        (None, ["e.py"]),
        ("production", ["d.py"]),
        ("production", ["c.py"]),
        ("retry-webhooks", ["a.py", "b.py"]),
    ]
    [piece] = work(lore, paths=["b.py"])
    assert piece["authors"] == ["agent"]
    assert piece["purpose"] == "Retry webhooks that get a 503."
    assert piece["reference"] == "second#2"


def test_pull_requests_title_is_the_purpose(lore):
    edit(lore, "s1", "a.py", branch="fix", asked="Have a look at the logs.")
    add_fact(lore, "s1", "fix", type="pull_request", url="https://example.com/7", title="Retry")
    assert work(lore)[0]["purpose"] == "Retry"


def test_request_that_is_only_a_step_is_not_given_as_the_purpose(lore):
    edit(lore, "s1", "a.py", branch="retry-webhooks", asked="Address the review comments.")
    expected = "By its name, retry webhooks. One request was: Address the review comments."
    assert work(lore)[0]["purpose"] == expected


def test_edits_that_began_on_the_default_branch_go_with_their_new_branch(lore):
    edit(lore, "moved", "a.py", branch="main", asked="Add retries.")
    add_fact(lore, "moved", "retry", type="commit", hash="a" * 40, subject="Add retries")
    lore.say("Back to main.", session="moved", branch="main")
    edit(lore, "looked", "b.py", branch="main", asked="Add jitter.")
    lore.say("What is on this branch?", session="looked", branch="other")
    lore.say("Back to main.", session="looked", branch="main")

    assert files_by_branch(lore) == [("main", ["b.py"]), ("retry", ["a.py"])]


def test_edits_that_were_taken_back_do_not_count(lore):
    edit(lore, "s1", "kept.py", "restored.py", branch="fix")
    add_fact(lore, "s1", "fix", type="command", command="git restore restored.py", outcome="passed")
    add_fact(lore, "s1", "fix", type="file", path="scratch.py", action="created")
    add_fact(lore, "s1", "fix", type="file", path="scratch.py", action="deleted")

    assert files_by_branch(lore) == [("fix", ["kept.py"])]
    assert work(lore, paths=["restored.py"]) == []


def test_finished_work_comes_again_once_it_has_another_edit(lore):
    edit(lore, "s1", "a.py", branch="fix")
    finished_ids = [work(lore)[0]["id"]]
    assert work(lore, excludeIds=finished_ids) == []

    edit(lore, "s1", "b.py")
    assert files_by_branch(lore, excludeIds=finished_ids) == [("fix", ["b.py", "a.py"])]


def test_token_learns_nothing_of_a_repo_that_it_may_not_read(lore):
    stranger = Principal("stranger", AGENT_CAPABILITIES, frozenset({"repo:github.com/acme/other"}))

    def refusal():
        with pytest.raises((Forbidden, NotFound)) as refused:
            work(lore, by=stranger)
        return refused.value.code, refused.value.message

    while_empty = refusal()
    edit(lore, "s1", "secret.py", branch="secret")

    assert refusal() == while_empty
    edit(lore, "s1", "own.py", branch="secret", scopeKey="github.com/acme/other", by=stranger)
    own = files_by_branch(lore, scopeKey="github.com/acme/other", by=stranger)
    assert own == [("secret", ["own.py"])]
