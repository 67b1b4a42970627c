"""What `doctor` says about the coding agents."""

import json
import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from teamlore.local.login import save_login
from teamlore_cli.agents import find_agent
from teamlore_cli.capture import health
from teamlore_cli.capture.spool import Spool
from teamlore_cli.commands.setup import setup
from teamlore_cli.setup.diagnosis import check_agents
from tests.support.machine import commit, git, new_checkout
from tests.support.transcripts import Claude


@pytest.fixture
def app(tmp_path, monkeypatch):
    """A checkout, on a machine where git is the only program."""
    folder = new_checkout(tmp_path / "app", "git@github.com:acme/api.git")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.chdir(folder)
    Path.home().mkdir()
    return folder


def set_up(option):
    setup([option], yes=True, no_backfill=True)


def warnings(folder):
    return [f"{found.detail} {found.fix}" for found in check_agents(folder) if found.fix]


def test_only_agents_that_are_found_are_described(app, tmp_path):
    assert check_agents(app) == []
    find_agent("codex").home.mkdir()
    set_up("claude-code")
    set_up("cursor")

    details = {finding.name: finding.detail for finding in check_agents(app)}
    assert details.keys() == {"Claude Code", "Codex", "Cursor", "Launcher"}
    assert details["Claude Code"].startswith("Set up here.")
    assert details["Cursor"].startswith("Set up here.")
    assert "`teamlore setup --agent codex`" in details["Codex"]
    assert warnings(app) == []

    (outside,) = check_agents(tmp_path)
    assert "not in a repo" in outside.detail


def test_last_capture_is_told_for_each_agent(app):
    set_up("claude-code")
    set_up("codex")
    health.record_capture(Spool(), "codex:c1")

    details = {finding.name: finding.detail for finding in check_agents(app) if not finding.fix}
    assert re.search(r"last sent turns to this gateway \d+ seconds? ago", details["Codex"])
    assert "have sent no turns yet" in details["Claude Code"]


def test_captures_from_before_a_login_are_not_denied(app):
    set_up("claude-code")
    health.record_capture(Spool(), "claude_code:c1")
    save_login("http://127.0.0.1:1", "a-token")

    assert "only to another gateway. `teamlore setup` offers" in check_agents(app)[0].detail
    health.record_capture(Spool(), "claude_code:c2")
    assert "last sent turns to this gateway" in check_agents(app)[0].detail


def test_hooks_of_an_older_form_are_named_until_setup_runs(app):
    hook = {"type": "command", "command": "teamlore hook Stop", "timeout": 3}
    commit(app, {".claude/settings.json": json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}})})
    assert "older form, in .claude/settings.json" in warnings(app)[0]
    set_up("claude-code")
    assert warnings(app) == []


def test_teammate_is_told_what_a_clone_lacks(app, tmp_path):
    set_up("claude-code")
    commit(app, {})
    git(tmp_path, "clone", "-q", app, "clone")
    shutil.rmtree(Path.home() / ".teamlore")

    personal_settings, launcher = warnings(tmp_path / "clone")
    assert " in .claude/settings.local.json." in personal_settings
    assert "bin/teamlore is missing" in launcher


def test_personal_hooks_that_outlive_the_shared_ones_are_named(app):
    set_up("claude-code")
    (app / ".claude/settings.json").unlink()
    (warning,) = warnings(app)
    assert "settings.local.json still captures here" in warning

    setup(["claude-code"], yes=True, remove=True)
    assert warnings(app) == []


def test_database_of_another_layout_is_named(app):
    home = find_agent("opencode").home
    home.mkdir(parents=True)
    with closing(sqlite3.connect(home / "opencode.db")) as database:
        database.execute("CREATE TABLE conversation (id TEXT)")
    (warning,) = warnings(app)
    assert "opencode.db" in warning


def test_worktree_of_a_healthy_checkout_is_healthy(app, tmp_path):
    set_up("claude-code")
    commit(app, {})
    git(app, "worktree", "add", "-q", tmp_path / "worktree")
    assert warnings(tmp_path / "worktree") == []


def test_file_that_cannot_be_parsed_is_a_failure(app):
    set_up("claude-code")
    (app / ".mcp.json").write_text("{,")
    (failure,) = [finding for finding in check_agents(app) if not finding.ok]
    assert ".mcp.json" in failure.detail


@pytest.mark.parametrize(
    ("config", "advice"),
    [
        ("", "trust this folder"),
        ('[projects."HERE"]\ntrust_level = "untrusted"', "trust this folder"),
        ('[projects."HERE"]\ntrust_level = "trusted"', "trust the new or changed hooks"),
        ('\ufeff[projects."HERE"]\r\ntrust_level = "trusted"', "trust the new or changed hooks"),
        ("[projects", "config.toml, which cannot be read"),
        ("projects = 1", "config.toml, which cannot be read"),
    ],
)
def test_missing_trust_of_codex_is_named(app, config, advice):
    set_up("codex")
    home = find_agent("codex").home
    home.mkdir()
    (home / "config.toml").write_text(config.replace("HERE", str(app)))
    (warning,) = warnings(app)
    assert advice in warning


def test_only_the_newest_transcript_is_checked_for_a_changed_format(app):
    folder = find_agent("claude_code").home / "projects" / "app"
    Claude("healthy", str(app)).user("Hello.").write(folder / "healthy.jsonl")
    changed = folder / "changed.jsonl"
    healthy_text = (folder / "healthy.jsonl").read_text()
    changed.write_text(healthy_text + '{"type": "human", "text": "Hello."}\n')

    os.utime(changed, (1, 1))
    assert warnings(app) == []

    os.utime(folder / "healthy.jsonl", (0, 0))
    (warning,) = warnings(app)
    assert "changed.jsonl, has 1 unknown record" in warning

    changed.write_text("user: Hello.\n")
    (warning,) = warnings(app)
    assert "has no line that can be read" in warning
