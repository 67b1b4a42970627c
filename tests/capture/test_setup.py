import json
import subprocess
import tomllib

import pytest

from teamlore.local.checkout import repo_key
from teamlore_cli.agents import all_agents, find_agent
from teamlore_cli.agents.hook_protocol import EVENTS
from teamlore_cli.capture import conversations
from teamlore_cli.capture.spool import Spool
from teamlore_cli.commands.setup import setup
from teamlore_cli.setup import commands
from teamlore_cli.setup.changes import plan_change
from teamlore_cli.setup.edits import UnusableFile
from tests.support.machine import commit, git, new_checkout
from tests.support.transcripts import Claude, Codex

FOREIGN = {"hooks": [{"type": "command", "command": "notify-send é"}]}
THEIRS = {
    ".claude/settings.json": json.dumps(
        {"model": "m", "hooks": {"Stop": [FOREIGN]}}, indent=4, ensure_ascii=False
    ),
    ".mcp.json": json.dumps({"mcpServers": {"other": {"command": "other"}}}, indent="\t") + "\n",
    ".codex/config.toml": '# Ours.\nmodel = "m"\n\n[mcp_servers.other]\ncommand = "other"\n',
}
EVERY_AGENT = [f"--agent={agent.option}" for agent in all_agents()]
RELEASED_TOML_BLOCK = """\
# teamlore: begin
[mcp_servers.teamlore]
command = "teamlore"
args = ["mcp"]
env_vars = ["TEAMLORE_HOME", "TEAMLORE_URL", "TEAMLORE_TOKEN"]
# teamlore: end
"""


@pytest.fixture
def app(tmp_path):
    return new_checkout(tmp_path / "app", "git@github.com:acme/api.git")


def plan(root, agent_id, path, *, remove=False):
    """Return the change that an agent's set-up makes to one of its files."""
    edits = [edit for edit in find_agent(agent_id).edits() if edit.path == path]
    assert edits
    return plan_change(root, edits, remove=remove)


def test_setup_twice_keeps_other_entries_and_remove_undoes_it(laptop, app):
    commit(app, THEIRS | {"src/main.py": ""})
    secrets = {"token": "tlore_zebra", "url": "http://127.0.0.1:9"}
    shown = laptop.run("setup", *EVERY_AGENT, cwd=app, exit_code=1, **secrets)
    assert "hook Stop" in shown.stdout
    assert "--yes" in shown.stderr
    assert git(app, "status", "--short") == ""

    laptop.run("setup", "--yes", *EVERY_AGENT, cwd=app / "src", **secrets)
    assert "Nothing to change" in laptop.run("setup", *EVERY_AGENT, cwd=app, **secrets).stdout

    for name in (".claude/settings.json", ".codex/hooks.json"):
        hooks = json.loads((app / name).read_text())["hooks"]
        for event in EVENTS:
            assert len([group for group in hooks[event] if group != FOREIGN]) == 1
    command = hooks["Stop"][0]["hooks"][0]["command"]
    assert subprocess.run(command, shell=True, input=b"", env=laptop.environment()).returncode == 0
    servers = tomllib.loads((app / ".codex/config.toml").read_text())["mcp_servers"]
    assert servers.keys() == {"other", "teamlore"}
    cursors_servers = json.loads((app / ".cursor/mcp.json").read_text())["mcpServers"]
    assert cursors_servers["teamlore"]["args"][-1].endswith("teamlore mcp --profile essential")
    git(app, "add", "-N", ".")
    assert "zebra" not in git(app, "diff")
    git(app, "reset", "-q")

    laptop.run("setup", "--remove", "--yes", cwd=app)
    assert git(app, "status", "--short") == ""
    assert not (app / ".cursor").exists()


def test_unparsable_file_is_named_and_left_untouched(laptop, app):
    commit(app, {".claude/settings.json": '{"hooks": {,}'})
    done = laptop.run("setup", "--yes", cwd=app, exit_code=1)
    assert ".claude/settings.json is left as it is: it is not JSON" in done.stderr
    assert (app / ".claude/settings.json").read_text() == '{"hooks": {,}'


@pytest.mark.parametrize(
    "data", [b"[]", b'{"hooks": 1}', b'{"hooks": {"Stop": {}}}', b'{"a": 1, "a": 2}', b"\xff\xfe{"]
)
def test_settings_of_another_shape_are_refused(app, data):
    (app / ".claude").mkdir()
    (app / ".claude/settings.json").write_bytes(data)
    with pytest.raises(UnusableFile):
        plan(app, "claude_code", ".claude/settings.json")


