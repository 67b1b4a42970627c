"""The state of a session's work. Each `seq` is the turn that the item comes from.

Handoffs are stored: add fields only with defaults.
"""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from teamlore.common.cited_files import MAX_FILES, ending_in, mentioned_paths
from teamlore.common.cites import Cites
from teamlore.common.facts import FileAction, Outcome, PlanStep
from teamlore.common.shapes import Shape

# The maximum length of `summary_short`.
SHORT_SUMMARY_CHARS = 200


class Note(Shape):
    """A line of text, and the turn that it comes from."""

    text: str
    seq: int


class UserRequest(Note):
    """What a person asked for, and what the assistant reported about it."""

    outcome: Note | None = None


class OpenItem(Note):
    """A to-do or question stated in prose, which nobody will tick off."""

    # The item expires once `Handoff.request_count` exceeds this. With None, it never expires.
    until_request: int | None = None

    def has_lapsed(self, request_count: int) -> bool:
        return self.until_request is not None and request_count > self.until_request


class FileChange(Shape):
    path: str
    action: FileAction
    seq: int
    # Git's id for the content that the session left, if a hook saw it.
    blob: str | None = None


class Check(Shape):
    """A run of tests, a build or a linter."""

    command: str
    outcome: Outcome
    seq: int


class Handoff(Shape):
    """What the next agent must know about a session, up to some turn."""

    version: Literal[1] = 1
    objective: Note | None = None
    # Only the latest requests are kept, but all are counted.
    requests: list[UserRequest] = Field(default_factory=list)
    request_count: int = 0
    # The turns of the latest requests, with those that asked nothing. A rewind counts back in them.
    request_seqs: list[int] = Field(default_factory=list)
    # Where the work stands: the lines of the final reply or, mid-turn, the latest progress remarks.
    state: list[Note] = Field(default_factory=list)
    # True if the last request has no final reply yet.
    mid_turn: bool = False
    # True if the person interrupted the last request.
    stopped: bool = False

    decisions: list[Note] = Field(default_factory=list)
    findings: list[Note] = Field(default_factory=list)
    todos: list[OpenItem] = Field(default_factory=list)
    questions: list[OpenItem] = Field(default_factory=list)
    # The agent's own to-do list, and the turn that last set it.
    plan: list[PlanStep] = Field(default_factory=list)
    plan_seq: int = 0
    # The `facts.plan_key` of a proposed plan that has no answer here, and of the last accepted one.
    # They link two sessions if the plan was carried into a new conversation.
    unanswered_plan: str | None = None
    accepted_plan: str | None = None

    # Oldest first.
    files: list[FileChange] = Field(default_factory=list)
    checks: list[Check] = Field(default_factory=list)
    commits: list[Note] = Field(default_factory=list)
    pull_request: Note | None = None
    # The id of the checkout's last known commit.
    commit: str | None = None
    # The last turn that committed, even if it did not reveal the commit's id.
    committed_seq: int = 0
    machine: str | None = None

    def cites(self, files: Sequence[FileChange] | None = None) -> Cites | None:
        """Cite the given files or, by default, the commit and the files that changed last."""
        if files is None:
            blobs = self._citable_blobs(self.files[-MAX_FILES:])
            has_citation = bool(blobs or self.commit)
        else:
            blobs = self._citable_blobs(files)
            has_citation = bool(blobs)
        return Cites(commit=self.commit, files=blobs) if has_citation else None

    def cites_in(self, text: str) -> Cites | None:
        """Cite the files that a text mentions, as this session left them."""
        changes = {file.path: file for file in self.files}
        blobs: dict[str, str | None] = {}
        for mention in mentioned_paths(text):
            # `ending_in` returns one path, or none if the mention is unknown or ambiguous.
            if paths := ending_in(mention, changes):
                changed_file = changes[paths[0]]
                blobs.update(self._citable_blobs([changed_file]))
            elif self.commit:
                # The session did not change the file. None means "as in the commit".
                blobs[mention] = None
        return Cites(commit=self.commit, files=blobs) if blobs else None

    def _citable_blobs(self, files: Sequence[FileChange]) -> dict[str, str | None]:
        """Map each path to its blob id, or to None if it is as in the commit. Omit other files."""
        blobs = {}
        for file in files:
            if file.action == "deleted" or not file.path:
                continue
            # The commit says nothing about a file that was edited after it.
            is_in_commit = bool(self.commit) and file.seq <= self.committed_seq
            if file.blob or is_in_commit:
                blobs[file.path] = file.blob
        return blobs

    @property
    def state_text(self) -> str:
        return "\n".join(note.text for note in self.state)

    def in_state(self, note: Note) -> bool:
        """Say whether a line of `state` comes from the same turn as this note."""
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
