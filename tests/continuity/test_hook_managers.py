"""Git hooks beside programs that write the hooks anew."""

import shutil

import pytest

from teamlore import Conflict
from teamlore_cli.continuity import git_hooks, hook_scripts
from teamlore_cli.continuity.git_hooks import DEFAULT_HOOKS, KNOWN_HOOKS, GitHooks
from tests.continuity.test_commands import write_script
from tests.support.machine import commit, git, new_checkout


@pytest.fixture
def repo(tmp_path):
    return new_checkout(tmp_path / "app")


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """The file in which a stand-in for teamlore logs the hooks that call it."""
    write_script(tmp_path / "bin/teamlore", f'#!/bin/sh\necho "$2" >> {tmp_path}/calls\nexit 9\n')
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    return tmp_path / "calls"


def run_husky(repo):
    """Lay the folder out as husky 9 does."""
    generated = repo / ".husky/_"
    shutil.rmtree(generated, ignore_errors=True)
    run_own_script = 'own=".husky/$(basename "$0")"\nif [ -f "$own" ]; then sh -e "$own"; fi\n'
    write_script(generated / "h", run_own_script)
    for name in KNOWN_HOOKS:
        write_script(generated / name, '#!/usr/bin/env sh\n. "$(dirname "$0")/h"')
    git(repo, "config", "core.hooksPath", ".husky/_")


def test_hooks_outlast_husky_and_leave_its_scripts_as_they_were(repo, calls):
    run_husky(repo)
    own = repo / ".husky/post-commit"
    own.write_text(f"echo own >> {calls}")
    for _ in range(2):
        GitHooks(repo).install(DEFAULT_HOOKS)
    run_husky(repo)
    commit(repo, {})

    assert calls.read_text().split() == ["post-commit", "own"]
    assert git_hooks.check(repo).ok
    GitHooks(repo).uninstall()
    assert own.read_text() == f"echo own >> {calls}"
    assert not (repo / ".husky/post-merge").exists()


def test_hook_that_an_earlier_version_put_in_huskys_folder_is_moved(repo, calls):
    run_husky(repo)
    hook_scripts.add_block(repo / ".husky/_/post-commit", "teamlore git-hook post-commit || :")
    git(repo, "config", "teamlore.githooks", "true")
    assert GitHooks(repo).installed() == ["post-commit"]

    GitHooks(repo).install(DEFAULT_HOOKS)
    commit(repo, {})
    assert calls.read_text().split() == ["post-commit"]


def test_linked_husky_script_is_not_written_through(repo):
    run_husky(repo)
    shared = write_script(repo / "all.sh", "make lint\n")
    (repo / ".husky/post-commit").symlink_to(shared)
    with pytest.raises(Conflict, match="is a link"):
        GitHooks(repo).install(DEFAULT_HOOKS)
    assert shared.read_text() == "make lint\n"


def test_doctor_names_a_hook_that_was_overwritten(repo):
    assert git_hooks.check(repo) is None
    GitHooks(repo).install(["post-commit", "pre-commit"])
    write_script(repo / ".git/hooks/pre-commit", "#!/bin/sh\nlefthook run pre-commit\n")

    finding = git_hooks.check(repo)
    assert not finding.ok
    assert "`teamlore git-hooks install --hook pre-commit`" in finding.fix
    GitHooks(repo).install(["pre-commit"])
    assert git_hooks.check(repo).detail == "post-commit, pre-commit."
    GitHooks(repo).uninstall()
    assert git_hooks.check(repo) is None


def test_doctor_notices_that_git_runs_another_folder(repo):
    GitHooks(repo).install(DEFAULT_HOOKS)
    run_husky(repo)
    assert "gone from post-commit, post-merge" in git_hooks.check(repo).detail


def test_doctor_notices_that_an_earlier_versions_hooks_are_gone(repo):
    git(repo, "config", "teamlore.githooks", "true")
    assert not git_hooks.check(repo).ok