def test_byte_order_mark_and_line_ends_survive_and_a_link_outside_is_refused(app, tmp_path):
    data = b'\xef\xbb\xbf{\r\n  "a": 1\r\n}\r\n'
    (app / ".mcp.json").write_bytes(data)
    for remove in (False, True):
        plan(app, "claude_code", ".mcp.json", remove=remove).apply()
    assert (app / ".mcp.json").read_bytes() == data
    (app / ".claude").symlink_to(tmp_path)
    with pytest.raises(UnusableFile, match="outside"):
        plan(app, "claude_code", ".claude/settings.json")


def test_detected_agents_are_set_up_and_only_this_repo_is_backfilled(laptop, app, tmp_path):
    namesake = new_checkout(tmp_path / "elsewhere" / "app")
    projects = laptop.folder / ".claude" / "projects"
    Claude("ours", str(app)).user("Ours.").write(projects / "a" / "1.jsonl")
    Claude("theirs", str(namesake)).user("Theirs.").write(projects / "b" / "2.jsonl")
    Codex().user("Ours too.").write(laptop.folder / ".codex" / "sessions" / "rollout.jsonl")
    (projects / "b" / "3.jsonl").write_text("damaged\n")

    laptop.start_embedded_gateway()
    printed = laptop.run("setup", "--yes", cwd=app).stdout
    assert printed.index("new commit") < printed.index("2 new turns in 2 sessions")
    assert (
        f"Passed over 1 transcript of {repo_key(str(namesake))} ({projects}/b/2.jsonl)" in printed
    )
    assert f"Passed over 1 file with no readable conversation ({projects}/b/3.jsonl)" in printed

    assert (app / ".codex/hooks.json").exists()
    assert laptop.client().call("db_info")["tables"]["rawEvents"] == 2
    laptop.run("stop")
    assert "Ours" in laptop.hook("SessionStart", app)
    laptop.uploaded()


def test_entries_that_the_user_wrote_stay_and_linked_files_are_changed_once(laptop, app):
    wrapper = {"hooks": [{"type": "command", "command": "./lint.sh; teamlore hook Stop"}]}
    theirs = {
        ".claude/settings.json": {"hooks": {"Stop": [wrapper]}},
        ".mcp.json": {"mcpServers": {"teamlore": {"type": "http", "url": "https://lore.test/mcp"}}},
    }
    commit(app, {name: json.dumps(value, indent=2) for name, value in theirs.items()})
    (app / ".claude" / "skills").symlink_to("../.agents/skills")
    commit(app, {".agents/skills/other.md": ""})

    laptop.run("setup", "--yes", *EVERY_AGENT, cwd=app)
    assert json.loads((app / ".claude/settings.json").read_text())["hooks"]["Stop"] == [wrapper]
    laptop.run("setup", "--yes", "--remove", cwd=app)
    assert git(app, "status", "--short") == ""


def test_remove_finds_the_hooks_of_any_agent(app):
    hook = {"type": "command", "command": "teamlore hook agentStop --agent some-other"}
    settings = {"hooks": {"agentStop": [{"hooks": [hook]}, FOREIGN]}}
    commit(app, {".claude/settings.json": json.dumps(settings)})
    change = plan(app, "claude_code", ".claude/settings.json", remove=True)
    assert json.loads(change.new_text) == {"hooks": {"agentStop": [FOREIGN]}}


@pytest.mark.parametrize(
    "text",
    [
        '[mcp_servers.other]\ncommand = "other"  # Why.\n\n# About the next.\n[next]\na = 1\n',
        'mcp_servers.other.command = "other"\nmodel = "m"\n',
        "# Only a comment.\n",
    ],
)
def test_toml_keeps_its_comments_and_layout(app, text):
    commit(app, {".codex/config.toml": text})
    change = plan(app, "codex", ".codex/config.toml")
    assert change.new_text.startswith(text)
    server = tomllib.loads(change.new_text)["mcp_servers"]["teamlore"]
    assert server.keys() == {"command", "args", "env_vars"}

    change.apply()
    assert plan(app, "codex", ".codex/config.toml", remove=True).new_text == text


@pytest.mark.parametrize(
    "text", ["a = ", "a = 1\na = 2\n", "mcp_servers = 1\n", "mcp_servers = {other = {}}\n"]
)
def test_toml_that_cannot_take_the_server_is_refused(app, text):
    commit(app, {".codex/config.toml": text})
    with pytest.raises(UnusableFile):
        plan(app, "codex", ".codex/config.toml")


