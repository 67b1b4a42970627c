"""Reading a checkout leaves git's index alone, so that the user's commands never meet a lock."""

import os

import pytest

from teamlore_cli.continuity.snapshots import describe_checkout
from teamlore_cli.continuity.worktrees import Worktrees
from teamlore_cli.notes.ranking import changed_files
from tests.support.machine import commit, git, new_checkout

FILES = {
    "touched.txt": "same\n",
    "touched.png": "\0same",
    "edited *.txt": "old\n",
    "edited.png": "\0old",
    "deleted.txt": "going\n",
    "src/before.txt": "moving\n",
}


@pytest.fixture
def repo(tmp_path):
    folder = new_checkout(tmp_path / "app")
    commit(folder, FILES)
    return folder


def change_files(folder):
    git(folder, "mv", "src/before.txt", "src/after.txt")
    (folder / "edited *.txt").write_text("newer\n")
    (folder / "edited.png").write_text("\0newer")
    (folder / "deleted.txt").unlink()
    # Git would refresh the entries of these two, whose content is the same.
    os.utime(folder / "touched.txt", (1, 1))
    os.utime(folder / "touched.png", (1, 1))


def index_of(folder):
    return (folder / git(folder, "rev-parse", "--git-path", "index")).read_bytes()


def test_snapshot_says_what_git_diff_would(repo):
    change_files(repo)
    before = index_of(repo)
    described = describe_checkout(str(repo))

    assert index_of(repo) == before
    assert f"## Unstaged\n\n```\n{git(repo, 'diff', '--name-only')}\n```" in described
    assert f"## Diff\n\n```\n {git(repo, 'diff', '--stat', 'HEAD')}\n```" in described
    assert index_of(repo) != before


def test_notes_find_the_changed_files(repo):
    change_files(repo)
    before = index_of(repo)
    names = changed_files(repo / "src")

    assert index_of(repo) == before
    assert names == ["deleted.txt", "edited *.txt", "edited.png", "after.txt", "before.txt"]


def test_worktrees_are_listed(repo):
    worktrees = Worktrees(repo)
    folder = repo / worktrees.ensure("one")["worktreePath"]
    change_files(folder)
    before = index_of(folder)
    (state,) = worktrees.states()

    assert index_of(folder) == before
    assert state["dirty"]
