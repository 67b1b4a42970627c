"""Which paragraphs are kept, and what becomes of them when no model is set."""

import pytest
from sqlalchemy import select

from teamlore.common.lessons import INSTRUCTIONS_SESSION
from teamlore.evidence.models import Event
from teamlore.lessons import paragraphs, ranker, unjudged
from teamlore.lessons.models import KeptParagraph
from teamlore.settings import DEFAULT_EMBEDDING_MODEL
from tests.lessons.test_judge import CORRECTION, PITFALL, in_use, waiting

ROUTINE = (
    "looks good, go ahead",
    "All tests pass and lint is clean. Let me commit the changes now.",
)


def texts_of(role, content, **details):
    turn = Event(role=role, content=content, details=details)
    return [(found.voice, found.text) for found in paragraphs.paragraphs_in([turn])]


def test_list_is_cut_between_items_and_each_part_keeps_its_lead():
    items = [f"Step {number} {'of the old way ' * 9}" for number in range(4)]
    reply = "What we must stop doing:\n" + "".join(f"- {item}\n" for item in items)

    texts = [text for _voice, text in texts_of("assistant", f"{reply}\n```\nsome code\n```")]

    assert len(texts) == 2
    assert all(text.startswith("What we must stop doing: Step") for text in texts)
    assert all(len(text) <= paragraphs.MAX_CHARS for text in texts)


def test_lines_of_a_short_prompt_stay_together():
    prompt = "The wiki had this rule, and it is wrong\n\nNever use transactions."
    expected = "The wiki had this rule, and it is wrong. Never use transactions."
    assert texts_of("user", prompt) == [("person", expected)]


@pytest.mark.parametrize(
    ("role", "content", "details", "voices"),
    [
        ("user", f"Implement the following plan:\n\n# Plan\n{PITFALL}", {}, ["plan", "plan"]),
        ("user", f"<div>{PITFALL}</div>", {}, ["pasted"]),
        ("user", CORRECTION, {"scripted": True}, []),
        ("assistant", f"<teamlore-memory>{PITFALL}</teamlore-memory>", {}, []),
        ("assistant", PITFALL, {"commitMessage": True}, ["commit"]),
        ("tool", "", {"fact": {"type": "answer", "question": "Run?", "answer": "yes"}}, []),
        (
            "tool",
            "",
            {"fact": {"type": "answer", "question": "Run?", "answer": f"no. {CORRECTION}"}},
            ["person"],
        ),
    ],
)
def test_whose_words_a_paragraph_is(role, content, details, voices):
    assert [voice for voice, _text in texts_of(role, content, **details)] == voices


def test_weights_name_no_file_and_no_identifier():
    for regression in (ranker.weights().without_vectors, ranker.weights().with_vectors):
        assert [name for name in regression.features if set(name) & set("/_.`")] == []


@pytest.mark.parametrize("embedding_model", ["none", DEFAULT_EMBEDDING_MODEL])
def test_correction_and_pitfall_are_proposed_and_routine_talk_is_not(open_lore, embedding_model):
    lore = open_lore(embedding_model=embedding_model)

    lore.distill(CORRECTION, "Sure.", "Now lint it.", PITFALL, *ROUTINE)

    assert sorted(lore.rows(select(KeptParagraph.text))) == sorted([CORRECTION, PITFALL])
    assert sorted(waiting(lore)) == sorted([CORRECTION, PITFALL])
    assert in_use(lore) == []


def test_short_remark_is_proposed_with_the_reply_that_explains_it(lore):
    reply = "I replaced print with `log.warning` from the logging framework."
    lore.distill(CORRECTION, reply)
    assert waiting(lore) == [f"{CORRECTION} (The agent: {reply})"]


def test_closeout_leaves_lessons_alone(lore):
    lore.distill(PITFALL, session="s")
    assert waiting(lore) == [PITFALL]

    closeout = lore.call("auto_promote_memory_candidates", sessionId="s", trigger="manual_closeout")

    assert closeout["skipped"] == []


