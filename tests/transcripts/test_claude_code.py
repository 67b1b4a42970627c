import pytest

from tests.support.transcripts import Claude, read, spoken


@pytest.fixture
def path(tmp_path):
    return tmp_path / "session.jsonl"


def test_keeps_what_was_said_and_facts_but_no_tool_output(path):
    log = Claude().user("Fix the login test.")
    log.assistant([{"type": "thinking", "thinking": "hidden"}, {"type": "text", "text": "On it."}])
    log.tool("Read", {"file_path": "/srv/api/login.py"}, "file body").edit("login.py")
    log.bash("pytest -q", "Exit code 1\ntraceback body", error=True).write(path)

    assert spoken(path) == [
        ("user", "Fix the login test."),
        ("assistant", "On it."),
        ("tool", "Edited login.py"),
        ("tool", "Ran `pytest -q`: failed"),
    ]


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        ("Expanded skill text", {"isMeta": True}),
        ("A prompt for a subagent", {"isSidechain": True}),
        ("Summary of earlier turns", {"isCompactSummary": True}),
        ("The build finished", {"origin": {"kind": "task-notification"}}),
        ("<task-notification>done</task-notification>", {}),
        ("<local-command-stdout>ok</local-command-stdout>", {}),
        ("<bash-stdout>a</bash-stdout><bash-stderr></bash-stderr>", {}),
        ("<command-name>/clear</command-name><command-args></command-args>", {}),
        ("<system-reminder>cut off", {}),
        ("<task-notification>x</task-notification>\nFull transcript available at: /tmp/a.out", {}),
        (
            "<agent-notification></agent-notification>Read the output file to retrieve the result:",
            {},
        ),
        ("Operation stopped by hook: the branch is locked", {}),
    ],
)
def test_user_records_that_nobody_typed_are_not_turns(path, content, fields):
    Claude().user("Typed.").user(content, **fields).write(path)
    assert spoken(path) == [("user", "Typed.")]


@pytest.mark.parametrize(
    ("content", "typed"),
    [
        ("<system-reminder>rules</system-reminder>Rename it.", "Rename it."),
        ("Rename it.<ide_selection>x = 1</ide_selection>", "Rename it."),
        (
            [
                {"type": "text", "text": "<ide_opened_file>a.py</ide_opened_file>"},
                {"type": "text", "text": "Rename it."},
            ],
            "Rename it.",
        ),
        (
            "<command-args>a plan</command-args>\n<command-name>/write</command-name>",
            "/write a plan",
        ),
        ('See:\n<pasted_content id="7f">\nKeyError\n</pasted_content id="7f">', "See:\nKeyError"),
        ("I got: Operation stopped by hook", "I got: Operation stopped by hook"),
        ("Why is there a <skill> tag?", "Why is there a <skill> tag?"),
        ("<skill> tags are not parsed", "<skill> tags are not parsed"),
        ("<div>Why is this red?</div>", "<div>Why is this red?</div>"),
    ],
)
def test_typed_text_is_separated_from_its_wrapping(path, content, typed):
    Claude().user(content, origin={"kind": "human"}).write(path)
    assert spoken(path) == [("user", typed)]


def test_prompt_typed_mid_turn_is_read_once_and_hook_output_never(path):
    log = Claude().add(type="queue-operation", content="Also the docs.", sessionId="c1")
    for attachment in (
        {"type": "queued_command", "commandMode": "prompt", "prompt": "Also the docs."},
        {
            "type": "queued_command",
            "commandMode": "prompt",
            "prompt": [{"type": "text", "text": "Go."}],
        },
        {"type": "queued_command", "commandMode": "task-notification", "prompt": "Finished"},
        {"type": "hook_additional_context", "content": ["An injected briefing"]},
    ):
        log.record("attachment", attachment=attachment)
    assert spoken(log.write(path)) == [("user", "Also the docs."), ("user", "Go.")]


def test_shell_escape_is_a_fact_and_not_a_prompt(path):
    Claude().user("<bash-input>git fetch</bash-input>").write(path)
    assert spoken(path) == [("tool", "Ran `git fetch`")]


def test_inline_subagent_leaves_its_edits_but_not_its_words(path):
    log = Claude().user("Build it.").assistant("Subagent chatter", isSidechain=True)
    log.edit("app.py", isSidechain=True).write(path)
    assert spoken(path) == [("user", "Build it."), ("tool", "Edited app.py")]


def test_refused_and_failed_calls_change_nothing(path):
    log = Claude().user("Go.").edit("a.py", error=True)
    log.bash("rm -r build", "The user doesn't want to proceed with this tool use.", error=True)
    assert spoken(log.write(path)) == [("user", "Go.")]


@pytest.mark.parametrize(
    ("command", "output", "error", "fact"),
    [
        ("pytest | tail -3", "2 failed, 9 passed", False, "Ran `pytest | tail -3`: failed"),
        ("pytest | tail -3", "11 passed", False, "Ran `pytest | tail -3`: passed"),
        ("pytest | head -1", "collecting", False, "Ran `pytest | head -1`"),
        (
            "ruff check; pytest",
            "Found 2 errors.\n3 passed",
            False,
            "Ran `ruff check; pytest`: failed",
        ),
        ("pytest && git push", "5 passed\nrejected", True, "Ran `pytest && git push`: passed"),
        ("npm test", "Command running in background with ID: 1", False, "Ran `npm test`"),
        ("python - <<'EOF'\nprint(1)\nEOF\nls", "", False, "Ran `python - <<…; ls`: passed"),
        ("API_TOKEN=abc123xyz ./run", "", True, "Ran `API_TOKEN=[REDACTED:secret] ./run`: failed"),
    ],
)
def test_command_facts(path, command, output, error, fact):
    Claude().bash(command, output, error=error).write(path)
    assert spoken(path) == [("tool", fact)]


