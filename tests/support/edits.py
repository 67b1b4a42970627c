"""Conversations that edit files."""

from datetime import UTC, datetime, timedelta

from teamlore.access.principal import AGENT_CAPABILITIES, Principal
from tests.support.machine import commit, git


def edit_event(path, **fields):
    fact = {"type": "file", "path": path}
    return {"role": "tool", "content": f"Edited {path}", "metadata": {"fact": fact}, **fields}


def edit(lore, session, *paths, at=None, asked=None, **arguments):
    """Append an edit of each path, after the request `asked` if there is one."""
    events = [edit_event(path, createdAt=at) for path in paths]
    if asked:
        events.insert(0, {"role": "user", "content": asked, "createdAt": at})
    lore.call("append_events", sessionId=session, events=events, **arguments)


class Teammate:
    """Somebody with a clone of their own, whose agent's conversations reach `lore`."""

    def __init__(self, lore, folder, remote, name="teammate"):
        git(folder.parent, "clone", "-q", str(remote), str(folder))
        self.folder = folder
        self._lore = lore
        self._principal = Principal(name, AGENT_CAPABILITIES)

    def git(self, *arguments):
        return git(self.folder, *arguments)

    def work(self, branch, files, *, asked="Round totals.", session=None, ago=None, hooks=True):
        """Edit files in a conversation. With `hooks`, it records the commit and their content."""
        if self.git("branch", "--show-current") != branch:
            self.git("checkout", "-qb", branch, "main")
        for name, text in files.items():
            (self.folder / name).write_text(text)
        at = (datetime.now(UTC) - (ago or timedelta(seconds=5))).isoformat()
        reply = {"role": "assistant", "content": "Done.", "createdAt": at}
        if hooks:
            reply["metadata"] = {
                "machine": "their-laptop",
                "commit": self.git("rev-parse", "HEAD"),
                "blobs": [[name, self.git("hash-object", name)] for name in files],
            }
        edits = [edit_event(name, createdAt=at) for name in files]
        self._lore.call(
            "append_events",
            by=self._principal,
            sessionId=f"codex:{session or branch}",
            branch=branch,
            events=[{"role": "user", "content": asked, "createdAt": at}, *edits, reply],
        )

    def push(self):
        commit(self.folder, {})
        self.git("push", "-q", "origin", "HEAD")

    def merge(self, branch, *, squash=False):
        self.git("checkout", "-q", "main")
        if squash:
            self.git("merge", "-q", "--squash", branch)
            self.git("commit", "-qm", "Squashed")
        else:
            self.git("merge", "-q", "--no-ff", "--no-edit", branch)
        self.git("push", "-q", "origin", "main")


def shared_remote(clone, folder):
    """Give a clone a remote that git can reach, while `origin` still names the repo."""
    git(clone, "clone", "-q", "--bare", str(clone), str(folder))
    return folder


def fetch(clone, remote):
    git(clone, "fetch", "-q", "--prune", str(remote), "+refs/heads/*:refs/remotes/origin/*")
