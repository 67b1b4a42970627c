"""What `ingest` reports, for each file and for all of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import Field

from teamlore.common.json_types import JsonObject
from teamlore.common.shapes import Shape
from teamlore.common.text import counted
from teamlore_cli.agents import titles_with_transcripts
from teamlore_cli.capture.control import repo_file
from teamlore_cli.capture.control.files import UnusableSetting
from teamlore_cli.capture.ingest.discovery import Discovery
from teamlore_cli.capture.ingest.git.report import GitReport
from teamlore_cli.capture.transcripts.transcript import Transcript
from teamlore_cli.capture.transcripts.turns import Skip

_SKIP_NOUNS = {
    Skip.DAMAGED_LINE: "damaged line",
    Skip.OVERSIZED_LINE: "oversized line",
    Skip.UNFINISHED_LINE: "unfinished last line",
    Skip.UNKNOWN_RECORD: "unknown record",
    Skip.IMAGE: "image",
}
_DOCUMENT_SUFFIXES = (".md", ".mdc", ".markdown", ".rst", ".txt")
_DOCUMENT_ADVICE = (
    "`teamlore ingest --git` reads a repo's instruction files, such as CLAUDE.md. To share other "
    "notes, keep them in the folder that `teamlore notes init` makes, or have your agent store "
    "them with `remember`."
)


@dataclass
class RepoCounts:
    """What one repo got."""

    session_ids: set[str] = field(default_factory=set)
    added: int = 0
    duplicates: int = 0
    corrected: int = 0


class FileReport(Shape):
    path: str
    agent: str | None = None
    # The first, if the conversation moved between repos.
    repo: str | None = None
    session_ids: list[str] = Field(default_factory=list)
    added: int = 0
    duplicates: int = 0
    skipped: dict[str, int] = Field(default_factory=dict)
    warning: str | None = None
    error: str | None = None
    by_repo: dict[str, RepoCounts] = Field(default_factory=dict, exclude=True)

    def count(
        self, repo: str, session_id: str, *, added: int = 0, duplicates: int = 0, corrected: int = 0
    ) -> None:
        self.repo = self.repo or repo
        if session_id not in self.session_ids:
            self.session_ids.append(session_id)
        self.added += added
        self.duplicates += duplicates

        counts = self.by_repo.setdefault(repo, RepoCounts())
        counts.session_ids.add(session_id)
        counts.added += added
        counts.duplicates += duplicates
        counts.corrected += corrected

    def has(self, repo: str, session_id: str) -> bool:
        return repo in self.by_repo and session_id in self.by_repo[repo].session_ids

    def note_error(self, error: Exception) -> None:
        if isinstance(error, UnusableSetting):
            self.error = f"{self.path} was held back. {error.message}"
            return
        cause = error.strerror if isinstance(error, OSError) else None
        self.error = f"Cannot read {self.path}: {cause or error}."

    def note_reading(self, transcript: Transcript) -> None:
        """Fill in the agent and what was skipped, and warn if the file gave no session."""
        reader = transcript.reader
        self.agent = reader.state.agent if reader else None
        self.skipped = _without_zeros(transcript.skipped)
        if self.session_ids or self.error:
            return
        if reader is None and self._is_document():
            # Its lines are not damaged, since they never were records.
            self.skipped = {}
            self.warning = f"{self.path} is a document, not a transcript. {_DOCUMENT_ADVICE}"
            return
        if reader and reader.state.is_subagent:
            self.skipped = {Skip.SUBAGENT_FILE: 1}
        self.warning = f"{self.path} has no turns: {_why_no_turns(transcript)}."

    def _is_document(self) -> bool:
        return self.path.lower().endswith(_DOCUMENT_SUFFIXES)


class IngestReport(Shape):
    """What `ingest --json` prints."""

    added: int
    duplicates: int
    repos: list[str]
    skipped: dict[str, int]
    warnings: list[str]
    errors: list[str]
    files: list[FileReport]
    git: GitReport | None = Field(default=None, exclude_if=lambda value: value is None)
    # At most one of these is set, and the others are left out of the JSON.
    estimate: JsonObject | None = Field(default=None, exclude_if=lambda value: value is None)
    batch: JsonObject | None = Field(default=None, exclude_if=lambda value: value is None)
    jobs: JsonObject | None = Field(default=None, exclude_if=lambda value: value is None)

    def add_git(self, git: GitReport) -> None:
        self.git = git
        self.added += git.commits + git.instruction_files
        self.duplicates += git.duplicates
        self.repos = sorted({*self.repos, git.repo})
        self.warnings += git.warnings

    def sessions(self) -> set[tuple[str, str]]:
        """Collect the sessions that were read, each as its repo and its id."""
        return {
            (repo, session_id)
            for file in self.files
            for repo, counts in file.by_repo.items()
            for session_id in counts.session_ids
        }

    def summary(self) -> list[str]:
        """Return the lines for a person: what each repo got, and what was left out."""
        lines = self.git.summary() if self.git else []
        for repo in self.repos:
            if any(repo in file.by_repo for file in self.files):
                lines.append(self._summary_of_repo(repo))
        skips = [
            counted(self.skipped[kind], noun)
            for kind, noun in _SKIP_NOUNS.items()
            if kind in self.skipped
        ]
        if skips:
            lines.append(f"Skipped {', '.join(skips)}.")
        if paused := self.skipped.get(Skip.PAUSED_TURN):
            turns = counted(paused, "turn")
            lines.append(f"Left out {turns}: capture was paused or off, or you forgot them.")
        if excluded := self.skipped.get(Skip.EXCLUDED_FACT):
            lines.append(f"Left out {counted(excluded, 'fact')} about paths in {repo_file.NAME}.")
        if shortened := self.skipped.get(Skip.SHORTENED_TEXT):
            lines.append(f"Shortened {counted(shortened, 'text')} to 1 MiB.")
        return lines

    def _summary_of_repo(self, repo: str) -> str:
        files = [file.by_repo[repo] for file in self.files if repo in file.by_repo]
        added = sum(file.added for file in files)
        duplicates = sum(file.duplicates for file in files)
        corrected = sum(file.corrected for file in files)
        sessions: set[str] = set()
        for file in files:
            sessions.update(file.session_ids)

        line = f"{repo}: {counted(added, 'new turn')} in {counted(len(sessions), 'session')}"
        if duplicates:
            line += f" ({duplicates:,} already stored)"
        if corrected:
            line += f", and {counted(corrected, 'misread turn')} corrected"
        return line


def combine(
    files: list[FileReport], discovery: Discovery, named_paths: Sequence[Path]
) -> IngestReport:
    """Add up the files' reports. `named_paths` are those from the command line."""
    names = {str(path) for path in named_paths}
    skipped: Counter[str] = Counter({Skip.SUBAGENT_FILE: discovery.subagent_files})
    warnings = list(discovery.warnings)
    errors = list(discovery.errors)
    repos: set[str] = set()
    for file in files:
        repos.update(file.by_repo)
        skipped.update(file.skipped)
        # A folder may hold hundreds of subagents' files, so those are only counted.
        is_only_counted = Skip.SUBAGENT_FILE in file.skipped and file.path not in names
        if file.warning and not is_only_counted:
            warnings.append(file.warning)
        if file.error:
            errors.append(file.error)

    return IngestReport(
        added=sum(file.added for file in files),
        duplicates=sum(file.duplicates for file in files),
        repos=sorted(repos),
        skipped=_without_zeros(skipped),
        warnings=warnings,
        errors=errors,
        files=files,
    )


def _without_zeros(counts: Counter[str]) -> dict[str, int]:
    return {kind: count for kind, count in counts.items() if count}


def _why_no_turns(transcript: Transcript) -> str:
    reader = transcript.reader
    if reader and reader.state.is_subagent:
        return "it is a subagent's, not a conversation"
    if transcript.skipped[Skip.PAUSED_TURN]:
        return "capture was paused or off when they may have been made, or you forgot them"
    if reader:
        return "nobody says anything in it"
    if transcript.lookalike_explanation:
        return transcript.lookalike_explanation
    if transcript.bytes_read:
        return f"no line of it is a {titles_with_transcripts('or')} message"
    return "it is empty"
