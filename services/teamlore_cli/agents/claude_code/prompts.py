"""Read what the person did in a Claude Code transcript: prompts, commands and answers to plans."""

from abc import ABC
from collections.abc import Iterable, Iterator
from dataclasses import replace

from teamlore.common import facts
from teamlore.common.early_turns import early_id
from teamlore_cli.agents.claude_code import calls, queue, rewinds
from teamlore_cli.agents.claude_code.markup import INTERRUPTED, MARKUP, carried_plan
from teamlore_cli.agents.claude_code.state import ClaudeCodeState, QueuedPrompt, TypedCommand
from teamlore_cli.capture.transcripts import effects, outcomes, tools
from teamlore_cli.capture.transcripts.markup import text_in_tag
from teamlore_cli.capture.transcripts.reader import LineReader
from teamlore_cli.capture.transcripts.records import Record, as_id, count_images, text_blocks
from teamlore_cli.capture.transcripts.state import text_key
from teamlore_cli.capture.transcripts.turns import Skip, Turn
from teamlore_cli.capture.transcripts.typed_text import typed_text

_SLASH_COMMAND_CHARS = 100


class PromptReader(LineReader, ABC):
    """The half of `ClaudeCodeReader` that reads the person's side."""

    state_type = ClaudeCodeState
    markup = MARKUP
    state: ClaudeCodeState

    def read_prompt(self, record: Record, content: object) -> Iterator[Turn]:
        """Read a `user` record. Claude Code writes some of these itself."""
        self.skipped[Skip.IMAGE] += count_images(content)
        record_id = as_id(record.get("uuid"))
        blocks = text_blocks(content)
        typed = typed_text(blocks)
        raw_text = "".join(blocks).lstrip()
        yield from self._read_typed_command(output=_shell_output(raw_text))

        if typed.startswith("<bash-input>"):
            queue.drop_repeated(self.state, typed)
            command = tools.command_fact(text_in_tag(typed, "bash-input"))
            self.state.typed_command = TypedCommand(record_id=record_id, fact=command)
        elif typed:
            yield from self._read_typed_prompt(record, typed)
        elif raw_text.startswith(INTERRUPTED):
            # Closing a plan's dialog logs this too, whatever the answer was.
            if self.state.dismissed_plan is None:
                yield from self.fact_turns(record_id, [facts.Stopped()])
        elif raw_text.startswith("<command-"):
            yield from self._read_slash_command(record, raw_text)

    def read_queued_command(self, record: Record, content: object) -> Iterator[Turn]:
        """Read a prompt that the model got in the middle of an answer."""
        self.skipped[Skip.IMAGE] += count_images(content)
        if typed := typed_text(text_blocks(content)):
            time = queue.drop_repeated(self.state, typed)
            self.state.request_count += 1
            yield from self._user_turn(typed, as_id(record.get("uuid")), time)

    def read_before_reply(self) -> Iterator[Turn]:
        """Yield the turns that were held back for a record which, it now shows, will not come."""
        self.state.is_dequeuing = False
        self.state.recalled = []
        yield from self._read_typed_command(output="")
        yield from self._refuse_dismissed_plan()
        yield from self._queued_turns(queue.take_delivered(self.state))

    def read_unfinished_prompts(self) -> Iterator[Turn]:
        yield from self._read_typed_command(output="")
        for prompt in self.state.queue:
            # It stays queued. If a later record repeats it, the gateway matches the two by this id.
            yield from self._user_turn(prompt.text, early_id("user", prompt.text), prompt.time)

    def _read_typed_prompt(self, record: Record, typed: str) -> Iterator[Turn]:
        record_id = as_id(record.get("uuid"))
        time = queue.drop_repeated(self.state, typed)
        yield from self._queued_turns(queue.take_before_prompt(self.state))

        plan = carried_plan(typed)
        if plan:
            self.state.dismissed_plan = None
            # This record has no parent, though it takes nothing back.
            self.state.branch_points = {}
            yield from self.fact_turns(record_id, [tools.plan_answer(plan, "yes")])
        yield from self._start_request(record)
        yield from self._user_turn(typed, record_id, time)

    def _read_slash_command(self, record: Record, raw_text: str) -> Iterator[Turn]:
        name = text_in_tag(raw_text, "command-name")
        if not name:
            return
        command = tools.brief("/" + name.lstrip("/"), _SLASH_COMMAND_CHARS)
        if not facts.is_agent_setting(command):
            yield from self._start_request(record)
            record_id = as_id(record.get("uuid"))
            yield from self.fact_turns(record_id, [facts.SlashCommand(name=command)])

    def _start_request(self, record: Record) -> Iterator[Turn]:
        """Yield what a new request shows: that a plan was refused, or that requests are undone."""
        yield from self._refuse_dismissed_plan()
        if withdrawn := rewinds.note_request(self.state, record):
            turn_id = f"{as_id(record.get('uuid'))}:rewind"
            yield from self.fact_turns(turn_id, [facts.Stopped(withdrawn_requests=withdrawn)])

    def _refuse_dismissed_plan(self) -> Iterator[Turn]:
        if plan := self.state.dismissed_plan:
            self.state.dismissed_plan = None
            yield from self.fact_turns(plan.call_id, [calls.refusal(plan.question)])

    def _read_typed_command(self, output: str) -> Iterator[Turn]:
        typed = self.state.typed_command
        if typed is None:
            return
        self.state.typed_command = None
        # Its exit status is not logged.
        settled = outcomes.settle([typed.fact], succeeded=None, output=output)
        command, *changes = effects.of_call(self.state, settled, self.folder_of(), output)
        metadata = {"fact": command.as_json(), "typed": True, **self.folder_metadata()}
        yield from self.text_turn("tool", str(command), typed.record_id, metadata)
        yield from self.fact_turns(typed.record_id, changes)

    def _queued_turns(self, prompts: Iterable[QueuedPrompt]) -> Iterator[Turn]:
        for prompt in prompts:
            self.state.request_count += 1
            key = text_key(f"{prompt.time} {early_id('user', prompt.text)}")
            yield from self._user_turn(prompt.text, f"queued:{key}", prompt.time)

    def _user_turn(self, text: str, turn_id: str, typed_at: str | None) -> Iterator[Turn]:
        for turn in self.text_turn("user", text, turn_id):
            yield replace(turn, created_at=typed_at)


def _shell_output(raw_text: str) -> str:
    return f"{text_in_tag(raw_text, 'bash-stdout')}\n{text_in_tag(raw_text, 'bash-stderr')}"