def test_commit_and_pull_request_are_facts(path):
    log = Claude().bash("git commit -m 'Fix'", "[main (root-commit) 1a2b3c4] Fix\n 1 file changed")
    log.bash('gh pr create --title "Fix it"', "https://github.com/acme/api/pull/7").write(path)
    contents = [content for _, content in spoken(path)]
    assert contents[1] == "Committed 1a2b3c4 Fix"
    assert contents[3] == "Opened pull request https://github.com/acme/api/pull/7 Fix it"


def test_task_tools_become_one_list(path):
    log = Claude().tool("TaskCreate", {"subject": "Write"}, "Task #1 created successfully")
    log.tool("TaskCreate", {"subject": "Test"}, details={"task": {"id": "2"}})
    log.tool("TaskUpdate", {"taskId": "1", "status": "completed"}).write(path)
    assert spoken(path)[-1] == ("tool", "Plan: Test (to do)")


def test_answers_to_a_dialog_are_kept(path):
    Claude().tool("AskUserQuestion", {}, details={"answers": {"Which queue?": "Redis"}}).write(path)
    assert spoken(path) == [("tool", "Which queue? The user answered: Redis")]


def test_plan_is_a_proposal_and_its_verdict_a_fact(path):
    refusal = "The user doesn't want to proceed. To tell you how, the user said:\nREST must stay."
    log = Claude().tool("ExitPlanMode", {"plan": "# Drop REST"}, refusal, error=True)
    turns, _ = read(log.tool("ExitPlanMode", {"plan": "# Keep it"}, "Approved.").write(path))
    assert turns[0].metadata == {"proposal": True}
    assert [turn.content for turn in turns if turn.role == "tool"] == [
        "Go ahead with this plan? Drop REST The user answered: no. REST must stay.",
        "Go ahead with this plan? Keep it The user answered: yes",
    ]


def test_bare_command_and_interruption_are_facts(path):
    log = Claude().user("<command-name>/security-review</command-name>")
    assert spoken(log.user("[Request interrupted by user]").write(path)) == [
        ("tool", "The user ran /security-review"),
        ("tool", "The user stopped the agent"),
    ]


def test_call_whose_result_was_lost_is_still_reported(path):
    call = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "make test"}}
    Claude().assistant([call]).user("Are you there?").write(path)
    assert spoken(path) == [("tool", "Ran `make test`"), ("user", "Are you there?")]


def test_turns_carry_their_own_session_and_branch(path):
    log = Claude(branch="HEAD").user("One.").user("Two.", gitBranch="fix", cwd="/srv/api/web")
    turns, transcript = read(log.user("Three.", sessionId="c2", gitBranch="fix").write(path))
    assert [(turn.session_id, turn.branch) for turn in turns] == [
        ("claude_code:c1", None),
        ("claude_code:c1", "fix"),
        ("claude_code:c2", "fix"),
    ]
    assert transcript.reader.state.cwd == "/srv/api"


def test_shell_escape_has_the_outcome_that_its_output_shows(path):
    log = Claude().user("<bash-input>make test</bash-input>")
    log.user("<bash-stdout></bash-stdout><bash-stderr>make: *** [test] Error 1</bash-stderr>")
    log.user("<bash-input>pytest</bash-input>").user("<bash-stdout>4 passed</bash-stdout>")
    assert spoken(log.write(path)) == [
        ("tool", "Ran `make test`: failed"),
        ("tool", "Ran `pytest`: passed"),
    ]


@pytest.mark.parametrize(
    "file", ["/home/me/.claude/plans/a.md", "/Users/me/.claude/projects/-srv-api/memory/MEMORY.md"]
)
def test_plan_and_memory_files_are_not_work_on_the_repo(path, file):
    log = Claude().tool("Write", {"file_path": file}).edit(".claude/plans/ours.md")
    assert spoken(log.write(path)) == [("tool", "Edited .claude/plans/ours.md")]


def test_windows_paths_match_in_any_case(path):
    Claude(cwd="D:\\Code\\Api").tool("Edit", {"file_path": "d:\\code\\Api\\src\\App.cs"}).write(
        path
    )
    assert spoken(path) == [("tool", "Edited src/App.cs")]


def test_new_bookkeeping_is_silent_and_a_new_kind_of_message_is_counted(path):
    log = Claude().add(type="token-ledger").user("Go.").add(type="cost-state", usd=1)
    _, transcript = read(log.add(type="user-turn", message={"content": "Lost."}).write(path))
    assert +transcript.skipped == {"unknown_records": 1}


def test_prompt_of_a_script_is_marked(path):
    log = Claude().user("Name this diff.", entrypoint="sdk-cli").user("Thanks.", entrypoint="cli")
    turns, _ = read(log.write(path))
    assert [turn.metadata for turn in turns] == [{"scripted": True}, {}]