def test_toml_block_of_the_first_release_is_upgraded_and_removed(app):
    before = 'model = "m"\n'
    after = "\n# Added later.\n[features]\napps = false\n"
    commit(app, {".codex/config.toml": f"{before}\n{RELEASED_TOML_BLOCK}{after}"})

    upgraded = tomllib.loads(plan(app, "codex", ".codex/config.toml").new_text)
    assert upgraded["mcp_servers"]["teamlore"]["command"] == "sh"
    assert upgraded["features"] == {"apps": False}
    assert plan(app, "codex", ".codex/config.toml", remove=True).new_text == before + after


APPROVAL = '[mcp_servers.teamlore.tools.search]\napproval_mode = "approve"\n'
OTHER_SERVER = '[mcp_servers.other]\ncommand = "other"\n'


@pytest.mark.parametrize(
    ("inside", "after"), [("", APPROVAL), (APPROVAL, ""), ("", "startup_timeout_sec = 30\n")]
)
def test_toml_upgrade_keeps_what_was_added_in_and_after_the_block(app, inside, after):
    end = "# teamlore: end\n"
    additions = f"tool_timeout_sec = 9\n{OTHER_SERVER if after == APPROVAL else ''}{inside}"
    text = RELEASED_TOML_BLOCK.replace(end, additions + end) + after
    commit(app, {".codex/config.toml": text})
    expected = tomllib.loads(text)
    expected["mcp_servers"]["teamlore"] |= commands.mcp_server()
    expected["mcp_servers"]["teamlore"]["env_vars"].append("TEAMLORE_CAPTURE")

    upgrade = plan(app, "codex", ".codex/config.toml")
    assert tomllib.loads(upgrade.new_text) == expected
    upgrade.apply()
    assert plan(app, "codex", ".codex/config.toml") is None
    removal = plan(app, "codex", ".codex/config.toml", remove=True)
    assert removal.new_text == (OTHER_SERVER if after == APPROVAL else None)


def test_toml_with_only_an_approval_gets_the_server(app):
    commit(app, {".codex/config.toml": APPROVAL})
    settings = tomllib.loads(plan(app, "codex", ".codex/config.toml").new_text)
    assert settings["mcp_servers"]["teamlore"].keys() == {"command", "args", "env_vars", "tools"}


def test_file_with_a_comment_is_named_and_stops_nothing_else(laptop, app):
    commit(app, {".gemini/settings.json": '{\n  // Ours.\n  "theme": "dark"\n}'})
    agents = ["--agent=gemini-cli", "--agent=codex"]

    done = laptop.run("setup", "--yes", *agents, cwd=app, exit_code=1)

    assert ".gemini/settings.json is left as it is: it has a comment" in done.stderr
    assert "/hooks" in done.stdout
    assert (laptop.folder / ".teamlore/bin/teamlore").exists()
    laptop.run("setup", "--yes", "--remove", cwd=app)
    assert git(app, "status", "--short") == ""


def test_personal_settings_stay_out_of_git(laptop, app):
    (app / ".git/info/exclude").write_text("*.log")
    for _ in range(2):
        laptop.run("setup", "--yes", "--agent=claude-code", cwd=app)

    personal = (app / ".claude/settings.local.json").read_text()
    assert personal == (app / ".claude/settings.json").read_text()
    assert "settings.local" not in git(app, "status", "--short", "--untracked-files=all")
    ignored = (app / ".git/info/exclude").read_text().split()
    assert ignored == ["*.log", "/.claude/settings.local.json"]


def test_removing_one_agent_leaves_the_files_that_another_needs(laptop, app):
    def files():
        return git(app, "ls-files", "--others", "--exclude-standard").split()

    laptop.run("setup", "--yes", "--agent=copilot-cli", cwd=app)
    copilots_files = files()
    assert {".mcp.json", ".agents/skills/teamlore/SKILL.md"} <= set(copilots_files)

    others = ["--agent=claude-code", "--agent=codex"]
    laptop.run("setup", "--yes", *others, cwd=app)
    laptop.run("setup", "--yes", "--remove", *others, cwd=app)
    assert files() == copilots_files

    laptop.run("setup", "--yes", "--remove", "--agent=copilot-cli", cwd=app)
    assert files() == []


def test_conversation_is_not_caught_up_once_the_last_agent_is_removed(app, tmp_path, monkeypatch):
    monkeypatch.chdir(app)
    setup(["claude-code", "codex"], yes=True, no_backfill=True)
    transcript = tmp_path / "open.jsonl"
    Claude("open", str(app)).user("Still typing.").write(transcript)
    note = {"event": "Stop", "agent": "claude_code", "folder": str(app)}
    conversations.remember(Spool(), note | {"transcript": str(transcript)})

    setup(["codex"], yes=True, remove=True)
    assert len(conversations.missed_notes(Spool())) == 1
    setup(["claude-code"], yes=True, remove=True)
    assert conversations.missed_notes(Spool()) == []
