"""The state of a session's work. Each `seq` is the turn that the item comes from.

Handoffs are stored: add fields only with defaults.
"""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from teamlore.common.cited_files import MOST_FILES, ending_in, mentioned_paths
from teamlore.common.cites import Cites
from teamlore.common.facts import FileAction, Outcome, PlanStep
from teamlore.common.shapes import Shape


class Note(Shape):
    text: str
    seq: int


class UserRequest(Note):
    outcome: Note | None = None


class OpenItem(Note):
    """A to-do or question stated in prose, which nobody will tick off."""

    # It lapses after this many requests in all, unless that is None.
    until_request: int | None = None


class FileChange(Shape):
    path: str
    action: FileAction
    seq: int
    # Git's id for the content that the session left, if a hook saw it.
    blob: str | None = None


class Check(Shape):
    command: str
    outcome: Outcome
    seq: int


class Handoff(Shape):
    version: Literal[1] = 1
    objective: Note | None = None
    requests: list[UserRequest] = Field(default_factory=list)
    request_count: int = 0
    # Where the work stands: the closing reply in lines, or mid-turn the latest remarks.
    state: list[Note] = Field(default_factory=list)
    # The last request has had no closing reply.
    mid_turn: bool = False
    # The person interrupted it.
    stopped: bool = False

    decisions: list[Note] = Field(default_factory=list)
    findings: list[Note] = Field(default_factory=list)
    todos: list[OpenItem] = Field(default_factory=list)
    questions: list[OpenItem] = Field(default_factory=list)
    plan: list[PlanStep] = Field(default_factory=list)
    plan_seq: int = 0

    # Oldest first.
    files: list[FileChange] = Field(default_factory=list)
    checks: list[Check] = Field(default_factory=list)
    commits: list[Note] = Field(default_factory=list)
    pull_request: Note | None = None
    commit: str | None = None
    # The last turn that committed, even if it did not reveal the commit's id.
    committed_seq: int = 0
    machine: str | None = None

    def cites(self, files: Sequence[FileChange] | None = None) -> Cites | None:
        """The commit says nothing about a file that was edited after it."""
        pinned = {
            file.path: file.blob
            for file in (self.files[-MOST_FILES:] if files is None else files)
            if file.action != "deleted" and file.path
            if file.blob or (self.commit and file.seq <= self.committed_seq)
        }
        has_news = pinned or (self.commit and files is None)
        return Cites(commit=self.commit, files=pinned) if has_news else None

    def cites_in(self, text: str) -> Cites | None:
        changed = {file.path: file for file in self.files}
        files: dict[str, str | None] = {}
        for word in mentioned_paths(text):
            if paths := ending_in(word, changed):
                files |= pinned.files if (pinned := self.cites([changed[paths[0]]])) else {}
            elif self.commit:
                files[word] = None
        return Cites(commit=self.commit, files=files) if files else None

    @property
    def state_text(self) -> str:
        return "\n".join(note.text for note in self.state)

    def in_state(self, note: Note) -> bool:
        return any(line.seq == note.seq for line in self.state)


class Suggestion(Shape):
    """A fact that may deserve to become a memory."""

    key: str
    content: str
    category: str
    candidate_type: str
    reason: str
    confidence: float
    stability: float
    seqs: list[int]


class Draft(Shape):
    """What a distiller makes of one window."""

    provider: str
    summary_short: str
    summary_text: str
    handoff: Handoff
    suggestions: list[Suggestion]
