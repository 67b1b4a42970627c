import pytest

from teamlore import Client
from teamlore_cli.capture.ingest.upload import TranscriptUploader
from tests.capture.conftest import spool  # noqa: F401
from tests.support.harness import REPO
from tests.support.machine import commit, new_checkout
from tests.support.transcripts import Claude

RETRY = """\
def fetch_with_retries(url, attempts=3):
    for attempt in range(attempts):
        response = session.get(url, timeout=backoff_seconds(attempt))
        if response.status_code != 503:
            return response
    return None
"""


class Project:
    """A real checkout, and conversations in it that reach `lore` over HTTP."""

    def __init__(self, folder):
        self.folder = new_checkout(folder, f"https://{REPO}.git")
        self.count = 0

    def conversation(self, name, prompt="Retry the requests that fail."):
        log = Claude(name, cwd=str(self.folder))
        # Each conversation is later than the last.
        self.count += 100
        log.count = self.count
        return log.user(prompt)

    def write(self, log, path, text):
        arguments = {"file_path": str(self.folder / path), "content": text}
        log.tool("Write", arguments, "File created successfully", details={"type": "create"})
        commit(self.folder, {path: text})
        return log

    def edit(self, log, path, old, new):
        file = self.folder / path
        log.tool("Edit", {"file_path": str(file), "old_string": old, "new_string": new})
        commit(self.folder, {path: file.read_text().replace(old, new, 1)})
        return log

    def ingest(self, log, repo=None):
        path = log.write(self.folder.parent / f"{log.common['sessionId']}.jsonl")
        return TranscriptUploader(repo).upload(path)

    def with_retries(self):
        log = self.write(self.conversation("first"), "net/fetch.py", RETRY)
        self.ingest(log)
        return log

    def blame(self, path, lines=None, **arguments):
        return Client().call("blame", {"cwd": self.folder}, path=path, lines=lines, **arguments)

    def writer(self, path, lines, **arguments):
        """Return the name of the conversation that is said to have written some lines."""
        for found in self.blame(path, lines, **arguments)[:1]:
            if found["match"] == "line":
                return found["sessionId"].removeprefix("claude_code:")
        return None


@pytest.fixture
def project(tmp_path, spool):  # noqa: F811
    return Project(tmp_path / "api")
