"""Continuity on a real machine."""

import contextlib
import json
import plistlib
import sqlite3
import sys
from pathlib import Path

import pytest

from teamlore import Conflict
from teamlore_cli.continuity import cycle
from teamlore_cli.continuity.git_hooks import GitHooks
from teamlore_cli.continuity.service import service_for
from teamlore_cli.continuity.worktrees import Worktrees
from tests.support.machine import commit, git, new_checkout
from tests.support.services import eventually


@pytest.fixture
def repo(tmp_path):
    return new_checkout(tmp_path / "app", f"git@github.com:acme/{tmp_path.name}.git")


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def path_at_end(sentence):
    return Path(sentence.split()[-1].rstrip("."))


def test_quick_start_of_the_seed(laptop, repo, tmp_path, monkeypatch):
    # The machine's own service manager must never be called.
    for name in ("systemctl", "launchctl"):
        write_script(tmp_path / "bin" / name, f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\n')
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    monkeypatch.setenv("EDITOR", "sed -i.bak 's/^## Key Paths/&\\n- src\\/auth\\/client.ts/'")
    # For the hooks that git runs.
    monkeypatch.setenv("HOME", str(laptop.folder))
    monkeypatch.setenv("TEAMLORE_EMBEDDING_MODEL", "none")
    monkeypatch.delenv("VISUAL", raising=False)
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    laptop.start_embedded_gateway()

    def run(command, *more, exit_code=0):
        return laptop.run(*command.split(), *more, cwd=repo, exit_code=exit_code).stdout

    def report(name):
        return json.loads((home / name).read_text())

    home = Path(run("task files").strip())
    assert (home / "ACTIVE_TASK.md").read_text().startswith("# Active Task\n\n## Objective")
    worktree = run("worktree ensure --repo . --session-id thread-1").strip()
    assert git(worktree, "branch", "--show-current") == "codex/session/thread-1"
    sessions = report("automation/session-isolation.json")["sessions"]
    assert sessions["thread-1"]["worktreePath"] == worktree
    assert worktree in run("worktree list --repo .")
    assert run("worktree prune --repo .") == "Forgot 0 sessions.\n"
    summary = "Patched auth timeout retry path"
    run(
        "event --kind edit --status success --path src/auth/client.ts "
        "--task auth-timeout-fix --summary",
        summary,
    )
    run("task edit")
    text = run("resume --budget-tokens 1800 --trace --query", "auth timeout retry")
    assert "## Key paths\n- src/auth/client.ts" in text
    assert f"{summary} | src/auth/client.ts [E1]" in text
    assert "words +15" in text
    assert report("rehydrated/traces/latest-trace.json")["query"] == "auth timeout retry"
    assert "Tasks: auth-timeout-fix (1)" in run("signals --repo .")
    assert "Not committed: task:main" in run("context status --repo .")
    assert "at ctx-" in run("context commit --repo . --message", "checkpoint before risky refactor")
    assert run("resume --eval --repo .").startswith("Pass.")
    assert report("rehydrated/evals/latest-eval.json")["overallPass"] is True
    assert run("verify") == "Checked 2 events in 1 chain.\n"

    with contextlib.closing(sqlite3.connect(laptop.home / "teamlore.db", 30)) as store, store:
        store.execute("DELETE FROM events WHERE seq = 2")
    assert "event 2 of continuity:log is missing" in run("verify", exit_code=2)
    backup = path_at_end(run("repair --repo ."))
    assert summary in backup.read_text()
    assert "Repaired" not in backup.read_text()
    assert "Repaired by" in run("verify --repo . --strict")

    run("git-hooks install --repo .")
    commit(repo, {"a.txt": "a"})
    laptop.uploaded()
    assert "--budget-tokens 400" in run(
        "resume --benchmark --record-event --query", "current task focus"
    )
    watching = laptop.start(
        *"cycle --repo . --budget-tokens 1200 --watch --interval-seconds 120".split(), cwd=repo
    )
    eventually(lambda: any(home.glob(f"automation/{'[0-9a-f]' * 12}.json")))
    watching.terminate()
    assert "Change | a.txt" in (home / "rehydrated/latest.md").read_text()
    last_event = json.loads((home / "events/events.jsonl").read_text().splitlines()[-2])
    assert last_event["summary"] == "The recommended budget for a briefing is 400 tokens."
    assert report("rehydrated/benchmarks/latest-benchmark.json")["recommendedBudgetTokens"] == 400
    assert report("context/refs.json")["activeBranch"] == "main"
    (context_commit,) = home.glob("context/commits/*.json")
    assert report(context_commit)["message"] == "checkpoint before risky refactor"
    unit = path_at_end(run("cycle --install"))
    assert "--watch" in unit.read_text()
    assert unit.stem in (tmp_path / "calls").read_text()
    run("cycle --uninstall")
    assert not unit.exists()
    taken = run("snapshot --slug short-label --note", "what changed + why")
    assert "what changed + why" in taken
    assert f"HEAD: {git(repo, 'rev-parse', 'HEAD')}" in taken


@pytest.mark.parametrize("in_git", [True, False])
def test_cycle_leaves_no_trace_while_nothing_changes(shared_laptop, repo, tmp_path, in_git):
    folder = repo if in_git else tmp_path
    client = shared_laptop.client()

    def run():
        """Run a cycle. Return whether it saw a change, and the length of the log."""
        result = cycle.run_once(client, folder, 1_200, None)
        signals = client.call("get_signals", cwd=str(folder))
        return result["changed"], signals["counts"]["events"]

    assert [run(), run()] == [(True, 2), (False, 2)]
    client.call("set_task", cwd=str(folder), objective="New")
    assert [run(), run()] == [(True, 3), (False, 3)]
    (folder / "new.txt").write_text("x")
    changed, _ = run()
    assert changed == in_git


def test_git_hooks_keep_what_is_there_and_never_fail_git(repo, tmp_path, monkeypatch):
    git(repo, "config", "core.hooksPath", ".hooks")
    write_script(tmp_path / "bin/teamlore", f'#!/bin/sh\necho "$2" >> {tmp_path}/calls\nexit 9\n')
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    theirs = {
        "pre-commit": f"#!/bin/sh -e\necho shell >> {tmp_path}/calls\nexit 0\n",
        "post-commit": f"#!{sys.executable}\nopen('{tmp_path}/calls', 'a').write('python')\n",
    }
    for name, text in theirs.items():
        write_script(repo / ".hooks" / name, text)
    hooks = GitHooks(repo)
    for _ in range(2):
        hooks.install([*theirs, "post-merge"])
    commit(repo, {"a.txt": "a"})
    assert (tmp_path / "calls").read_text().split() == [
        "pre-commit",
        "shell",
        "post-commit",
        "python",
    ]
    assert len(hooks.installed()) == 3
    hooks.uninstall()
    assert {file.name: file.read_text() for file in (repo / ".hooks").iterdir()} == theirs


def test_linked_hook_keeps_its_name_and_its_target(repo, tmp_path, monkeypatch):
    write_script(tmp_path / "bin/teamlore", "#!/bin/sh\n")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    write_script(repo / "all.sh", f'#!/bin/sh\nbasename "$0" > {tmp_path}/name\n')
    link = repo / ".git/hooks/pre-commit"
    link.symlink_to("../../all.sh")
    GitHooks(repo).install(["pre-commit"])
    commit(repo, {})
    GitHooks(repo).uninstall()
    assert (tmp_path / "name").read_text() == "pre-commit\n"
    assert str(link.readlink()) == "../../all.sh"


def test_no_file_of_a_person_is_replaced_and_no_mistyped_folder_becomes_a_repo(shared_laptop, repo):
    (repo / "DECISIONS.md").write_text("Mine.")
    for command, cause in (("task files .", "not teamlore's"), ("signals --repo ./no", "folder")):
        assert cause in shared_laptop.run(*command.split(), cwd=repo, exit_code=1).stderr
    assert (repo / "DECISIONS.md").read_text() == "Mine."


def test_worktrees_are_apart_and_uncommitted_work_stays(repo):
    trees = Worktrees(repo)
    busy = Path(trees.ensure("a/b")["worktreePath"])
    idle = Path(trees.ensure("a-b")["worktreePath"])
    (busy / "work.txt").write_text("Mine.")
    assert not Worktrees(idle).ensure("a/b")["created"]
    assert [worktree["sessionId"] for worktree in trees.prune(0)] == ["a-b"]
    assert (busy / "work.txt").exists()
    assert not trees.ensure("a-b")["created"]

    (idle / ".git").unlink()
    (idle / "left.txt").write_text("Theirs.")
    with pytest.raises(Conflict, match="in use"):
        trees.ensure("a-b")
    (idle / "left.txt").unlink()
    idle.rmdir()
    assert trees.ensure("a-b")["created"]


def test_service_files_quote_their_arguments(tmp_path, monkeypatch):
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setenv("TEAMLORE_TOKEN", "never-written")
    agent = service_for(tmp_path, "darwin")
    unit = service_for(tmp_path, "linux")
    for service in (agent, unit):
        service.write(['--query=50% "of" $HOME'])
        assert b"never-written" not in service.file.read_bytes()
    job = plistlib.loads(agent.file.read_bytes())
    assert job["ProgramArguments"][-1] == '--query=50% "of" $HOME'
    assert '"--query=50%% \\"of\\" $$HOME"\n' in unit.file.read_text()
