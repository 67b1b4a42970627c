"""What Gemini CLI's messages and tool calls become."""

import json

import pytest

from tests.support.gemini import Gemini
from tests.support.transcripts import read, spoken

PASSED = "<untrusted_context>\nOutput: (empty)\nProcess Group PGID: 7\n</untrusted_context>"
PLAN = "# Coupons\n\nAdd a table."
QUESTION = "Go ahead with this plan? Coupons Add a table. The user answered:"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "chats" / "session.jsonl"


def texts(path):
    return [text for _, text in spoken(path)]


def with_plan(chat):
    written = {"filePath": "/home/dev/.gemini/tmp/api/g1/plans/plan.md", "newContent": PLAN}
    arguments = {"file_path": "plan.md", "content": PLAN}
    return chat.tool("write_file", arguments, "Successfully created", resultDisplay=written)


def test_rewritten_messages_give_each_turn_once(path):
    chat = Gemini().user("<session_context>\nToday.\n</session_context>").user("Add coupons.")
    chat.tool("write_file", {"file_path": "coupon.py"}, "Successfully created", says="Adding it.")
    chat.edit("cart.py").reply("Done.").write(path)

    turns, transcript = read(path)
    assert [(turn.role, turn.content, turn.metadata.get("final")) for turn in turns] == [
        ("user", "Add coupons.", None),
        ("assistant", "Adding it.", False),
        ("tool", "Created coupon.py", None),
        ("tool", "Edited cart.py", None),
        ("assistant", "Done.", True),
    ]
    assert {turn.session_id for turn in turns} == {"gemini_cli:g1"}
    assert transcript.skipped.total() == 0


@pytest.mark.parametrize(
    ("command", "report", "expected"),
    [
        ("make", PASSED, "Ran `make`: passed"),
        ("make", PASSED.replace("\nProcess", "\nExit Code: 2\nProcess"), "Ran `make`: failed"),
        ("make", "Output: x\nSignal: 9\nProcess Group PGID: 7", "Ran `make`: failed"),
        ("cat log", "Output: a\nExit Code: 2\nb\nProcess Group PGID: 7", "Ran `cat log`: passed"),
        ("pytest | tail", "Output: 2 failed\nProcess Group PGID: 7", "Ran `pytest | tail`: failed"),
        ("pytest | tail", PASSED, "Ran `pytest | tail`: passed"),
        ("make", "Command moved to background (PID: 7). Output hidden.", "Ran `make`"),
        ("make", "Command was cancelled by user before it could complete.", "Ran `make`"),
        (
            "make",
            "Command: make\nOutput: x\nError: (none)\nExit Code: 0\nSignal: (none)",
            "Ran `make`: passed",
        ),
        (
            "make",
            "Command: make\nOutput: x\nError: (none)\nExit Code: 1\nSignal: 0",
            "Ran `make`: failed",
        ),
    ],
)
def test_command_has_its_true_outcome(path, command, report, expected):
    assert texts(Gemini().shell(command, report).write(path)) == [expected]


def test_commit_is_read_from_the_first_line_of_output(path):
    report = "Output: [main 1a2b3c4] Add coupons\nProcess Group PGID: 7"
    Gemini().shell("git commit -am x", report).write(path)
    assert texts(path)[-1] == "Committed 1a2b3c4 Add coupons"


def test_refused_and_failed_calls_changed_nothing(path):
    refusal = "[Operation Cancelled] Reason: User denied execution."
    chat = Gemini().tool("replace", {"file_path": "a.py"}, error="No match.", status="error")
    chat.tool("run_shell_command", {"command": "rm -r a"}, error=refusal, status="cancelled")
    chat.message("info", "Request cancelled.").write(path)
    assert texts(path) == ["The user stopped the agent"]


@pytest.mark.parametrize(
    ("result", "outcome"),
    [
        ("ok", ": passed"),
        ("Command exited with code 2.\nboom", ": failed"),
        ("Command was cancelled.", ""),
    ],
)
def test_typed_command_is_no_prompt(path, result, outcome):
    report = (
        "I ran the following shell command:\n```sh\necho \\`date\\`\n```\n\n"
        f"This produced the following result:\n```\n{result}\n```"
    )
    [turn], _ = read(Gemini().user(report).write(path))
    assert (turn.role, turn.content) == ("tool", f"Ran `echo `date``{outcome}")
    assert turn.metadata["typed"]