def test_rejected_paragraph_is_not_proposed_again_in_other_words(lore):
    lore.distill(CORRECTION)
    proposal_id = lore.call("list_memory_candidates")[0]["id"]
    lore.call("reject_memory_candidate", candidateId=proposal_id, reason="No.")

    lore.distill("we should use the logging framework, print makes too much noise", session="b")

    assert len(lore.rows(select(KeptParagraph))) == 2
    assert waiting(lore) == []


@pytest.mark.parametrize(
    ("second", "is_in_use"),
    [
        (
            "we should always use our logging framework, we don't want print noise in the terminal",
            1,
        ),
        ("can we use print instead of our logging framework? we want the noise in the terminal", 0),
    ],
    ids=["the same", "the opposite"],
)
def test_correction_that_two_conversations_agree_on_is_in_use(lore, second, is_in_use):
    lore.distill(CORRECTION)
    lore.distill(second, session="b")
    assert in_use(lore) == [CORRECTION] * is_in_use


@pytest.mark.parametrize(
    ("subject", "is_in_use"), [("The linter", 1), ("The linter that checks them", 0)]
)
def test_agents_repeated_remark_is_in_use_if_it_names_its_subject(lore, subject, is_in_use):
    first = (
        f"{subject} only checks changed files by design, and silently ignores errors in old code, "
        "because the config doesn't support a full run."
    )
    second = f"{first} That is why the local run was clean."
    for session, remark in (("a", first), ("b", second)):
        # Both were said before teamlore knew of either, so that the second is no echo.
        event = {"role": "assistant", "content": remark, "createdAt": "2026-03-02T10:00:00Z"}
        lore.call("append_events", sessionId=session, events=[event])
        lore.call("process_due_distills", includeActive=True)
        lore.drain()

    (proposal,) = lore.call("list_memory_candidates")
    assert proposal["occurrences"] == 2
    assert in_use(lore) == [first] * is_in_use


@pytest.mark.parametrize(
    "prompt",
    [
        "These are the mistakes we should avoid:\n- Always commit the build folder.",
        "The handbook has a rule that is outdated. We should never rebase shared branches.",
    ],
)
def test_rule_that_a_person_disowns_is_left_to_a_judge(lore, prompt):
    lore.distill(prompt)
    assert len(lore.rows(select(KeptParagraph))) == 1
    assert lore.call("list_memory_candidates") == []


def test_line_of_json_is_left_to_a_judge(lore):
    lore.distill("Summarise it.", f'"takeaway": "{PITFALL}",')
    assert len(lore.rows(select(KeptParagraph))) == 1
    assert lore.call("list_memory_candidates") == []


def test_pasted_review_that_comes_twice_is_not_put_in_use(lore):
    prompt = (
        "The bot left this comment, is it right?\nYou should always use tabs instead of spaces."
    )
    lore.distill(prompt)
    lore.distill(prompt, session="b")
    assert len(lore.rows(select(KeptParagraph))) == 2
    assert in_use(lore) == []


def test_what_an_instruction_file_says_is_not_proposed(lore):
    rules = (
        "# Rules\n\n- Use the logging framework and not print, which is noise in the terminal.\n"
    )
    event = {"role": "tool", "content": rules, "metadata": {"path": "AGENTS.md"}}
    lore.call("append_events", sessionId=INSTRUCTIONS_SESSION, events=[event])

    lore.distill(CORRECTION, "Sure.", "Now lint it.", PITFALL)

    assert waiting(lore) == [PITFALL]


def test_full_inbox_keeps_the_best(lore, monkeypatch):
    monkeypatch.setattr(unjudged, "_INBOX_LIMIT", 1)
    lore.distill(CORRECTION)
    lore.distill("Now lint it.", PITFALL, session="b")

    best = lore.rows(select(KeptParagraph.text).order_by(KeptParagraph.score.desc()))[0]
    assert waiting(lore) == [best]
