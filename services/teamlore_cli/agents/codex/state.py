"""What is remembered between two readings of a Codex rollout."""

from pydantic import Field

from teamlore.common.facts import Fact
from teamlore.common.shapes import Shape
from teamlore_cli.capture.transcripts.state import ReaderState, remember


class ScriptCall(Shape):
    """A call that a script makes."""

    id: str
    tool: str
    # The facts that will hold if it succeeds.
    facts: list[Fact]
    # For a poll: the process that it names, if the source says.
    process_id: str | None = None
    workdir: str = ""


class Script(Shape):
    """A call of the `exec` tool that has not ended."""

    # Those that have no result yet.
    calls: list[ScriptCall]
    # The types of fact, "command" or "file", that events have reported while it ran.
    reported: list[str] = Field(default_factory=list)


class Subagent(Shape):
    """How much of a subagent's rollout has been read."""

    turns: int = 0
    file_size: int = 0
    # True if it may be working on what was typed during a pause.
    is_ignored: bool = False


class CodexState(ReaderState):
    has_meta: bool = False
    # While a fork repeats its parent's records under new times: when that parent began.
    copying_since: float | None = None
    # True for the earliest format, whose records are bare response items.
    is_early_format: bool = False
    has_prompt_events: bool = False
    # True once an event has reported a command. Events then report all of them.
    has_command_events: bool = False
    # A prompt from a `response_item`. It becomes a turn only if no `event_msg` repeats it.
    unconfirmed_prompt: str = ""
    # Messages and calls that were seen once, each with the kind of record that held it.
    # Their second copy, the twin, is dropped.
    awaiting_twin: dict[str, str] = Field(default_factory=dict)
    # Maps the id of a call that waits for a command or a script to the id of the call that
    # started it.
    polls: dict[str, str] = Field(default_factory=dict)
    # The folders that calls without a result named, by call id.
    workdirs: dict[str, str] = Field(default_factory=dict)
    # Maps a running command's process id to the id of the call that started it.
    processes: dict[str, str] = Field(default_factory=dict)
    # The same for a running script, which Codex calls a cell.
    cells: dict[str, str] = Field(default_factory=dict)
    # By call id.
    scripts: dict[str, Script] = Field(default_factory=dict)
    # The facts that were taken from the last script, as text. A late event may repeat them.
    taken_from_script: list[str] = Field(default_factory=list)
    # The questions that wait for the person's answer, by their ids.
    questions: dict[str, str] = Field(default_factory=dict)
    # True if the next prompt is the one that Codex writes for `/review`.
    expects_review_prompt: bool = False
    # The key of the latest goal.
    goal: str = ""
    # By thread id.
    subagents: dict[str, Subagent] = Field(default_factory=dict)

    def forget_work(self) -> None:
        super().forget_work()
        self.scripts = {}
        self.workdirs = {}
        self.taken_from_script = []
        self.questions = {}
        for subagent in self.subagents.values():
            subagent.is_ignored = True

    def is_twin(self, key: str, source: str) -> bool:
        """Say whether another kind of record has reported this. If none has, await its twin."""
        if key in self.awaiting_twin and self.awaiting_twin[key] != source:
            del self.awaiting_twin[key]
            return True
        remember(self.awaiting_twin, key, source)
        return False

    def add_subagent(self, thread_id: str) -> None:
        if thread_id and thread_id not in self.subagents:
            remember(self.subagents, thread_id, Subagent())
