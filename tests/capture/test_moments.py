"""What hooks say at each moment, against a gateway in this process."""

import json
import subprocess
import sys
from unittest import mock

import pytest
from sqlalchemy import select

from teamlore.common import injection, signature_words
from teamlore.common.home import write_private_json
from teamlore.common.signatures import signatures_of
from teamlore.lessons.models import Use
from teamlore_cli.agents import find_agent
from teamlore_cli.agents.copilot_cli import calls as copilot_calls
from teamlore_cli.agents.gemini_cli import shell as gemini_shell
from teamlore_cli.agents.opencode import calls as opencode_calls
from teamlore_cli.capture import cues, health, hook_events, hook_notes, new_tasks, tool_questions
from teamlore_cli.capture.problems import problem_log
from teamlore_cli.capture.spool import Spool
from teamlore_cli.capture.uploader import Uploader
from teamlore_gateway.registry import OPERATIONS
from tests.domain.test_signatures import REPORTS
from tests.support.harness import REPO
from tests.support.machine import commit, git, new_checkout
from tests.support.transcripts import Claude

LESSON = "Refund amounts in src/cart.py are integer cents."
TASK = "Why are the refund amounts off by a few cents?"
PATCH = "*** Begin Patch\n*** Add File: a.txt\n+a\n*** Update File: src/cart.py\n*** End Patch"
# As the real programs send them, with their `--agent`.
EDITS = [
    ("claude-code", "Edit", {"file_path": "src/cart.py"}),
    ("codex", "apply_patch", {"command": PATCH}),
    ("codex", "Bash", {"command": f"apply_patch <<'EOF'\n{PATCH}\nEOF"}),
    ("gemini-cli", "write_file", {"file_path": "./src/../src/cart.py"}),
    ("copilot-cli", "Edit", {"path": "src/cart.py"}),
    ("copilot-cli", "Edit", PATCH),
    ("opencode", "edit", {"filePath": "src/cart.py"}),
]
ERROR = "ModuleNotFoundError: No module named 'yaml'"
FIX = "pip install pyyaml"
GEMINI_REPORT = "<untrusted_context>\nOutput: {}\nProcess Group PGID: 7\n</untrusted_context>"
COPILOT_REPORT = ERROR + "\n<shellId: 1 completed with exit code {}>"
# A command that printed the error, as each program reports it if it failed and if it did not.
COMMAND_RESULTS = [
    (
        "claude-code",
        {"error": f"Exit code 2\n{ERROR}"},
        {"tool_response": {"stdout": ERROR, "stderr": ""}},
    ),
    # Codex does not tell the exit code.
    (
        "codex",
        {"tool_response": f"{ERROR}\n"},
        {"tool_response": "ok"},
    ),
    (
        "gemini-cli",
        {"tool_response": {"llmContent": GEMINI_REPORT.format(f"{ERROR}\nExit Code: 2")}},
        {"tool_response": {"llmContent": GEMINI_REPORT.format(ERROR)}},
    ),
    (
        "copilot-cli",
        {"tool_result": {"text_result_for_llm": COPILOT_REPORT.format(2)}},
        {"tool_result": {"text_result_for_llm": COPILOT_REPORT.format(0)}},
    ),
    (
        "opencode",
        {"tool_response": {"output": ERROR, "exit": 2}},
        {"tool_response": {"output": ERROR, "exit": 0}},
    ),
]
TOOL_EVENTS = {"gemini-cli": "AfterTool", "opencode": "tool.execute.after"}


@pytest.fixture
def app(tmp_path):
    folder = new_checkout(tmp_path / "app", f"https://{REPO}.git")
    commit(folder, {"src/cart.py": ""})
    return folder


class Agent:
    """Calls hooks in this process. Each call returns what the hook printed."""

    def __init__(self, folder):
        self.folder = folder
        self.session = "c1"

    def hook(self, event, option="claude-code", **given):
        payload = {"session_id": self.session, "cwd": str(self.folder), **given}
        question = tool_questions.raised_by(payload) if "tool_name" in payload else None
        replies = []
        with mock.patch.object(hook_events, "_print_reply", replies.append):
            hook_events.handle([event, "--agent", option], payload, question)
        return "".join(map(json.dumps, replies))

    def prompt(self, text):
        return self.hook("UserPromptSubmit", prompt=text)

    def edit(self, path, **given):
        return self.hook("PostToolUse", tool_name="Edit", tool_input={"file_path": path}, **given)

    def run(self, command, result, option="claude-code"):
        event = TOOL_EVENTS.get(option, "PostToolUse")
        return self.hook(event, option, tool_name="Bash", tool_input={"command": command}, **result)


@pytest.fixture
def agent(spool, app, monkeypatch):
    # Tests empty the spool themselves, so no process is started.
    monkeypatch.setattr(Spool, "wake_uploader", lambda _spool: None)
    monkeypatch.setattr(hook_notes, "leave", lambda note, *_: spool.add_note(note))
    return Agent(app)


