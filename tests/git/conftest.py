from pathlib import Path

import pytest

from teamlore.common.lessons import COMMITS_SESSION
from teamlore.lessons import instructions
from teamlore.scopes import tree
from teamlore.scopes.models import ScopeType
from teamlore_cli.capture.ingest.git.upload import GitUploader
from tests.support.harness import REPO
from tests.support.machine import git


class Checkout:
    """A real git checkout, whose history goes to the gateway in this process."""

    def __init__(self, folder, lore):
        self.folder = Path(folder)
        self.lore = lore

    def git(self, *arguments):
        return git(self.folder, *arguments)

    def write(self, files):
        for name, content in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, message, files=None, *options):
        self.write(files or {})
        self.git("add", ".")
        self.git("commit", "-q", "--allow-empty", "-m", message, *options)
        return self.git("rev-parse", "HEAD")

    def revert(self, commit, reason="", *options):
        self.git("revert", "--no-edit", *options, commit)
        message = self.git("log", "-1", "--format=%B")
        return self.commit(f"{message}\n\n{reason}", None, "--amend")

    def clone(self, name, *options):
        git(self.folder.parent, "clone", "-q", *options, self.folder.as_uri(), name)
        return Checkout(self.folder.parent / name, self.lore)

    def call(self, operation, arguments, **more):
        return self.lore.call(operation, **arguments, **more)

    def ingest(self, repo=REPO, batch_id=None):
        return GitUploader(self, self.folder, repo).upload(batch_id)

    def stored(self, feed=COMMITS_SESSION):
        return self.lore.call("list_events", sessionId=feed, limit=500)

    def messages(self):
        return [event["content"] for event in self.stored()]

    def instructions(self):
        with self.lore.database.read() as tx:
            scope = tree.find(tx, tree.ScopeName(ScopeType.REPO, REPO))
            return sorted(instructions.current_texts(tx, scope.id))


@pytest.fixture
def app(tmp_path, lore):
    git(tmp_path, "init", "-q", "-b", "main", "app")
    return Checkout(tmp_path / "app", lore)
