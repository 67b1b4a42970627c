"""The handoffs and suggestions that the rules make, with no model."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamlore.checkpoints.handoff import Handoff
from teamlore.checkpoints.next_steps import loose_ends, open_work, work_status
from teamlore.checkpoints.rules.distiller import distill
from teamlore.common.facts import (
    Answered,
    CommandRun,
    Committed,
    FileChanged,
    PlanSet,
    PlanStep,
    SlashCommand,
    Stopped,
)
from teamlore.common.shell import checks_in
from tests.support.turns import assistant, events, ran, tool, user


def handoff(*turns):
    return distill(None, events(*turns)).handoff


def cited(notes):
    return [(note.text, note.seq) for note in notes]


STORY = (
    user("hi"),
    user("commit this"),
    assistant("Committed."),
    user("Make the importer skip duplicate rows. TODO: update the changelog"),
    assistant("The root cause is that rows have no natural key. Let me add one."),
    tool(
        PlanSet(
            steps=[PlanStep(text="Add a key", status="completed"), PlanStep(text="Backfill keys")]
        )
    ),
    tool(FileChanged(path="importer.py")),
    ran("cd api && uv run pytest -q 2>&1 | tail", "passed"),
    tool(Committed(hash="1a2b3c4", subject="Skip duplicates")),
    assistant(
        "Great! Duplicates are skipped now. I chose a hash over a lookup because it is O(1).\n\n"
        "```py\nnever = 'this'\n```\n\n## Next steps\n1. Add a metric\n2. Tell support\n\n"
        "Should old rows be merged?"
    ),
)


def test_handoff_says_what_was_asked_done_and_is_next_with_evidence():
    result = handoff(*STORY)

    assert result.objective.seq == 4
    assert result.commit == "1a2b3c4"
    assert result.state[0].text.startswith("Duplicates are skipped now.")
    assert cited(result.decisions) == [("I chose a hash over a lookup because it is O(1).", 10)]
    assert cited(result.findings) == [("The root cause is that rows have no natural key.", 5)]
    assert [(check.command, check.outcome) for check in result.checks] == [
        ("cd api && uv run pytest -q", "passed")
    ]
    assert cited(result.questions) == [("Should old rows be merged?", 10)]
    assert cited(open_work(result)) == [
        ("Backfill keys", 6),
        ("update the changelog", 4),
        ("Add a metric", 10),
        ("Tell support", 10),
    ]
    assert list(loose_ends(result)) == []


@given(st.sets(st.integers(1, len(STORY) - 1)))
def test_handoff_does_not_depend_on_where_windows_end(cuts):
    everything = events(*STORY)
    carried = None
    edges = [0, *sorted(cuts), len(STORY)]
    for start, end in pairwise(edges):
        stored = distill(carried, everything[start:end]).handoff.as_json()
        carried = Handoff.model_validate(stored)
    assert carried == handoff(*STORY)


def test_answer_closes_a_question_and_finished_work_closes_a_todo():
    result = handoff(*STORY, user("yes"), assistant("Merged them, and updated the changelog."))
    assert result.requests[-1].text == "yes (in answer to: Should old rows be merged?)"
    assert result.questions == []
    assert "update the changelog" not in [step.text for step in open_work(result)]


def test_refused_plan_leaves_no_step_decision_or_candidate():
    plan = assistant("We decided to drop REST.\n\nNext steps:\n- Delete rest/")
    turns = [user("Plan the new API"), plan | {"details": {"proposal": True}}]
    assert cited(handoff(*turns).questions) == [("Is the proposed plan approved?", 2)]

    draft = distill(None, events(*turns, tool(Answered(question="Go ahead?", answer="no."))))
    assert draft.suggestions == []
    assert draft.handoff.todos == []
    assert draft.handoff.questions == []
    assert cited(draft.handoff.decisions) == [("Go ahead? The user answered: no.", 3)]


@pytest.mark.parametrize("retraction", [user("Scrap that."), tool(Stopped(withdrawn_requests=1))])
def test_what_is_taken_back_is_neither_decided_nor_proposed(retraction):
    draft = distill(
        None, events(user("We always use Redis for queues."), assistant("OK."), retraction)
    )
    assert draft.suggestions == []
    assert draft.handoff.decisions == []


def test_interrupted_request_is_not_simply_to_be_finished():
    result = handoff(*STORY, tool(SlashCommand(name="/deploy")), tool(Stopped()))
    assert open_work(result)[0].text.endswith("so ask before going on with it: /deploy")


def test_list_that_was_never_ticked_off_is_only_a_loose_end():
    result = handoff(
        user("what does this repo do?"),
        user("Next, add a dark theme"),
        tool(PlanSet(steps=[PlanStep(text="Add the theme", status="in_progress")])),
        tool(FileChanged(path="theme.css")),
        ran("git commit -am wip | tail -1", "passed"),
        assistant("It is in."),
    )
    assert result.objective.seq == 2
    assert open_work(result) == []
    assert [note.text.split()[1] for note in loose_ends(result)] == ["agent's", "test,", "commit"]


def test_thanks_does_not_displace_the_report():
    result = handoff(*STORY, user("thanks!"), assistant("You're welcome!"))
    # A rewind counts the thanks, and nothing else does.
    result.request_seqs.pop()
    assert result == handoff(*STORY)


def test_session_cut_off_mid_turn_shows_its_progress():
    result = handoff(
        user("Port the parser to Rust"),
        assistant("The lexer is ported. Now I'll do the grammar."),
        tool(FileChanged(path="src/lexer.rs")),
        assistant("Expressions parse. Let me port statements:"),
    )
    assert open_work(result)[0].text.endswith("no closing reply: Port the parser to Rust")
    assert [note.text for note in result.state] == [
        "The lexer is ported.",
        "Expressions parse.",
        "The agent last announced: Let me port statements",
    ]
    assert len(list(loose_ends(result))) == 2


@pytest.mark.parametrize(
    ("later", "still_failing"),
    [
        (ran("pytest tests/a.py -x", "passed"), False),
        (ran("python -m pytest", "passed"), False),
        (ran("pytest tests", "passed"), False),
        (ran("pytest tests/b.py", "passed"), True),
        (ran("cd web && pytest", "passed"), True),
        (ran("ruff check .", "passed"), True),
    ],
)
def test_failure_stays_open_until_its_runner_passes(later, still_failing):
    result = handoff(
        tool(FileChanged(path="a.py")),
        ran("cd api && pytest tests/a.py", "failed"),
        later,
        assistant("Done."),
    )
    assert bool(open_work(result)) == still_failing
    assert work_status(result) == ("in_progress" if still_failing else "verified")


@pytest.mark.parametrize(
    ("command", "runners"),
    [
        ("CI=1 npm run test:unit -- --watch=false", ["npm test:unit"]),
        (".venv/bin/python -m pytest && mypy .", ["pytest", "mypy"]),
        ("(cd web; npx tsc --noEmit) > log", ["tsc"]),
        ("./gradlew check", ["gradlew check"]),
        ("grep -r 'pytest; make test' . | cat pytest.ini", []),
        ("npm ci && pip install pytest && pytest --version && make latest", []),
    ],
)
def test_checks_are_told_from_other_commands(command, runners):
    assert [call.runner for call in checks_in(command)] == runners


@pytest.mark.parametrize(
    ("prompt", "kind", "content"),
    [
        (
            "Fix it. Also, never edit generated files by hand.",
            "rule",
            "Never edit generated files by hand.",
        ),
        ("Remember that staging has no Redis.", "rule", "staging has no Redis."),
        ("From now on, run the linter before a commit", "rule", "run the linter before a commit"),
        ("We always use pnpm in this repo.", "rule", "We always use pnpm in this repo."),
        ("No, we use pnpm, not npm.", "correction", "We use pnpm, not npm."),
        ("No. Use UTC instead of local time.", "correction", "Use UTC instead of local time."),
        ("We chose UUIDv7 for ids.", "decision", "We chose UUIDv7 for ids."),
        ("Decision: money is stored in cents.", "decision", "money is stored in cents."),
    ],
)
def test_stated_rules_corrections_and_decisions_are_proposed(prompt, kind, content):
    (suggestion,) = distill(None, events(user(prompt))).suggestions
    assert suggestion.candidate_type == kind
    assert suggestion.content == content
    assert suggestion.seqs == [1]


@pytest.mark.parametrize(
    "turn",
    [
        user("Never mind, carry on."),
        user("Never do that again."),
        user("Should we always use pnpm?"),
        user("It always fails on CI. Always fails on the second run."),
        user("Never skip the slow tests for now."),
        user("Let's go with the second option because it is simpler."),
        user("you always forget the import."),
        user("We never call the cleanup function, that's the bug"),
        user("Error: Hooks must never be called inside a condition."),
        user("No, not that one."),
        user("No, it's still not working."),
        user("Actually I'm not sure about the name."),
        user("Look:\n```\nNever commit to main.\n```\n> Always run the tests first."),
        user("Always use API_KEY=[REDACTED:secret] for staging."),
        user("Write a poem. " * 120 + "Never use a rhyme twice."),
        assistant("Always run the tests before a commit. I chose a list because it is simple."),
        tool(CommandRun(command="echo never deploy on Fridays")),
    ],
)
def test_none_is_preferred_to_junk(turn):
    assert distill(None, events(turn)).suggestions == []


@given(
    st.lists(
        st.tuples(st.sampled_from([user, assistant]), st.text('ab I:?.#*-`"\n1> ', min_size=1))
    )
)
def test_any_text_gives_a_draft_that_cites_only_its_turns(turns):
    window = events(user("Start here please"), *(speaker(text) for speaker, text in turns))
    draft = distill(None, window)
    assert draft.summary_short
    notes = open_work(draft.handoff) + draft.handoff.state
    assert {note.seq for note in notes} <= {event.seq for event in window}
