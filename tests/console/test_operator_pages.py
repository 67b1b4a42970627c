"""The pages of operations, jobs, sleep and the graph."""

import re

from teamlore.access.principal import EVERY_CAPABILITY, Principal
from teamlore_gateway.console.graph_labels import labels_of
from teamlore_gateway.operations import sleep
from tests.console.pages import Pages
from tests.support.harness import AGENT, REPO

WEB = "github.com/acme/web"


def test_operations_show_each_repos_cap_and_each_batch(lore):
    lore.call("set_budgets", usdPerDay=2)
    batch_ids = []
    for repo in (REPO, WEB):
        batch_ids.append(lore.call("create_batch", budgetUsd=1)["id"])
        lore.say("Hello.", scopeKey=repo, batchId=batch_ids[-1])

    page = Pages(lore).open("operations")
    assert f"{REPO} $0.00 of $2.00" in page.text
    assert re.search(f"{WEB} .*{batch_ids[1]} .*{REPO} .*{batch_ids[0]}", page.text)
    assert "cap is raised" in page.press("Top up", usd="2.5").text
    assert "no more was added" in page.press("Top up", usd="2.5").text
    assert [batch["budgetUsd"] for batch in lore.call("list_batches")] == [3.5, 1]
    assert "Top up" not in Pages(lore, AGENT).open("operations").buttons


def test_batch_names_only_the_repos_that_a_token_may_read(lore):
    member = Principal("member", EVERY_CAPABILITY, frozenset({f"repo:{REPO}"}))
    batch_id = lore.call("create_batch", by=member, budgetUsd=1)["id"]
    for repo in (REPO, WEB):
        lore.say("Hello.", scopeKey=repo, batchId=batch_id)
    assert lore.call("get_batch", batchId=batch_id)["repos"] == [REPO, WEB]
    assert lore.call("get_batch", by=member, batchId=batch_id)["repos"] == [REPO]


def test_job_of_a_batch_is_cancelled_and_retried_though_each_form_is_sent_twice(lore):
    batch_id = lore.call("create_batch", budgetUsd=1)["id"]
    job_id = lore.submit_distill("Hello.", batchId=batch_id)
    other_id = lore.submit_distill("Hello again.", session="s2")
    pages = Pages(lore)
    for status, button, notice in (
        ("queued", "Cancel", "The job is cancelled."),
        ("cancelled", "Retry", "The job is queued again."),
    ):
        page = pages.open("jobs", status=status, batch=batch_id)
        assert job_id in page.text and other_id not in page.text
        for _ in range(2):
            assert notice in page.press(button).text
    assert lore.job(job_id)["status"] == "queued"


def test_graph_finds_a_file_by_its_name_and_says_what_it_leaves_out(lore):
    lore.call("remember", content="Billing uses cmd/cli/setup.go.")
    lore.call("remember", content="Billing uses app/test_setup.go.")
    for number in range(12):
        lore.call("remember", content=f"Billing uses internal/area{number}/handlers/main.go.")
    lore.waited("sleep")

    graph = lore.call("get_graph", entity="Setup.go")
    assert graph["entity"] == "cmd/cli/setup.go"
    assert graph["matches"] == ["cmd/cli/setup.go", "app/test_setup.go"]
    assert lore.call("get_graph", entity="%")["entity"] is None
    page = Pages(lore).open("graph", entity="Billing")
    assert "the 12 strongest of 14 neighbours" in page.text and "area3/…/main.go" in page.text


def test_labels_of_long_paths_differ():
    long_name = "checkpoint_condensation_{}_integration_test.go"
    names = ["cmd/a/main.go", "cmd/b/main.go", "main.go", "x/strategy_manual_commit_hooks.go"]
    names += ["x/strategy_manual_commit_rewind.go", long_name.format("a"), long_name.format("b")]
    assert list(labels_of(names).values()) == [
        "a/main.go",
        "b/main.go",
        "main.go",
        "strategy_m…t_hooks.go",
        "strategy_m…_rewind.go",
        "checkpoint…on_test.go 1",
        "checkpoint…on_test.go 2",
    ]


def test_sleep_shows_every_change_with_the_new_text_and_offers_undo_once(lore, monkeypatch):
    monkeypatch.setattr(sleep, "_MAX_CHANGES_SHOWN", 2)
    lore.say("Hello.")
    lore.waited("sleep")
    subjects = ("upload timeout", "cache size", "retry limit")
    for value in (30, 60):
        for subject in subjects:
            lore.call("remember", content=f"The {subject} is {value}.")
    cycle = lore.waited("sleep")
    assert cycle["counts"]["superseded"] == 3
    lore.call("correct_memory", key=cycle["changes"][0]["other"], content="Changed since.")

    pages = Pages(lore)
    first = pages.open("sleep")
    rest = first.follow("More changes")
    for subject in subjects:
        assert f"In its place: The {subject} is 60." in first.text + rest.text
    assert "More changes" not in rest.text
    assert "offset" not in rest.follow("The cycle before").url.params

    assert "--undo" in first.text
    lore.call("undo_sleep", cycleId=cycle["id"])
    assert "--undo" not in pages.open("sleep").text
