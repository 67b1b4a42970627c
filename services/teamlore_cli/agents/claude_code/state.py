"""What the reader of a Claude Code transcript remembers between records."""

from pydantic import Field

from teamlore.common.facts import CommandRun, PlanStep
from teamlore.common.shapes import Shape
from teamlore_cli.capture.transcripts.state import ReaderState


class QueuedPrompt(Shape):
    """A prompt that was typed while the agent worked, and is not a turn yet."""

    # Redacted.
    text: str
    time: str | None
    # True once Claude Code has given it to the model.
    is_delivered: bool = False


class BranchPoint(Shape):
    """A record that a request followed. A second request after it is a rewind."""

    request_id: str
    earlier_requests: int


class DismissedPlan(Shape):
    """A plan whose dialog was closed with no reason given. What follows shows the answer."""

    call_id: str
    question: str


class TypedCommand(Shape):
    """A shell command that the person ran with `!`. Its output is in the next record."""

    record_id: str
    fact: CommandRun


class ClaudeCodeState(ReaderState):
    # Until a record of the conversation itself appears, the file may be a subagent's.
    has_main_thread: bool = False
    # One reply is spread over several records, which share this id.
    reply_id: str = ""
    # Where the next command starts. A result's own record has the folder in which it ended.
    shell_folder: str | None = None
    # The list that TaskCreate and TaskUpdate edit one entry at a time, by task id.
    tasks: dict[str, PlanStep] = Field(default_factory=dict)
    # Tasks whose id is not known yet, by the id of the call that creates them.
    new_tasks: dict[str, PlanStep] = Field(default_factory=dict)

    queue: list[QueuedPrompt] = Field(default_factory=list)
    # The prompts that were just taken out of the queue again.
    recalled: list[QueuedPrompt] = Field(default_factory=list)
    # True if the next prompt comes from the queue.
    is_dequeuing: bool = False
    dismissed_plan: DismissedPlan | None = None
    typed_command: TypedCommand | None = None

    # The requests that have not been rewound.
    request_count: int = 0
    # The ids of the last reply's last record, and of the records after it.
    trailing_ids: list[str] = Field(default_factory=list)
    branch_points: dict[str, BranchPoint] = Field(default_factory=dict)
    # True once a record has named its parent.
    has_parents: bool = False

    # How many bytes of each subagent's file have been read, by the file's name.
    subagent_offsets: dict[str, int] = Field(default_factory=dict)
    # The names of the files of subagents that may be working on what was typed during a pause.
    ignored_subagents: list[str] = Field(default_factory=list)

    def forget_work(self) -> None:
        super().forget_work()
        self.tasks = {}
        self.new_tasks = {}
        self.recalled = []
        self.dismissed_plan = None
        self.ignored_subagents = list(self.subagent_offsets)
