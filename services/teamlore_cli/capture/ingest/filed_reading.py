"""Read a transcript for `ingest`, and give each turn its repo."""

import itertools
from collections.abc import Iterator

from teamlore.local import checkout
from teamlore_cli.capture.control.state import variable
from teamlore_cli.capture.transcripts.cursors import READING_VERSION, Cursor
from teamlore_cli.capture.transcripts.filing import Filing, Start
from teamlore_cli.capture.transcripts.rooting import is_folder
from teamlore_cli.capture.transcripts.screening import Screen
from teamlore_cli.capture.transcripts.state import ReaderState
from teamlore_cli.capture.transcripts.transcript import Transcript
from teamlore_cli.capture.transcripts.turns import Turn


class FiledReading:
    """One reading of a transcript. With a `repo`, all of its turns go there."""

    def __init__(
        self,
        transcript: Transcript,
        cursor: Cursor | None,
        repo: str | None,
        *,
        only_set_up: bool,
        is_dry_run: bool,
    ) -> None:
        self._is_dry_run = is_dry_run
        self.transcript = transcript
        self._cursor = cursor
        self._repo = repo
        self._only_set_up = only_set_up
        self._filing: Filing | None = None

    def turns(self) -> Iterator[Turn]:
        turns = Screen(self.transcript, variable(), self._repo, is_dry_run=self._is_dry_run).turns()
        # By its first turn, the reader knows where the conversation began.
        first_turns = list(itertools.islice(turns, 1))
        reader = self.transcript.reader
        if reader is None:
            return
        moved_to = self._cursor.moved_to if self._cursor and self.transcript.resumed else None
        self._filing = Filing(self._start(reader.state), moved_to, only_set_up=self._only_set_up)
        yield from self._filing.file(itertools.chain(first_turns, turns))

    def next_cursor(
        self, stored_counts: dict[str, dict[str, int]], *, has_sent_lines: bool
    ) -> Cursor | None:
        """Make the cursor of a finished reading, given each repo's counts of stored turns."""
        if self._filing is None or self.transcript.position is None or not stored_counts:
            return None
        return Cursor(
            position=self.transcript.position,
            repo=self._filing.start.repo,
            moved_to=self._filing.moved_to,
            reading_version=READING_VERSION,
            has_sent_lines=has_sent_lines,
            sessions=stored_counts.get(self._filing.repo, {}),
        )

    def _start(self, state: ReaderState) -> Start:
        """Prefer `--repo`, then the repo used last time, the transcript's remote and its folder."""
        if self._repo:
            return Start(self._repo, folder=None)
        repo = self._earlier_repo(state) or state.remote
        if repo is None:
            repo = checkout.repo_key(state.cwd or str(self.transcript.path.absolute().parent))
        return Start(repo, state.cwd)

    def _earlier_repo(self, state: ReaderState) -> str | None:
        cursor = self._cursor
        if cursor is None:
            return None
        if self.transcript.resumed:
            return cursor.repo
        if cursor.position.state["sessionId"] != state.session_id:
            return None
        if state.cwd and not is_folder(state.cwd) and cursor.repo.startswith("path:"):
            # It may be a removed worktree, whose repo can be told from the checkout around it.
            return None
        return cursor.repo
