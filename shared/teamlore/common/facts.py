"""Short facts from tool calls, such as "Edited app.py".

A transcript reader stores one in an event's `metadata.fact`, and the distiller reads it there.
"""

from functools import cache
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter, ValidationError

from teamlore.common.json_types import JsonObject
from teamlore.common.line_digests import Written
from teamlore.common.shapes import Shape

FileAction = Literal["created", "edited", "deleted"]
Outcome = Literal["passed", "failed", "unknown"]
StepStatus = Literal["pending", "in_progress", "completed"]

PLAN_QUESTION = "Go ahead with this plan?"
TOOL_QUESTION = "The agent asked to use a tool."
_PLAN_KEY_CHARS = 100


class FileChanged(Shape):
    type: Literal["file"] = "file"
    path: str
    action: FileAction = "edited"
    # Only a reader holds this. It is sent apart from the turn, and never in the turn's metadata.
    written: Written | None = Field(None, exclude_if=lambda written: written is None)

    def __str__(self) -> str:
        return f"{self.action.capitalize()} {self.path}"


class CommandError(Shape):
    """One error that a failed command printed. See `teamlore.common.signatures`."""

    signature: str
    # The error with its own names and numbers, which is what people search for.
    text: str


class CommandRun(Shape):
    type: Literal["command"] = "command"
    command: str
    outcome: Outcome = "unknown"
    # Left out when empty, so that the turns of other commands stay as they were stored.
    errors: list[CommandError] = Field(default_factory=list, exclude_if=lambda errors: not errors)
    # As in `FileChanged`: what the command writes to a file, if it succeeds.
    written: Written | None = Field(None, exclude_if=lambda written: written is None)

    def __str__(self) -> str:
        if self.outcome == "unknown":
            return f"Ran `{self.command}`"
        if self.errors:
            texts = "; ".join(error.text for error in self.errors)
            return f"Ran `{self.command}`: {self.outcome}: {texts}"
        return f"Ran `{self.command}`: {self.outcome}"


class Committed(Shape):
    type: Literal["commit"] = "commit"
    hash: str
    subject: str = ""

    def __str__(self) -> str:
        return f"Committed {self.hash} {self.subject}".strip()


class PullRequestOpened(Shape):
    type: Literal["pull_request"] = "pull_request"
    url: str
    title: str = ""

    def __str__(self) -> str:
        return f"Opened pull request {self.url} {self.title}".strip()


class PlanStep(Shape):
    text: str
    status: StepStatus = "pending"


class PlanSet(Shape):
    """The agent's whole to-do list, which replaces the one before."""

    type: Literal["plan"] = "plan"
    steps: list[PlanStep]

    def __str__(self) -> str:
        marks = {"pending": "to do", "in_progress": "doing", "completed": "done"}
        steps = "; ".join(f"{step.text} ({marks[step.status]})" for step in self.steps)
        return f"Plan: {steps or 'cleared'}"


class Answered(Shape):
    """A choice that the person made in one of the agent's dialogs."""

    type: Literal["answer"] = "answer"
    question: str
    answer: str

    def __str__(self) -> str:
        return f"{self.question} The user answered: {self.answer}"

    @property
    def accepted_plan(self) -> str | None:
        """The start of the plan, if the question was about one and the answer was yes."""
        if self.answer != "yes" or not self.question.startswith(PLAN_QUESTION):
            return None
        return self.question.removeprefix(PLAN_QUESTION)


class SlashCommand(Shape):
    """A request that is only a slash command, such as `/review`."""

    type: Literal["slash_command"] = "slash_command"
    name: str

    def __str__(self) -> str:
        return f"The user ran {self.name}"


class Stopped(Shape):
    """The person interrupted the agent, or took back their last requests."""

    type: Literal["stopped"] = "stopped"
    withdrawn_requests: Annotated[int, Field(ge=0)] = 0

    def __str__(self) -> str:
        if self.withdrawn_requests:
            return "The user took back a request"
        return "The user stopped the agent"


Fact = (
    FileChanged
    | CommandRun
    | Committed
    | PullRequestOpened
    | PlanSet
    | Answered
    | SlashCommand
    | Stopped
)

_SETTINGS_COMMANDS = frozenset(
    "add-dir agents clear compact config context cost doctor effort exit export fast help hooks "
    "ide login logout mcp memory model permissions plan plugin quit rename resume rewind skills "
    "stats status statusline terminal-setup theme usage vim".split()
)


def is_agent_setting(text: str) -> bool:
    """Say whether this is a slash command that adjusts the agent, and asks for no work."""
    command, _, _ = text.partition(" ")
    return command.startswith("/") and command.removeprefix("/") in _SETTINGS_COMMANDS


def plan_key(plan: str) -> str:
    """Return a key that a plan and its shortened form in a question have in common."""
    words = plan.replace("#", "").split()
    return "".join(words)[:_PLAN_KEY_CHARS]


@cache
def _adapter() -> TypeAdapter[Fact]:
    return TypeAdapter(Annotated[Fact, Field(discriminator="type")])


def is_persons_turn(role: str, metadata: JsonObject | None) -> bool:
    """Say whether a person said a turn. Their answer in a dialog is stored as a tool's turn."""
    return role == "user" or isinstance(fact_in(metadata), Answered)


def fact_in(metadata: JsonObject | None) -> Fact | None:
    """Read the fact in an event's metadata, if it holds one.

    Metadata is free-form, so a malformed fact gives None and not an error.
    """
    if not metadata or "fact" not in metadata:
        return None
    try:
        return _adapter().validate_python(metadata["fact"])
    except ValidationError:
        return None