def test_to_dos_and_answers(path):
    todos = [{"description": "Expire coupons", "status": "in_progress"}]
    questions = [{"question": "Which store?"}, {"question": "Skipped?"}]
    chat = Gemini().tool("write_todos", {"todos": todos}, "Updated.")
    chat.tool("tracker_update_task", {"id": "a"}, "Updated.", resultDisplay={"todos": []})
    chat.tool("ask_user", {"questions": questions}, json.dumps({"answers": {"0": "Redis"}}))
    assert texts(chat.write(path)) == [
        "Plan: Expire coupons (doing)",
        "Plan: cleared",
        "Which store? The user answered: Redis",
    ]


@pytest.mark.parametrize(
    ("result", "answers"),
    [
        ("Plan approved. Switching to Default mode.", [f"{QUESTION} yes"]),
        ("Plan approved. Switching to YOLO mode (all tool calls auto-approved).", []),
        (
            "Plan rejected. User feedback: Use Redis.\n\nThe plan is stored at: /p",
            [f"{QUESTION} no. Use Redis."],
        ),
        ("Plan rejected. No feedback provided.\n\nThe plan is stored at: /p", [f"{QUESTION} no."]),
        ("User cancelled the plan approval dialog.", []),
        ("Plan file is empty.", []),
    ],
)
def test_plan_is_a_proposal_with_its_answer_and_no_changed_file(path, result, answers):
    with_plan(Gemini()).tool("exit_plan_mode", {"plan_filename": "plan.md"}, result).write(path)
    turns, _ = read(path)
    assert [turn.content for turn in turns] == [PLAN, *answers]
    assert turns[0].metadata == {"proposal": True}


@pytest.mark.parametrize(
    "text",
    [
        "<hook_context>&lt;teamlore-memory&gt;Old work.&lt;/teamlore-memory&gt;</hook_context>",
        "<state_snapshot>So far.</state_snapshot>",
        "Please continue.",
        "System: Please continue.",
        "System: Potential loop detected. Details: none.",
        "[System: You successfully executed a tool but returned an empty response.]",
        "User has manually exited Plan Mode. Switching to Default mode.",
        "Here is the user's editor context as a JSON object. {}",
        "- **Workspace Directories:**\n  - /srv/web",
    ],
)
def test_machine_text_is_no_prompt(path, text):
    chat = Gemini().user("Fix it.").reply("On it.").user(text).user(text, shown="Fix it.")
    chat.message("gemini", [{"text": "[The previous response was interrupted.]"}])
    assert texts(chat.write(path)) == ["Fix it.", "On it."]


def test_reason_of_a_blocking_hook_is_no_prompt(path):
    chat = Gemini().user("Fix it.").user("Run the tests first.", shown="Fix it.")
    chat.message("warning", "Agent execution blocked: Lint first.").user("Lint first.")
    assert texts(chat.write(path)) == ["Fix it."]


def test_prompts_are_stored_as_typed(path):
    steering = {"text": "User steering update:\n<user_input>\nUse cents.\n</user_input>\nObey."}
    chat = Gemini().user("Explain @a.py", "\n--- Content from referenced files ---", "SECRET")
    chat.user("A long template.", shown="/review the cart").user("A template.", shown="/review")
    chat.message("user", [steering, {"functionResponse": {}}, {"text": "A tool's text."}])
    chat.user("Please continue. Then push.").user("yes").user(
        "yes", "<hook_context>x</hook_context>"
    )
    assert texts(chat.write(path)) == [
        "Explain @a.py",
        "/review the cart",
        "The user ran /review",
        "Use cents.",
        "Please continue. Then push.",
        "yes",
        "yes",
    ]


