"""`teamlore sessions` and `teamlore show`, as a person runs them."""

import re
import subprocess

import pytest
from rich.cells import cell_len

from teamlore.common.facts import TOOL_QUESTION, Answered
from tests.reading.history import SESSION, retries, said
from tests.support.failures import asked, turn_of
from tests.support.machine import commit, new_checkout


class Project:
    def __init__(self, laptop, folder):
        self.laptop = laptop
        self.folder = new_checkout(folder / "clone", f"git@example.test:acme/{folder.name}.git")

    def add(self, session, events):
        arguments = {"sessionId": session, "events": events, "branch": "retries"}
        self.laptop.client().call("append_events", arguments, cwd=str(self.folder))

    def run(self, *arguments, **options):
        return self.laptop.run(*arguments, **{"cwd": self.folder} | options)


@pytest.fixture
def project(shared_laptop, tmp_path):
    project = Project(shared_laptop, tmp_path)
    project.add(SESSION, retries())
    return project


def test_listed_id_opens_the_conversation(project):
    row = project.run("sessions").stdout.splitlines()[1]
    assert row.endswith("Add retries with backoff to the webhook deliveries.")
    shown = project.run("show", row.split()[0]).stdout
    assert "  #3-5 Edited webhooks/deliver.py. Ran 2 commands, of which 1 failed" in shown
    assert "\n  Eight tries cover an outage of two hours.\n" in shown
    for unfolding in (["7b0e#3-5"], ["7b0e", "--full"]):
        assert "  #4 Ran `pytest -q`: failed\n" in project.run("show", *unfolding).stdout


def test_cited_turn_comes_with_its_request_and_the_way_on(project):
    shown = project.run("show", SESSION, "#7").stdout
    assert "\n  Add retries with backoff" in shown
    assert "… 2 turns left out" in shown
    assert "\n> #7 agent, " in shown
    assert shown.endswith(
        "Earlier: teamlore show 7b0e5c1a#1-3\nLater: teamlore show 7b0e5c1a#8-9\n"
    )
    as_json = project.laptop.json("show", "7b0e#7", cwd=project.folder)
    assert [turn["seq"] for turn in as_json["turns"]] == [1, 4, 5, 6, 7]


def test_file_filter_reads_a_path_from_the_working_directory(project):
    commit(project.folder, {"webhooks/deliver.py": "", "other/deliver.py": ""})

    def count(path, folder):
        return len(project.laptop.json("sessions", "--file", path, cwd=project.folder / folder))

    assert count("deliver.py", "webhooks") == 1
    assert count("deliver.py", "other") == 0
    assert count("deliver.py", ".") == 1
    assert count("../webhooks", "other") == 1
    assert count(str(project.folder / "webhooks/deliver.py"), "other") == 1


def test_stored_text_neither_drives_the_terminal_nor_overflows_it(project):
    nasty = "\x1b]0;title\x07\x1b[2J\x9b31m\u202eRed\r\n#2 agent, 10:00\n" + "设计写在这里" * 60
    project.add("wide\x1b[31m", [said("user", nasty), said("assistant", "word " * 200)])
    for command in (["sessions"], ["show", "wide"]):
        printed = project.run(*command).stdout
        assert "Red" in printed
        assert not set(printed) & set("\x1b\x07\x9b\u202e\r")
        assert max(map(cell_len, printed.splitlines())) <= 120
    assert printed.count("\n#2 ") == 1


def test_long_conversation_is_shown_to_its_end_and_a_long_turn_on_request(project):
    long_reply = "\n".join(f"Line {number}." for number in range(100))
    steps = [said("assistant", f"Step {number}.") for number in range(700)]
    project.add("long", [said("user", "Go."), said("assistant", long_reply), *steps])
    whole = project.run("show", "long").stdout
    assert "  … 70 more lines: teamlore show long#2\n" in whole
    assert whole.endswith("  Step 699.\n")
    assert "  Line 99.\n" in project.run("show", "long#2").stdout


def test_bad_input_names_its_cause(project):
    assert "such as 2026-01-31" in project.run("sessions", "--since", "soon", exit_code=1).stderr
    assert "passes these filters" in project.run("sessions", "--since", "2w").stdout
    assert "no session" in project.run("show", "ffff#2", exit_code=1).stderr


def test_search_prints_what_recall_tells_an_agent(project):
    question = "How often is a 5xx retried?"
    recalled = project.laptop.client().call("recall", query=question, cwd=str(project.folder))
    assert project.run("search", question).stdout.strip() == recalled["text"]
    assert "7b0e5c1a#7 agent: A 5xx is now retried up to 8 times." in recalled["text"]
    assert "within these filters" in project.run("search", question, "--branch", "main").stdout
    assert project.run("search", question, "--branch", "main", "--json").stdout.strip() == "[]"
    assert "assistant turn" in project.run("search", question, "--limit", "3").stdout


def test_a_hit_does_not_end_with_its_key_or_tags(project):
    content = "Money is kept in whole cents."
    memory = {"key": "money-unit", "content": content, "tags": ["billing", "tax"]}
    project.laptop.client().call("remember", memory, cwd=str(project.folder))

    found = project.run("search", "money-unit", "--limit", "1").stdout

    assert found.splitlines()[1:] == [f"  {content}"]


def test_an_answer_in_a_dialog_is_quoted_as_the_persons(project):
    rule = "no. please don't use floats for money amounts, we keep them in integer cents for PR #41"
    answer = turn_of(Answered(question=TOOL_QUESTION, answer=rule))
    project.add("tax", [asked("Show the tax on each invoice line."), answer])
    project.run("wait")

    hits = project.run("search", "floats", "--limit", "5").stdout
    review = project.run("review").stdout

    assert "user turn tax #2" in hits
    assert re.search(r"^  [^' ]+, [\d-]+, tax #2:$", review, re.MULTILINE)
    assert "Warning: It names a single event, such as a pull request or a release." in review


def test_a_dead_end_says_what_to_do_next(project):
    nothing = project.run("search", "retries", "--limit", "3", "--branch", "main").stdout
    assert "matches within these filters. `teamlore sessions`" in nothing
    assert "`teamlore lessons`" in project.run("why", "no-such-key", exit_code=1).stderr
    assert "`teamlore search QUESTION`" in project.run("recall", "why", exit_code=2).stderr


def test_private_hits_and_proposals_are_marked(project):
    rule = asked("Remember that invoices are stored in cents.")
    arguments = {"scope": "private", "sessionId": "own", "events": [rule]}
    project.laptop.client().call("append_events", arguments, cwd=str(project.folder))
    project.run("wait")

    hits = project.run("search", "invoices", "--limit", "1").stdout

    assert hits.splitlines()[0].endswith(" (private)")
    # Other tests' proposals may come first, and are skipped.
    review = project.laptop.start("review", "--all", stdin=subprocess.PIPE)
    shown, _ = review.communicate("s\n" * 100)
    assert "It is private." in shown
