"""Turns that take several records to tell: queued prompts, plans, rewinds and subagents."""

import pytest

from tests.support.transcripts import Claude, read, spoken

DISMISSED = "The user doesn't want to proceed with this tool use. The tool use was rejected."
INTERRUPTED = "[Request interrupted by user for tool use]"
PLAN = "# Split the cart\n1. Move the totals."
CARRIED = f"Implement the following plan:\n\n{PLAN}"
POINTER = "\n\nIf you need specific details from before exiting plan mode, read: /home/me/a.jsonl"
ACCEPTED = "Go ahead with this plan? Split the cart 1. Move the totals. The user answered: yes"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "c1.jsonl"


def prompts(path):
    return [content for role, content in spoken(path) if role == "user"]


def working():
    return Claude().user("Fix the cart.").queue("enqueue", "Keep the old route.").edit("cart.py")


def test_queued_prompt_stands_where_the_model_got_it(path):
    working().queue("remove").assistant("Kept.").write(path)
    assert spoken(path) == [
        ("user", "Fix the cart."),
        ("tool", "Edited cart.py"),
        ("user", "Keep the old route."),
        ("assistant", "Kept."),
    ]


QUEUED_COMMAND = {"type": "queued_command", "prompt": "Keep the old route."}
DELIVERIES = {
    "nothing": lambda log: log,
    "removed": lambda log: log.queue("remove"),
    "attachment": lambda log: log.record("attachment", attachment=QUEUED_COMMAND),
    "both": lambda log: log.queue("remove").record("attachment", attachment=QUEUED_COMMAND),
    "next prompt": lambda log: log.assistant("Done.").queue("dequeue").user("Keep the old route."),
}


@pytest.mark.parametrize("deliver", DELIVERIES.values(), ids=DELIVERIES)
def test_queued_prompt_is_read_once_whichever_records_hold_it(path, deliver):
    deliver(working()).assistant("Kept.").user("Now the docs.").write(path)
    assert prompts(path) == ["Fix the cart.", "Keep the old route.", "Now the docs."]


def test_same_prompt_queued_twice_is_two_turns(path):
    log = working().queue("remove").assistant("Kept.")
    turns, _ = read(
        log.queue("enqueue", "Keep the old route.").queue("remove").assistant("Yes.").write(path)
    )
    assert len({turn.id for turn in turns if turn.content == "Keep the old route."}) == 2


def test_queue_entries_that_are_no_prompts_are_dropped(path):
    log = working().queue("popAll", "Keep the old route.")
    for content in ("/model", '{"task_id":"b1"}', "<task-notification>x</task-notification>"):
        log.queue("enqueue", content).queue("remove")
    log.queue("enqueue", "/srv/api/a.py is wrong").assistant("Done.").write(path)
    assert prompts(path) == ["Fix the cart.", "/srv/api/a.py is wrong"]


def test_queued_prompt_that_comes_with_a_refusal_is_kept(path):
    log = working().bash("rm a.py", DISMISSED, error=True)
    result = log.records.pop()
    log.queue("popAll", "Keep the old route.").records.append(result)
    log.assistant("I will.").write(path)
    assert prompts(path) == ["Fix the cart.", "Keep the old route."]


def test_waiting_prompt_is_redacted_in_the_cursor(path):
    Claude().user("Go.").queue("enqueue", "Use API_TOKEN=abc123xyz").write(path)
    _, transcript = read(path)
    assert "API_TOKEN=[REDACTED" in str(transcript.position.state)
    assert "abc123xyz" not in str(transcript.position.state)


def dismissed_plan():
    log = Claude().user("Plan it.").tool("ExitPlanMode", {"plan": PLAN}, DISMISSED, error=True)
    return log.user(INTERRUPTED)


def test_plan_that_ends_a_conversation_has_no_answer_there(path):
    assert spoken(dismissed_plan().write(path)) == [("user", "Plan it."), ("assistant", PLAN)]


def test_plan_carried_past_a_cleared_context_was_accepted(path):
    dismissed_plan().user(CARRIED + POINTER, parentUuid=None).write(path)
    assert spoken(path)[2:] == [("tool", ACCEPTED), ("user", CARRIED)]


def test_plan_that_is_followed_by_another_request_was_refused(path):
    dismissed_plan().user("Leave the totals.").write(path)
    assert spoken(path)[2:] == [
        ("tool", ACCEPTED.replace("yes", "no.")),
        ("user", "Leave the totals."),
    ]


def test_plan_that_the_tool_failed_on_has_no_answer(path):
    error = "<tool_use_error>You are not in plan mode.</tool_use_error>"
    Claude().tool("ExitPlanMode", {"plan": PLAN}, error, error=True).user("Go on.").write(path)
    assert spoken(path) == [("assistant", PLAN), ("user", "Go on.")]


def withdrawals(path):
    turns, _ = read(path)
    return [turn.metadata["fact"]["withdrawnRequests"] for turn in turns if turn.role == "tool"]


@pytest.mark.parametrize(
    ("parent", "withdrawn"),
    [("c1-6", []), ("c1-4", [1]), ("c1-2", [2]), ("c1-1", [2]), (None, [3]), ("lost", [])],
)
def test_rewind_takes_back_the_requests_after_its_parent(path, parent, withdrawn):
    log = Claude().user("One.").assistant("1").record("system", subtype="turn_duration")
    log.user("Two.").assistant("2").user("Three.").assistant("3")
    assert withdrawals(log.user("Instead.", parentUuid=parent).write(path)) == withdrawn


def test_second_rewind_counts_only_what_still_stands(path):
    log = Claude().user("One.").assistant("1").user("Two.").assistant("2").user("Three.")
    log.user("Four.", parentUuid="c1-1").assistant("4").user("Five.", parentUuid="c1-1")
    assert withdrawals(log.write(path)) == [2, 1]


def test_records_that_are_written_again_are_no_rewind(path):
    log = Claude().user("One.").assistant("1").user("Two.").assistant("2")
    log.records *= 2
    assert withdrawals(log.write(path)) == []


def subagent_work():
    log = Claude("sub").user("Write the docs.", isSidechain=True)
    log.tool("TodoWrite", {"todos": [{"content": "Its own"}]}, isSidechain=True)
    return log.edit("docs.md", isSidechain=True).assistant("Its report", isSidechain=True)


@pytest.mark.parametrize("folder", ["c1/subagents", "."])
def test_subagent_file_gives_its_edits_to_the_parent(path, folder):
    subagent_work().write(path.parent / folder / "agent-a1.jsonl")
    Claude().user("Go.").tool("Agent", {}, details={"agentId": "a1"}).assistant("Done.").write(path)
    assert spoken(path) == [("user", "Go."), ("tool", "Edited docs.md"), ("assistant", "Done.")]


def test_background_subagent_is_followed_as_it_goes_on(path):
    file = path.parent / "c1" / "subagents" / "agent-a1.jsonl"
    work = subagent_work()
    work.write(file)
    _, first = read(Claude().user("Go.").write(path))
    work.edit("more.md", isSidechain=True).write(file)
    turns, _ = read(path, first.position)
    assert [(turn.session_id, turn.content) for turn in turns] == [
        ("claude_code:c1", "Edited more.md")
    ]


def test_subagent_in_progress_records_gives_its_edits(path):
    log = Claude().user("Go.")
    for record in subagent_work().records:
        log.record("progress", data={"type": "agent_progress", "message": record})
    assert spoken(log.write(path)) == [("user", "Go."), ("tool", "Edited docs.md")]
