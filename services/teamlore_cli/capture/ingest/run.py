"""One run of `teamlore ingest` over the paths that it was given."""

import contextlib
import os
import platform
from collections.abc import Sequence
from pathlib import Path

from teamlore import Client, TeamloreError
from teamlore.common.json_types import JsonObject
from teamlore.common.text import storable
from teamlore.ids import canonical_json, digest
from teamlore.local.connection import Connection
from teamlore_cli.capture import briefings
from teamlore_cli.capture.ingest import ordering
from teamlore_cli.capture.ingest.discovery import discover
from teamlore_cli.capture.ingest.git.upload import GitUploader
from teamlore_cli.capture.ingest.progress import reading_progress
from teamlore_cli.capture.ingest.reports import IngestReport, combine
from teamlore_cli.capture.ingest.upload import TranscriptUploader
from teamlore_cli.capture.ingest.workload import Workload
from teamlore_cli.capture.spool import Spool


class IngestRun:
    """Finds the transcripts when it is created, and then uploads or surveys them."""

    def __init__(
        self,
        client: Client,
        paths: Sequence[Path],
        repo: str | None,
        *,
        git: GitUploader | None = None,
        only_set_up: bool = False,
    ) -> None:
        """`only_set_up` is as for `Filing`."""
        self._only_set_up = only_set_up
        self._client = client
        self._paths = paths
        self._repo = repo
        self._git = git
        self._workload = Workload()
        self.discovery = discover(paths)

    def create_batch(self, budget_usd: float) -> str:
        """Create the batch that caps what this run spends, and return its id."""
        # Repeating the command gives the same key and batch, so one cap covers all its runs.
        real_paths = sorted(os.path.realpath(path) for path in self._paths)
        if self._git:
            real_paths.append(self._git.root)
        key = digest(storable(canonical_json([real_paths, self._repo, platform.node()])))
        batch_id: str = self._client.call("create_batch", budgetUsd=budget_usd, key=key)["id"]
        return batch_id

    def upload(self, batch_id: str | None) -> IngestReport:
        # Git goes first, so that the instruction files are known when the turns are read.
        git_report = self._git.upload(batch_id) if self._git else None
        # Jobs start while the upload goes on, so the first files get briefings and budget first.
        files = ordering.for_upload(self.discovery.files)
        uploader = TranscriptUploader(self._repo, batch_id, only_set_up=self._only_set_up)
        with reading_progress(files) as show_progress:
            file_reports = uploader.upload_all(files, show_progress)
        report = combine(file_reports, self.discovery, self._paths)
        if git_report:
            report.add_git(git_report)
        return report

    def survey(self) -> IngestReport:
        """Report what an upload would do, and store nothing."""
        uploader = TranscriptUploader(self._repo)
        file_reports = []
        with reading_progress(self.discovery.files) as show_progress:
            for path in self.discovery.files:
                show_progress(path, 0)
                file_reports.append(uploader.survey(path, self._workload))
        report = combine(file_reports, self.discovery, self._paths)
        if self._git:
            report.add_git(self._git.survey(self._workload))
        return report

    def estimate(self) -> JsonObject:
        """Ask the gateway what it would cost to distill what `survey` found."""
        workload = self._workload
        size = {"windows": workload.windows, "turns": workload.turns}
        texts = {"textBytes": workload.text_bytes}
        if workload.commit_bytes:
            # An older gateway refuses the argument.
            texts["commitBytes"] = workload.commit_bytes
        costs = self._client.call("estimate_batch", size | texts)
        return {"sessions": len(workload.sessions), **size, **costs}


def cache_briefings(repos: Sequence[str]) -> None:
    """Cache briefings for a conversation that starts after the embedded gateway has gone idle."""
    with contextlib.suppress(TeamloreError):
        for repo in repos:
            briefings.refresh(Spool(), Connection(starts_gateway=False), repo, branch=None)
