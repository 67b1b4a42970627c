"""Read the JSON Lines transcripts of Cursor's agent.

They hold no ids and no results of tool calls. So an edit is taken to have worked, and a command's
outcome is unknown.
"""

from collections.abc import Iterator
from datetime import UTC, datetime

from pydantic import Field

from teamlore.common import facts
from teamlore.common.json_types import JsonObject
from teamlore.common.line_digests import Written
from teamlore.common.text import storable
from teamlore_cli.agents.cursor import prompts
from teamlore_cli.agents.cursor.workspace import workspace_folder
from teamlore_cli.capture.control.periods import Period
from teamlore_cli.capture.transcripts import added_lines, tools
from teamlore_cli.capture.transcripts.reader import LineReader
from teamlore_cli.capture.transcripts.records import (
    Record,
    as_id,
    as_object,
    as_objects,
    as_text,
    count_images,
    text_blocks,
)
from teamlore_cli.capture.transcripts.state import ReaderState, remember, text_key
from teamlore_cli.capture.transcripts.turns import Skip, Turn

_FILE_ACTIONS: dict[str, facts.FileAction] = {
    "Write": "edited",
    "StrReplace": "edited",
    "Delete": "deleted",
}
# Stands for the model's reasoning, at the end of a reply.
_HIDDEN_THOUGHTS = "[REDACTED]"
# Cursor gives a prompt's time to the minute.
_SECONDS_OF_A_TIME = 60


class CursorState(ReaderState):
    message_count: int = 0
    # The to-do list, by each entry's id. A call can change some entries and leave the rest.
    todos: dict[str, facts.PlanStep] = Field(default_factory=dict)
    # True if the last prompt had a time. Nothing else has one.
    is_dated: bool = False

    def forget_work(self) -> None:
        super().forget_work()
        self.todos = {}


class CursorReader(LineReader):
    state_type = CursorState
    state: CursorState

    @staticmethod
    def recognises(record: Record) -> bool:
        content = as_object(record.get("message")).get("content")
        is_message = record.get("role") in ("user", "assistant") and isinstance(content, str | list)
        return is_message and "type" not in record

    @staticmethod
    def is_bookkeeping(record: Record) -> bool:
        return record.get("type") == "turn_ended"

    def read(self, record: Record) -> Iterator[Turn]:
        if self.state.message_count == 0:
            self._note_file()
        if self.state.is_subagent:
            return
        if self.is_bookkeeping(record):
            yield from self._read_end_of_turn(record)
        elif not self.recognises(record):
            self.skipped[Skip.UNKNOWN_RECORD] += 1
        else:
            yield from self._read_message(record)

    def period_of(self, time: str | None) -> Period:
        if not self.state.is_dated:
            return self.period_of_file()
        start = super().period_of(time).start
        return Period(start, start + _SECONDS_OF_A_TIME)

    def _note_file(self) -> None:
        self.state.is_subagent = self.path.parent.name == "subagents"
        self.state.cwd = workspace_folder(self.path)
        # Older versions record no time, and an old conversation must not pass for today's.
        self.note_time(datetime.fromtimestamp(self.path.stat().st_mtime, UTC).isoformat())

    def _read_message(self, record: Record) -> Iterator[Turn]:
        self.state.message_count += 1
        content = record["message"]["content"]
        if record["role"] == "user":
            yield from self._read_prompt(content)
        else:
            yield from self._read_reply(content)

    def _read_prompt(self, content: object) -> Iterator[Turn]:
        self.skipped[Skip.IMAGE] += count_images(content)
        text = "\n".join(text_blocks(content))
        time = prompts.time_in(text)
        if time:
            self.note_time(time.isoformat())
        request = prompts.request_in(text)
        if request:
            self.state.is_dated = time is not None
        yield from self.text_turn("user", request, self._turn_id(request))

    def _read_reply(self, content: object) -> Iterator[Turn]:
        calls = [block for block in as_objects(content) if block.get("type") == "tool_use"]
        texts = [text.strip().removesuffix(_HIDDEN_THOUGHTS) for text in text_blocks(content)]
        plans = [
            as_text(as_object(call.get("input")).get("plan"))
            for call in calls
            if call.get("name") == "CreatePlan"
        ]
        metadata: JsonObject = {"proposal": True} if plans else {"final": not calls}
        text = "\n\n".join(texts + plans)
        yield from self.text_turn("assistant", text, self._turn_id(text), metadata)

        yield from self._read_calls(calls)

    def _read_calls(self, calls: list[Record]) -> Iterator[Turn]:
        """The calls of one message have no ids, so their facts are numbered through."""
        message_id = ""
        index = 0
        for call in calls:
            workdir = as_object(call.get("input")).get("working_directory")
            for fact in self._facts_of(call):
                message_id = message_id or self._turn_id(str(fact))
                yield from self.fact_turns(message_id, [fact], workdir=workdir, first_index=index)
                index += 1

    def _read_end_of_turn(self, record: Record) -> Iterator[Turn]:
        if record.get("status") == "aborted" or "User aborted" in as_text(record.get("error")):
            yield from self.fact_turns(self._turn_id("aborted"), [facts.Stopped()])

    def _facts_of(self, call: Record) -> list[facts.Fact]:
        name = as_text(call.get("name"))
        arguments = as_object(call.get("input"))
        if name in _FILE_ACTIONS and as_text(arguments.get("path")):
            action = _FILE_ACTIONS[name]
            written = _written_by(name, arguments)
            return [tools.file_fact(arguments["path"], self.state.cwd, action, written)]
        if name == "ApplyPatch":
            return tools.patch_facts(as_text(call.get("input")), self.state.cwd)
        if name == "Shell" and as_text(arguments.get("command")):
            return [tools.command_fact(arguments["command"])]
        if name == "TodoWrite":
            return [self._update_todos(arguments)]
        return []

    def _update_todos(self, arguments: Record) -> facts.PlanSet:
        todos = self.state.todos
        if not arguments.get("merge"):
            todos.clear()
        for entry in as_objects(arguments.get("todos")):
            text = tools.brief(entry.get("content"), tools.STEP_CHARS)
            status = tools.step_status(entry.get("status"))
            todo_id = as_id(entry.get("id")) or text
            if todo_id in todos:
                todos[todo_id] = facts.PlanStep(text=text or todos[todo_id].text, status=status)
            elif text:
                remember(todos, todo_id, facts.PlanStep(text=text, status=status))
        return facts.PlanSet(steps=list(todos.values()))

    def _turn_id(self, text: str) -> str:
        """Make an id from a turn's place and text. A rewritten file may have another turn there."""
        return f"{self.state.message_count}-{text_key(storable(text))}"


def _written_by(tool: str, arguments: Record) -> Written | None:
    if tool == "Write":
        content = arguments.get("contents") or arguments.get("content")
        return added_lines.of_whole_file(content, is_new=False)
    return added_lines.of_replacement(arguments.get("old_string"), arguments.get("new_string"))
