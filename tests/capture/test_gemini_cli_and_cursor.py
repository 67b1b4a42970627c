"""Setting up Gemini CLI and Cursor, and what their hooks are told."""

import json
from pathlib import Path

import pytest

from teamlore.version import __version__
from teamlore_cli.agents import find_agent
from teamlore_cli.setup.changes import plan_changes
from tests.support.gemini import Gemini
from tests.support.machine import commit, git, new_checkout
from tests.transcripts import test_cursor

GEMINI = find_agent("gemini_cli")
EXTENSION = Path(__file__).parents[2] / "plugin" / "gemini-cli"


@pytest.fixture
def app(tmp_path):
    return new_checkout(tmp_path / "app", f"git@example.com:acme/{tmp_path.name}.git")


def apply_setup(root, *, remove=False):
    for change in plan_changes(root, GEMINI.edits(), remove=remove).changes:
        change.apply()
    return json.loads((root / ".gemini/settings.json").read_text())


def test_setup_and_remove_keep_the_teams_own_settings(app):
    own = {"hooks": {"AfterAgent": [{"hooks": [{"command": "lint"}]}]}, "mcpServers": {"db": {}}}
    commit(app, {".gemini/settings.json": json.dumps(own, indent=2)})

    settings = apply_setup(app)
    assert settings["mcpServers"].keys() == {"db", "teamlore"}
    _, ours = settings["hooks"]["AfterAgent"]
    assert ours["hooks"][0]["timeout"] == 15_000

    apply_setup(app, remove=True)
    assert git(app, "status", "--short") == ""


def test_extension_is_what_setup_writes(app):
    settings = apply_setup(app)
    hooks = (EXTENSION / "hooks" / "hooks.json").read_text()
    manifest = (EXTENSION / "gemini-extension.json").read_text()

    assert (hooks + manifest).count(" --plugin") == (hooks + manifest).count(" teamlore ")
    assert json.loads(hooks.replace(" --plugin", ""))["hooks"] == settings["hooks"]
    assert json.loads(manifest.replace(" --plugin", ""))["mcpServers"] == settings["mcpServers"]
    assert json.loads(manifest)["version"] == __version__


def test_hook_takes_neither_the_briefing_nor_the_joined_replies():
    hook_input = GEMINI.hooks.read_input(
        {"prompt": "<hook_context>Old.</hook_context>\n\nFix it.", "prompt_response": "A.\nB."}
    )
    assert (hook_input.prompt, hook_input.last_reply) == ("Fix it.", None)


@pytest.mark.parametrize(
    ("rules", "settings", "advice"),
    [
        ({}, {}, "does not trust"),
        ({"app": "TRUST_FOLDER"}, {}, None),
        ({"other": "TRUST_PARENT"}, {}, None),
        ({"": "TRUST_FOLDER", "app": "DO_NOT_TRUST"}, {}, "does not trust"),
        ({}, {"security": {"folderTrust": {"enabled": False}}}, None),
        ({"": "TRUST_FOLDER"}, {"hooksConfig": {"enabled": False}}, "hooks are off"),
    ],
)
def test_obstacle_is_read_from_geminis_settings(tmp_path, monkeypatch, rules, settings, advice):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path))
    monkeypatch.delenv("GEMINI_CLI_TRUST_WORKSPACE", raising=False)
    trusted = {str(tmp_path / name): level for name, level in rules.items()}
    (tmp_path / ".gemini").mkdir()
    (tmp_path / ".gemini/trustedFolders.json").write_text(json.dumps(trusted))
    (tmp_path / ".gemini/settings.json").write_text(json.dumps(settings))

    obstacle = GEMINI.find_obstacle(tmp_path / "app")
    if advice is None:
        assert obstacle is None
    else:
        assert advice in obstacle


def test_backfill_takes_this_repos_transcripts_only(laptop, app, tmp_path):
    for name, folder in [("here", app), ("elsewhere", new_checkout(tmp_path / "other"))]:
        chat = Gemini(name, cwd=folder).user("Add coupons.")
        chat.write_document(laptop.folder / ".gemini/tmp" / name / "chats/session.json")
        project = laptop.folder / ".cursor/projects" / name
        path = test_cursor.write(project, test_cursor.user("Add retries."))
        path.rename(path.with_stem(name))
        (project / ".workspace-trusted").write_text(json.dumps({"workspacePath": str(folder)}))

    laptop.run("setup", "--yes", "--agent", "gemini-cli", "--agent", "cursor", cwd=app)

    sessions = laptop.client().call("list_sessions", cwd=str(app))
    assert {session["sessionId"] for session in sessions} == {"gemini_cli:here", "cursor:here"}


@pytest.mark.parametrize("event", ["SessionStart", "UserPromptSubmit", "Stop", "SessionEnd"])
def test_claude_codes_hooks_do_nothing_when_cursor_runs_them(laptop, app, event):
    given = {"conversation_id": "c1", "cursor_version": "2026.08.11", "prompt": "Add retries."}
    assert laptop.hook(event, app, **given) == ""
    assert not (laptop.home / "spool").exists()
