"""Take out of a transcript what must not be sent, and notice a private conversation.

Every upload reads through a `Screen`, so a pause holds whichever command reads the file, under
whatever name and for whatever repo.
"""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import cache

from teamlore.common import facts
from teamlore.common.early_turns import early_id
from teamlore.local import working_directory
from teamlore_cli.capture.control import choices, hook_times, marks, repo_file
from teamlore_cli.capture.control.choices import Mode
from teamlore_cli.capture.control.exclusions import Exclusions
from teamlore_cli.capture.control.marks import Mark
from teamlore_cli.capture.control.periods import Period
from teamlore_cli.capture.control.sites import Site
from teamlore_cli.capture.transcripts import excluding
from teamlore_cli.capture.transcripts.copies import Originals
from teamlore_cli.capture.transcripts.reader import Reader
from teamlore_cli.capture.transcripts.transcript import Transcript
from teamlore_cli.capture.transcripts.turns import Skip, Turn


class Screen:
    """One reading of a transcript, without its paused stretches and its repo's exclusions."""

    def __init__(
        self,
        transcript: Transcript,
        variable: Mode | None = None,
        repo: str | None = None,
        *,
        is_dry_run: bool = False,
    ) -> None:
        """`variable` is the `TEAMLORE_CAPTURE` of an `ingest`, and `repo` is its `--repo`."""
        self._transcript = transcript
        self._variable = variable
        self._repo = repo
        self._is_dry_run = is_dry_run
        # True from a withheld turn up to the next prompt that may be sent.
        self.is_withholding = False
        # The times of the turns of each session that has turned out to be private.
        self._private_times: dict[str, Period] = {}
        self._site = cache(Site)
        self._sites = cache(self._find_sites)
        self._repo_file = cache(repo_file.read)
        self._exclusions = cache(self._find_exclusions)
        self._hook_times = cache(hook_times.load)
        self._load_choices()

    def turns(self) -> Iterator[Turn]:
        """Yield the turns that may be sent. Raises `UnusableSetting` if that cannot be told."""
        for turn in self._transcript.turns():
            period = self._reader.period_of(turn.created_at)
            if period.start > self._loaded_at:
                # The agent is still writing, and the person may have paused since.
                self._load_choices()
            period = self._originals.corrected(period, turn.session_id, self._transcript.line_end)
            if self._is_withheld(turn, period):
                self.is_withholding = True
                self._transcript.skipped[Skip.PAUSED_TURN] += 1
                continue
            self._note_privacy(turn, period)
            kept = excluding.apply(self._exclusions(turn.folder), turn)
            if kept:
                yield kept
            else:
                self._transcript.skipped[Skip.EXCLUDED_FACT] += 1
                self._forget_listed_files(self._exclusions(turn.folder))
        self._finish()

    @property
    def _reader(self) -> Reader:
        assert self._transcript.reader, "only a reader makes turns"
        return self._transcript.reader

    def _load_choices(self) -> None:
        self._loaded_at = time.time()
        self._choices = choices.load()
        self._originals = Originals(marks.load_all(), self._transcript.path)
        self._gaps = cache(self._find_gaps)

    def _is_withheld(self, turn: Turn, period: Period) -> bool:
        """Decide on a turn, and keep track of the prompt that is being answered."""
        state = self._reader.state
        is_in_gap = period.overlaps(self._gaps(turn.session_id, turn.folder))
        is_in_gap = is_in_gap or self._originals.was_withheld(turn, period, self._top(turn))
        if not _is_request(turn):
            return is_in_gap or self.is_withholding or self._answer_overlaps_gap(turn, period)
        # A prompt that still waits in the agent's queue does not end the answer before it.
        if turn.id == early_id(turn.role, turn.content):
            return is_in_gap
        if self._originals.is_at_withheld_place(turn.session_id, self._transcript.line_end):
            is_in_gap = True
        if is_in_gap:
            self._note_late_prompt(turn, period)
        else:
            if self.is_withholding:
                state.forget_work()
            self.is_withholding = False
            state.asked_at = period.start
        return is_in_gap

    def _note_late_prompt(self, turn: Turn, typed: Period) -> None:
        """Remember a prompt that left the queue after its pause. A fork has only that time."""
        gaps = self._gaps(turn.session_id, turn.folder)
        delivered = self._reader.period_of(self._reader.state.time)
        if typed.overlaps(gaps) and not delivered.overlaps(gaps):
            with self._changing_mark(turn.session_id, typed) as mark:
                mark["withheld_ids"] = sorted({*mark.get("withheld_ids", []), turn.id})

    def _answer_overlaps_gap(self, turn: Turn, period: Period) -> bool:
        """An answer that is still being written when a pause ends is withheld to its end."""
        asked_at = self._reader.state.asked_at
        # What the person runs in a shell is no part of an answer.
        if asked_at is None or turn.metadata.get("typed"):
            return False
        return Period(asked_at, period.end).overlaps(self._gaps(turn.session_id, turn.folder))

    def _finish(self) -> None:
        for session_id, period in self._private_times.items():
            self._mark_private(session_id, period)
        reader = self._transcript.reader
        if reader is None:
            return
        state = reader.state
        gaps = self._gaps(f"{state.agent}:{state.session_id}", state.folder)
        if self.is_withholding or reader.period_of(state.time).overlaps(gaps):
            # The reader's state holds text of that stretch, so no cursor may keep it.
            self._transcript.position = None

    def _find_gaps(self, session_id: str, folder: str | None) -> list[Period]:
        """List the periods in which capture was paused or off for a conversation in a folder."""
        gaps = self._originals.off_periods(session_id, self._reader.state.parents)
        for site in self._sites(folder):
            gaps += self._choices.pauses(site)
        return gaps

    def _note_privacy(self, turn: Turn, period: Period) -> None:
        if self._originals.is_shared(turn.session_id):
            return
        known = self._private_times.get(turn.session_id)
        if known:
            widened = Period(min(known.start, period.start), max(known.end, period.end))
            self._private_times[turn.session_id] = widened
        elif self._private_times or self._is_private(turn, period):
            # The mark decides where the turn is sent, so it is made before the turn is yielded.
            self._mark_private(turn.session_id, period)
            self._private_times[turn.session_id] = period

    def _is_private(self, turn: Turn, period: Period) -> bool:
        parents = self._reader.state.parents
        if self._originals.is_private(turn, period, self._top(turn), parents):
            return True
        times = self._hook_times(turn.session_id)
        variable = self._variable or (times["variable"] if times else None)
        if variable in (Mode.ON, Mode.PRIVATE):
            return variable == Mode.PRIVATE
        return any(
            self._is_private_by_default(site, at)
            for site in self._sites(turn.folder)
            for at in (period.end, self._loaded_at)
        )

    def _is_private_by_default(self, site: Site, at: float) -> bool:
        default = self._choices.default(site, at)
        if default:
            return default["mode"] == Mode.PRIVATE
        # A choice of `on` that was made later is meant for what is read now.
        is_overridden = self._choices.default(site, self._loaded_at) is not None
        return self._repo_file(site.root).is_private and not is_overridden

    def _mark_private(self, session_id: str, period: Period) -> None:
        if not self._is_dry_run:
            with self._changing_mark(session_id, period) as mark:
                mark["is_private"] = True

    def _changing_mark(self, session_id: str, active: Period) -> AbstractContextManager[Mark]:
        path = str(self._transcript.path.absolute())
        return marks.changing(session_id, self._sites(None)[0].top, path, active)

    def _forget_listed_files(self, exclusions: Exclusions) -> None:
        """Keep their names out of the cursor too."""
        edited_files = self._reader.state.edited_files
        for path in list(filter(exclusions.has_file, edited_files)):
            del edited_files[path]

    def _find_exclusions(self, folder: str | None) -> Exclusions:
        roots = {site.root for site in self._sites(folder)}
        lists = [self._repo_file(root).exclusions for root in roots]
        paths = [path for listed in lists for path in listed.paths]
        texts = [text for listed in lists for text in listed.texts]
        return Exclusions(paths, texts)

    def _find_sites(self, folder: str | None) -> list[Site]:
        """List the places whose settings apply to a turn, with the conversation's own first."""
        state = self._reader.state
        start = state.cwd or str(self._transcript.path.absolute().parent)
        sites = [self._site(start, state.remote)]
        if folder and folder != start:
            sites.append(self._site(folder, state.remote))
        # The transcript's own checkout may be gone, while `ingest` runs in another of that repo.
        here = self._site(str(working_directory.find() or start))
        named_repos = {self._repo, state.remote} - {None}
        if here.root and named_repos and here.repo in named_repos:
            sites.append(here)
        return sites

    def _top(self, turn: Turn) -> str:
        return self._sites(turn.folder)[0].top


def _is_request(turn: Turn) -> bool:
    return turn.role == "user" or isinstance(facts.fact_in(turn.metadata), facts.SlashCommand)
