"""What the reader of a Claude Code transcript remembers between records."""

from pydantic import Field

from teamlore.common.facts import PlanStep
from teamlore_cli.capture.transcripts.state import ReaderState


class ClaudeCodeState(ReaderState):
    # Until a record of the conversation itself appears, the file may be a subagent's.
    has_main_thread: bool = False
    # One reply is spread over several records, which share this id.
    reply_id: str = ""
    # The list that TaskCreate and TaskUpdate edit one entry at a time, by task id.
    tasks: dict[str, PlanStep] = Field(default_factory=dict)
    # Tasks whose id is not known yet, by the id of the call that creates them.
    new_tasks: dict[str, PlanStep] = Field(default_factory=dict)
