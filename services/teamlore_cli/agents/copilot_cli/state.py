"""What is remembered between two readings of a Copilot transcript."""

from pydantic import Field

from teamlore.common.facts import CommandRun
from teamlore_cli.agents.copilot_cli.todos import Todo
from teamlore_cli.capture.transcripts.state import ReaderState


class CopilotState(ReaderState):
    # When the session began. A fork starts with copies of its parent's records, which are older.
    started_at: str = ""
    # Maps the latest prompts' ids to their times. `/rewind` deletes prompts from the file.
    prompts: dict[str, str] = Field(default_factory=dict)
    todos: list[Todo] = Field(default_factory=list)
    # For each call that has not ended: the to-do list as it will be if the call succeeds.
    todos_after_call: dict[str, list[Todo]] = Field(default_factory=dict)
    # The commands that went on in the background, by shell id.
    running: dict[str, CommandRun] = Field(default_factory=dict)

    def forget_work(self) -> None:
        super().forget_work()
        self.todos = []
        self.todos_after_call = {}
        self.running = {}