def learn_after_the_start(lore, agent):
    """Store a lesson that the conversation's briefing lacks, and let the uploader find it."""
    agent.hook("SessionStart")
    lore.call("remember", content=LESSON)
    Uploader(Spool()).work_off()


def logged_moments(lore):
    Uploader(Spool()).work_off()
    return lore.rows(select(Use.moment).order_by(Use.at))


def test_each_agents_first_edit_of_a_file_gets_its_lesson(lore, agent):
    learn_after_the_start(lore, agent)

    for number, (option, tool, arguments) in enumerate(EDITS):
        agent.session = f"session-{number}"
        event = TOOL_EVENTS.get(option, "PostToolUse")
        first, second = (
            agent.hook(event, option, tool_name=tool, tool_input=arguments) for _ in range(2)
        )
        assert LESSON in first, tool
        assert second == ""

    assert logged_moments(lore) == ["edit"] * len(EDITS)


def fix_the_failure(lore, agent):
    """Have an earlier conversation fix the error, and then start a new one."""
    log = Claude("earlier", cwd=str(agent.folder)).user("Run the tests.")
    log.bash("make test", f"Exit code 2\n{ERROR}", error=True).bash(FIX).bash("make test", "ok")
    path = log.assistant("They pass.").write(agent.folder.parent / "earlier.jsonl")
    agent.hook("SessionEnd", session_id="earlier", transcript_path=str(path))
    Uploader(Spool()).work_off()
    lore.drain()
    agent.hook("SessionStart")
    # Cues are cached already, so the hook leaves their refresh to the uploader.
    Uploader(Spool()).work_off()


def test_known_failure_gets_its_fix_once_in_each_agent(lore, agent):
    fix_the_failure(lore, agent)

    for option, failed, passed in COMMAND_RESULTS:
        agent.session = option
        assert agent.run("make test", passed, option) == ""
        assert FIX in agent.run("make test", failed, option), option
        assert agent.run("make test", failed, option) == ""

    # The first briefing has listed the fix's lesson.
    assert logged_moments(lore) == ["start"] + ["failure"] * len(COMMAND_RESULTS)


def test_failure_gets_a_fix_that_outdated_cues_lack(lore, agent, app):
    fix_the_failure(lore, agent)
    Uploader(Spool()).work_off()
    write_private_json(cues.cache_file(str(app)), {"repo": REPO, "files": [], "failures": []})
    agent.session = "next"
    agent.hook("SessionStart")

    assert FIX in agent.run("make test", {"error": f"Exit code 2\n{ERROR}"})


def test_failure_behind_a_pipe_gets_its_fix_but_a_log_or_another_error_does_not(lore, agent):
    fix_the_failure(lore, agent)
    printed = {"tool_response": {"stdout": ERROR, "stderr": ""}}

    assert agent.run("make test", {"error": ERROR.replace("yaml", "toml")}) == ""
    assert agent.run("cat old.log | tail", printed) == ""
    assert FIX in agent.run("make test 2>&1 | tail", printed)


@pytest.mark.parametrize("output", [*REPORTS, "Diff in a.rs:3", f"error: bad ghp_{'a1' * 18}"])
def test_output_holds_the_words_of_each_of_its_signatures(output):
    for signature in signatures_of(output):
        alternatives = signature_words.alternatives(signature)
        assert any(all(word in output.lower() for word in words) for words in alternatives)
        assert all(alternatives)


def test_readers_leave_out_what_a_hook_added_to_a_result():
    added = injection.wrap("error: the hint quotes this one")
    gemini = (
        GEMINI_REPORT.format(f"{ERROR}\nExit Code: 2") + f"\n\n<hook_context>{added}</hook_context>"
    )
    assert gemini_shell.split_result(gemini) == (False, ERROR)

    guidance = 'Tool "bash" succeeded. Additional guidance from postToolUse hooks:'
    copilot = {"result": {"content": f"{COPILOT_REPORT.format(2)}\n\n{guidance}\n{added}"}}
    assert copilot_calls.parse_output(copilot) == (ERROR, False, "1")

    result = {
        "input": {"command": "make"},
        "output": f"{ERROR}\n\n{added}",
        "metadata": {"exit": 2},
    }
    call = {"tool": "bash", "state": result | {"status": "completed"}}
    [run] = opencode_calls.call_facts(call, None, "")
    assert [error.signature for error in run.errors] == [ERROR]


@pytest.mark.parametrize("agent_id", ["claude_code", "codex", "gemini_cli", "copilot_cli"])
def test_setup_adds_tool_hooks_with_matchers_to_an_earlier_set_up(agent_id):
    spec = find_agent(agent_id)
    edit = next(edit for edit in spec.edits() if edit.path == spec.hooks.file)
    earlier = json.loads(edit.add(None))
    for event in spec.hooks.matchers:
        del earlier["hooks"][event]

    updated = edit.add(json.dumps(earlier))

    hooks = json.loads(updated)["hooks"]
    new_events = hooks.keys() - earlier["hooks"].keys()
    assert new_events
    assert all(hooks[event][0]["matcher"] for event in new_events)
    assert "teamlore" not in (edit.remove(updated) or "")


