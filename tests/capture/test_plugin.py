"""The plugin's files are what `setup` writes, with `--plugin` added to each command."""

import json
import tomllib
from pathlib import Path

import pytest

from teamlore.version import __version__
from teamlore_cli.agents import find_agent
from teamlore_cli.setup import presence
from teamlore_cli.setup.changes import plan_changes
from tests.support.machine import commit, git, new_checkout

PLUGIN = Path(__file__).parents[2] / "plugin"
MANIFEST_FOLDERS = {"claude_code": ".claude-plugin", "codex": ".codex-plugin"}


def manifest(agent_id):
    return json.loads((PLUGIN / MANIFEST_FOLDERS[agent_id] / "plugin.json").read_text())


def without_mark(agent_id, part):
    """Read a part of the plugin, after checking that each of its commands has the mark."""
    text = (PLUGIN / manifest(agent_id)[part]).read_text()
    assert text.count(" --plugin") == text.count(" teamlore ")
    return json.loads(text.replace(" --plugin", ""))


def written_by_setup(agent_id, path):
    (edit,) = [edit for edit in find_agent(agent_id).edits() if edit.path == path]
    return edit.add(None)


def apply_setup(root, agent_id, *, remove=False):
    for change in plan_changes(root, find_agent(agent_id).edits(), remove=remove).changes:
        change.apply()


@pytest.mark.parametrize("agent_id", MANIFEST_FOLDERS)
def test_hooks_and_version_are_in_step(agent_id):
    hooks = written_by_setup(agent_id, find_agent(agent_id).hooks.file)
    assert without_mark(agent_id, "hooks") == json.loads(hooks)
    assert manifest(agent_id)["version"] == __version__


def test_servers_are_in_step():
    claudes = json.loads(written_by_setup("claude_code", ".mcp.json"))
    assert without_mark("claude_code", "mcpServers") == claudes
    codexs = tomllib.loads(written_by_setup("codex", ".codex/config.toml"))
    assert without_mark("codex", "mcpServers") == {"mcpServers": codexs["mcp_servers"]}


@pytest.mark.parametrize("agent_id", MANIFEST_FOLDERS)
def test_checkout_is_set_up_while_it_has_any_agents_hooks(tmp_path, agent_id):
    app = new_checkout(tmp_path / "app")
    mention = {"permissions": {"allow": ["mcp__teamlore"]}}
    commit(app, {"src/a.py": "", find_agent(agent_id).hooks.file: json.dumps(mention)})
    assert not presence.is_set_up(app)

    apply_setup(app, agent_id)
    commit(app, {})
    git(app, "worktree", "add", "-q", tmp_path / "worktree")
    assert presence.is_set_up(app / "src")
    assert presence.is_set_up(tmp_path / "worktree" / "src")
    assert not presence.is_set_up(new_checkout(app / "another-repo"))
    assert not presence.is_set_up(tmp_path)

    apply_setup(app, agent_id, remove=True)
    assert not presence.is_set_up(app)
