"""The state of a session's work. Each `seq` is the turn that the item comes from.

Handoffs are stored: add fields only with defaults.
"""

from collections.abc import Sequence
from enum import StrEnum
from typing import Literal

from pydantic import Field

from teamlore.common.cited_files import MAX_FILES, ending_in, mentioned_paths
from teamlore.common.cites import Cites
from teamlore.common.facts import FileAction, Outcome, PlanStep
from teamlore.common.shapes import Shape

# The maximum length of `summary_short`.
SHORT_SUMMARY_CHARS = 200
# A handoff keeps the files that changed last.
MAX_CHANGED_FILES = 200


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


class Voice(StrEnum):
    """Whose words an excerpt is."""

    PERSON = "person"
    # It is in a person's prompt, but seems to be copied there, as a log or a review is.
    PASTED = "pasted"
    PROPOSED_PLAN = "proposed_plan"
    ACCEPTED_PLAN = "accepted_plan"
    AGENT = "agent"
    # A model wrote it about the turn, so it is no quotation.
    MODEL = "model"


class Excerpt(Note):
    """A few sentences of a turn, which a briefing may quote."""

    voice: Voice
    # The headings and items that it stands under, such as "Option 2: Pros: ".
    lead: str = ""
    # The log-odds that the next agent needs it, as far as its own turn shows. See `rules.worth`.
    worth: float
    # How many requests had been made by then.
    request: int
    # True for a rule or a choice that holds until somebody changes it.
    is_decision: bool = False
    # True if it is from the agent's last words before a prompt, which mostly sum up.
    is_closing: bool = False
    # True if those words close a request for which files were edited.
    is_report: bool = False

    @property
    def is_by_person(self) -> bool:
        return self.voice in (Voice.PERSON, Voice.PASTED)


class Goal(Note):
    """A request or an accepted plan that may say what the work is for."""

    is_plan: bool = False
    # True if the conversation began with it.
    is_opening: bool = False
    # How many edits were made before the next goal.
    edits: int = 0


class Offer(Shape):
    """What the last reply put to the person, and a short answer may refer to."""

    question: str = ""
    # By their number or letter.
    options: dict[str, str] = Field(default_factory=dict)


class FileChange(Shape):
    path: str
    action: FileAction
    seq: int
    # Git's id for the content that the session left, if a hook saw it.
    blob: str | None = None

    @property
    def is_in_repo(self) -> bool:
        return not self.path.startswith(("/", "~"))


class Check(Shape):
    """A run of tests, a build or a linter."""

    command: str
    outcome: Outcome
    seq: int
    # The first error that a failed run printed.
    error: str | None = None
    # True if the agent went on to say that it passes, or that the failure is not this work's.
    is_disputed: bool = False


class Handoff(Shape):
    """What the next agent must know about a session, up to some turn."""

    version: Literal[1] = 1
    # The likeliest of the goals. An earlier release stored only this.
    objective: Note | None = None
    goals: list[Goal] = Field(default_factory=list)
    # What the agent said that a branch or a pull request does, as when it reviewed one.
    descriptions: list[Note] = Field(default_factory=list)
    # The best of what was said, oldest first. None if an earlier release made the handoff.
    excerpts: list[Excerpt] | None = None
    # The last turns of the agent that somebody went on to correct.
    corrected_seqs: list[int] = Field(default_factory=list)
    offer: Offer = Field(default_factory=Offer)
    # Only the latest requests are kept, but all are counted.
    requests: list[UserRequest] = Field(default_factory=list)
    request_count: int = 0
    # The turns of the latest requests, with those that asked nothing. A rewind counts back in them.
    request_seqs: list[int] = Field(default_factory=list)
    # Where the work stands: the lines of the final reply or, mid-turn, the latest progress remarks.
    state: list[Note] = Field(default_factory=list)
    # What the agent last said it would do, until it replies again or gets a prompt.
    announced: Note | None = None
    # The last tool call, if it was a command that printed an error and was no check.
    failed_command: Note | None = None
    last_tool_seq: int = 0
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
    # The `facts.plan_key` of a plan that has no answer here, and of the first accepted one.
    # They link two sessions if the plan was carried into a new conversation.
    unanswered_plan: str | None = None
    accepted_plan: str | None = None

    # Oldest first.
    files: list[FileChange] = Field(default_factory=list)
    checks: list[Check] = Field(default_factory=list)
    commits: list[Note] = Field(default_factory=list)
    pull_request: Note | None = None
    # The number of the last pull request that the agent read or changed.
    pull_request_seen: Note | None = None
    pushed_seq: int = 0
    # The branch that was last edited, committed to, or given a pull request.
    last_changed_branch: str | None = None
    # The last such turn on each branch. See `teamlore.checkpoints.branches`.
    changed_on: dict[str, int] = Field(default_factory=dict)
    # The package of a monorepo in which the last prompt was typed.
    folder: str | None = None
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
    def last_edit_seq(self) -> int:
        return max((file.seq for file in self.files), default=0)

    @property
    def last_check_seq(self) -> int:
        return max((check.seq for check in self.checks), default=0)

    @property
    def next_move(self) -> Note | None:
        """What the agent announced, if it has not called a tool since."""
        if self.announced and self.announced.seq > self.last_tool_seq:
            return self.announced
        return None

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