def test_file_is_known_from_a_subfolder_a_link_and_a_new_worktree(lore, agent, app, tmp_path):
    learn_after_the_start(lore, agent)
    git(app, "worktree", "add", "-q", tmp_path / "worktree")
    (tmp_path / "link").symlink_to(app)
    other = new_checkout(tmp_path / "other")

    assert agent.edit("src/other.py") == ""
    assert agent.edit(f"{other}/src/cart.py") == ""
    assert agent.edit(f"{tmp_path}/src/cart.py") == ""
    assert agent.hook("PostToolUse", tool_name="Read", tool_input={"path": "src/cart.py"}) == ""
    for root in ("app", "link", "worktree"):
        agent.session = root
        agent.folder = tmp_path / root / "src"
        assert LESSON in agent.edit("cart.py")


def test_what_the_briefing_listed_is_not_said_again_until_a_compaction(lore, agent):
    lore.call("remember", content=LESSON)

    assert LESSON in agent.hook("SessionStart", source="startup")
    assert agent.prompt(TASK) == ""
    assert agent.edit("src/cart.py") == ""
    # A subagent has not read the briefing.
    assert LESSON in agent.edit("src/cart.py", agent_id="helper")

    agent.hook("PreCompact", transcript_path="c1.jsonl")
    assert LESSON in agent.prompt(TASK)
    assert agent.edit("src/cart.py") == ""
    assert logged_moments(lore) == ["start", "edit", "task"]


def test_conversation_that_moves_leaves_the_other_checkouts_cues_alone(lore, agent, app, tmp_path):
    lore.call("remember", content=LESSON)
    path = Claude(cwd=str(app)).user("Go on.").write(tmp_path / "c1.jsonl")
    agent.hook("Stop", transcript_path=str(path))
    Uploader(Spool()).work_off()

    agent.folder = new_checkout(tmp_path / "other")
    agent.hook("Stop", transcript_path=str(path))
    Uploader(Spool()).work_off()

    assert agent.edit("src/cart.py") == ""
    assert LESSON in agent.edit(f"{app}/src/cart.py")


def test_what_an_edit_brought_is_not_said_with_a_prompt(lore, agent):
    learn_after_the_start(lore, agent)
    assert LESSON in agent.edit("src/cart.py")
    assert agent.prompt(TASK) == ""


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("", False),
        ("Yes, go on!", False),
        ("ok let’s do option 2", False),
        ("<task-notification>\n<summary>Tests pass.</summary>\n</task-notification>", False),
        ("Yes, and round the refunds.", True),
        ("commit", True),
        ("退款金额不对", True),
        ("<div> is not closed", True),
    ],
)
def test_which_prompt_sets_a_task(prompt, expected):
    assert new_tasks.sets_a_task(prompt) is expected


def test_older_gateway_causes_no_problem(lore, agent, monkeypatch):
    for name in ("get_hook_cues", "get_edit_context", "record_uses"):
        monkeypatch.delitem(OPERATIONS, name)
    lore.call("remember", content=LESSON)

    assert LESSON in agent.hook("SessionStart")
    assert agent.edit("src/cart.py") == ""

    assert logged_moments(lore) == []
    assert Spool().is_empty()
    assert health.check_spool().ok
    assert not problem_log().exists()


def start_tool_hook(machine, app, *options, **call):
    hook = machine.start("hook", "PostToolUse", *options, stdin=subprocess.PIPE)
    json.dump({"session_id": "c1", "cwd": str(app), **call}, hook.stdin)
    hook.stdin.close()
    return hook


def test_two_hook_files_say_a_lesson_once_and_a_silent_hook_loads_little(laptop, app):
    laptop.start_embedded_gateway()
    laptop.run("setup", "--yes", "--no-backfill", "--agent", "claude-code", cwd=app)
    laptop.client().call("remember", cwd=str(app), content=LESSON)
    laptop.hook("SessionStart", app, session_id="earlier")
    laptop.uploaded()
    edit = {"tool_name": "Edit", "tool_input": {"file_path": "src/cart.py"}}

    hooks = [start_tool_hook(laptop, app, *options, **edit) for options in ([], ["--plugin"])]
    assert "".join(hook.stdout.read() for hook in hooks).count(LESSON) == 1

    laptop.program = [sys.executable, "-X", "importtime", "-m", "teamlore_cli"]
    report = start_tool_hook(laptop, app, **edit).stderr.read()
    # Some installations load modules at every start, before `runpy` runs the program.
    _, _, own_report = report.partition(" runpy\n")
    loaded = {line.split()[-1] for line in own_report.splitlines()}
    assert "teamlore_cli.capture.tool_questions" in loaded
    assert not loaded & {"typing", "pathlib", "hashlib", "teamlore_cli.agents"}