def test_briefing_in_front_of_a_prompt_shows_a_script(path):
    briefing = "<hook_context>Old work.</hook_context>"
    Gemini().user(f"{briefing}\n\nOne.").user(briefing).user("Two.", briefing).write(path)
    turns, _ = read(path)
    assert [(turn.content, turn.metadata) for turn in turns] == [
        ("One.", {"scripted": True}),
        ("Two.", {}),
    ]


def withdrawals(path):
    turns, _ = read(path)
    return [turn.metadata["fact"]["withdrawnRequests"] for turn in turns if turn.role == "tool"]


def test_rewind_withdraws_the_requests_from_its_target_on(path):
    chat = Gemini()
    first = chat.user("One.").last_id
    second = chat.reply("A.").user("Two.").last_id
    chat.reply("B.").user("Three.").reply("C.").line({"$rewindTo": second})
    chat.user("Four.").reply("D.").line({"$rewindTo": first})
    assert withdrawals(chat.write(path)) == [2, 2]


def test_rollback_after_a_cancellation_withdraws_nothing(path):
    chat = Gemini()
    first = chat.user("One.").last_id
    second = chat.reply("A.").user("Two.").last_id
    chat.reply("B.").message("info", "Request cancelled.").line({"$rewindTo": second})
    assert withdrawals(chat.write(path)) == [0]
    # The person's own rewind also takes the cancelled request, which was stored.
    assert withdrawals(chat.line({"$rewindTo": first}).write(path)) == [0, 2]


def test_failed_request_and_dropped_call_withdraw_nothing(path):
    chat = Gemini().user("One.").reply("")
    chat.line({"$rewindTo": chat.last_id}).user("Two.")
    chat.line({"$rewindTo": chat.last_id}).message("error", "[API Error: quota]")
    assert texts(chat.write(path)) == ["One.", "Two."]


@pytest.mark.parametrize("end", [{"$patch": {"removeIds": []}}, {"$set": {"messages": []}}])
def test_compression_copies_nothing_and_a_copy_can_be_rewound(path, end):
    chat = Gemini().user("One.").reply("A.").user("Two.").reply("B.").user("A summary.")
    chat.message("gemini", [{"text": "Got it. Thanks for the additional context!"}])
    copy = chat.user("Two.").last_id
    chat.message("gemini", [{"text": "B."}]).line(end)
    chat.user("Two.").reply("C.").line({"$rewindTo": copy}).write(path)
    assert texts(path)[:-1] == ["One.", "A.", "Two.", "B.", "Two.", "C."]
    assert withdrawals(path) == [2]


def test_restored_history_is_not_stored_again(path):
    context = "<session_context>\nToday.\n</session_context>"
    chat = Gemini().user(context).user("One.").reply("A.")
    chat.user(context).user("One.").line({"$patch": {}}).user("Two.")
    assert texts(chat.write(path)) == ["One.", "A.", "Two."]


def test_subagent_gives_its_edits_and_commands_to_its_parent(path):
    subagent = Gemini("s1", kind="subagent").user("A task.").edit("a.py").shell("make", PASSED)
    subagent.tool("write_todos", {"todos": []}, "Updated.").reply("A report.")
    own_file = subagent.write(path.parent / "g1" / "s1.jsonl")
    subagent.write(path.parent.parent / "outside.jsonl")
    chat = Gemini().user("Delegate.")
    for agent_id in ["s1", "gone", "../../outside"]:
        chat.tool("invoke_agent", {}, "A report.", agentId=agent_id)

    assert texts(chat.write(path)) == ["Delegate.", "Edited a.py", "Ran `make`: passed"]
    turns, transcript = read(own_file)
    assert turns == []
    assert transcript.reader.state.is_subagent


@pytest.mark.parametrize(
    "record",
    [
        {"$merge": {}},
        {"id": "x", "type": "model", "content": "Hi."},
        {"id": "x", "type": "user", "parts": [{"text": "Hi."}]},
        {"id": "x", "type": "gemini", "content": "", "toolCalls": [{"id": "c", "state": "done"}]},
    ],
)
def test_changed_format_is_counted(path, record):
    turns, transcript = read(Gemini().line(record).user("Hi.").write(path))
    assert [turn.content for turn in turns] == ["Hi."]
    assert +transcript.skipped == {"unknown_records": 1}
