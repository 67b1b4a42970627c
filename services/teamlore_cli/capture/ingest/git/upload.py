"""Send what is new of a checkout's commits and instruction files to the gateway."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from teamlore import Client, Conflict, InvalidRequest
from teamlore.common.json_types import JsonObject
from teamlore.common.lessons import COMMITS_SESSION, INSTRUCTIONS_SESSION
from teamlore.local import checkout
from teamlore_cli import paging
from teamlore_cli.capture.control import choices, repo_file, state
from teamlore_cli.capture.control.sites import Site
from teamlore_cli.capture.ingest.git import (
    commit_feed,
    history,
    instruction_feed,
    instruction_files,
    screening,
)
from teamlore_cli.capture.ingest.git.report import GitReport
from teamlore_cli.capture.ingest.retrying import call_with_retries
from teamlore_cli.capture.ingest.workload import Workload
from teamlore_cli.capture.transcripts.batching import batches
from teamlore_cli.capture.transcripts.turns import Turn

_SHALLOW_WARNING = "This clone is shallow. For older commits, run `git fetch --unshallow` first."


class GitUploader:
    """Reads a checkout when it is created. It goes to `repo`, or else to the checkout's own."""

    def __init__(self, client: Client, folder: Path, repo: str | None) -> None:
        self.root = _root_of(folder)
        self._client = client
        self._repo = repo or checkout.repo_key(self.root)
        site = Site(self.root)
        chosen = choices.load()
        self._scope = state.unless_paused(site, chosen).scope
        exclusions = repo_file.read(self.root).exclusions
        self._history = history.read(self.root)
        pauses = chosen.pauses(site)
        self._commits = screening.commits(self._history.commits, pauses, exclusions)
        self._instructions = screening.instructions(instruction_files.read(self.root), exclusions)

    def upload(self, batch_id: str | None) -> GitReport:
        # These go first, so that what they say is known when the commits are read for lessons.
        files_added = self._append(INSTRUCTIONS_SESSION, self._new_versions(), batch_id)
        changes = self._commit_changes()
        if changes.reverted_ids:
            self._send(COMMITS_SESSION, [], batch_id, changes.reverted_ids)
        commits_added = self._append(COMMITS_SESSION, changes.new, batch_id)
        return self._report(changes, commits_added, files_added)

    def survey(self, workload: Workload) -> GitReport:
        """Report what an upload would do, and add it to the workload. Nothing is stored."""
        changes = self._commit_changes()
        workload.commit_bytes += sum(len(turn.content.encode()) for turn in changes.new)
        return self._report(changes, len(changes.new), len(self._new_versions()))

    def _new_versions(self) -> list[Turn]:
        return instruction_feed.new_versions(self._instructions, self._stored(INSTRUCTIONS_SESSION))

    def _commit_changes(self) -> commit_feed.Changes:
        return commit_feed.changes(self.root, self._commits, self._stored(COMMITS_SESSION))

    def _stored(self, feed: str) -> list[JsonObject]:
        arguments = {"scopeKey": self._repo, "sessionId": feed, **self._scope}
        return list(paging.every(self._client, "list_events", **arguments))

    def _append(self, feed: str, turns: Sequence[Turn], batch_id: str | None) -> int:
        added = 0
        for batch in batches(turns, Counter()):
            added += self._send(feed, batch.events, batch_id, reverted_ids=[])
        return added

    def _send(
        self, feed: str, events: Sequence[object], batch_id: str | None, reverted_ids: list[str]
    ) -> int:
        arguments = {
            **self._scope,
            "scopeKey": self._repo,
            "sessionId": feed,
            "events": events,
            "bulk": True,
            "batchId": batch_id,
            # Sent even if it is empty, so that a gateway refuses it which would take the feed for a
            # conversation.
            "reverted": reverted_ids,
        }
        try:
            added: int = call_with_retries(self._client, "append_events", arguments)["added"]
        except InvalidRequest as error:
            if "reverted" not in error.message:
                raise
            message = "The gateway is too old to store a git history. Upgrade it."
            raise Conflict(message, code="gateway_too_old") from None
        return added

    def _report(self, changes: commit_feed.Changes, commits: int, files: int) -> GitReport:
        warnings = list(self._instructions.warnings)
        if not self._history.commits:
            warnings.append(f"{self.root} has no commits yet.")
        if self._history.is_shallow and not self._history.is_past_limit:
            warnings.append(_SHALLOW_WARNING)
        # The gateway still knows the id of a commit that was purged, and refuses it.
        refused = len(changes.new) - commits
        return GitReport(
            repo=self._repo,
            commits=commits,
            instruction_files=files,
            duplicates=changes.already_stored + refused,
            reverted=changes.undone,
            is_past_limit=self._history.is_past_limit,
            warnings=warnings,
        )


def _root_of(folder: Path) -> str:
    path = checkout.absolute_path(folder)
    # `Path.is_dir` would raise if permission is denied.
    if not os.path.isdir(path):  # noqa: PTH112
        raise InvalidRequest(f"--git takes a checkout's folder, and there is no folder {path}.")
    try:
        return checkout.git_or_raise(path, "rev-parse", "--show-toplevel")
    except Conflict as error:
        raise InvalidRequest(
            f"Cannot read {path} as a git checkout ({error.message}). "
            "A folder of transcripts goes before --git."
        ) from None
