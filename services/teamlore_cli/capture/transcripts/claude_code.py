"""Claude Code's transcripts."""

import re
from collections.abc import Iterator

from pydantic import Field

from teamlore.common import facts
from teamlore.common.facts import Fact
from teamlore.common.text import storable
from teamlore_cli.capture.transcripts import tools
from teamlore_cli.capture.transcripts.reader import (
    Reader,
    ReaderState,
    Turn,
    branch_name,
    name_for,
    remember,
)
from teamlore_cli.capture.transcripts.records import (
    Record,
    as_object,
    as_objects,
    as_text,
    count_images,
    text_blocks,
)
from teamlore_cli.capture.transcripts.typed_text import tagged, typed_text

_BOOKKEEPING = frozenset(
    "system summary progress queue-operation file-history-snapshot last-prompt "
    "permission-mode ai-title custom-title agent-name pr-link tag mode".split()
)
_EDITORS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_NEVER_RAN = re.compile(
    r"The user doesn't want|\[Request interrupted|<tool_use_error>|Permission (?:to|for) "
    r"|Claude requested permissions|This command requires approval"
)
_NEW_TASK = re.compile(r"Task #(\w+) created")


class ClaudeCodeState(ReaderState):
    # Until a record of the conversation itself appears, the file may be a subagent's.
    has_main_thread: bool = False
    reply_id: str = ""
    # The list that TaskCreate and TaskUpdate edit one entry at a time.
    tasks: dict[str, facts.PlanStep] = Field(default_factory=dict)
    new_tasks: dict[str, facts.PlanStep] = Field(default_factory=dict)


class ClaudeCodeReader(Reader):
    agent = "claude_code"
    state_type = ClaudeCodeState
    state: ClaudeCodeState

    @staticmethod
    def recognises(record: Record) -> bool:
        kind = as_text(record.get("type"))
        if kind in ("user", "assistant"):
            return isinstance(record.get("message"), dict)
        return kind == "attachment"

    @staticmethod
    def is_bookkeeping(record: Record) -> bool:
        return as_text(record.get("type")) in _BOOKKEEPING

    def read(self, record: Record) -> Iterator[Turn]:
        kind, state = as_text(record.get("type")), self.state
        if kind not in ("user", "assistant", "attachment"):
            self.skipped["unknown_records"] += not self.is_bookkeeping(record)
            return
        aside = record.get("isSidechain") is True
        state.has_main_thread |= not aside
        state.is_subagent = not state.has_main_thread
        if state.is_subagent:
            return
        self.note_time(record)
        if not aside:
            # A resumed conversation can open with records of the session that it continues.
            state.session_id = name_for(record.get("sessionId")) or state.session_id
            state.cwd = state.cwd or storable(as_text(record.get("cwd"))) or None
            state.branch = branch_name(record.get("gitBranch")) or state.branch
        if kind == "attachment":
            yield from self._attachment(record, aside)
        elif not isinstance(as_object(record.get("message")).get("content"), str | list):
            self.skipped["unknown_records"] += 1
        elif kind == "user":
            yield from self._user(record, aside)
        else:
            yield from self._assistant(record, aside)

    def _attachment(self, record: Record, aside: bool) -> Iterator[Turn]:
        """A prompt typed while the agent was working has no `user` record."""
        attachment = as_object(record.get("attachment"))
        queued = attachment.get("type") == "queued_command"
        typed = attachment.get("commandMode", "prompt") == "prompt" and _by_person(attachment)
        if queued and typed and _by_person(record) and not aside:
            yield from self._prompt(record, attachment.get("prompt"))

    def _user(self, record: Record, aside: bool) -> Iterator[Turn]:
        content = record["message"]["content"]
        results = [block for block in as_objects(content) if block.get("type") == "tool_result"]
        for block in results:
            yield from self._result(block, as_object(record.get("toolUseResult")))
        if not aside and not results and _by_person(record):
            yield from self._abandoned_calls()
            yield from self._prompt(record, content)

    def _prompt(self, record: Record, content: object) -> Iterator[Turn]:
        self.skipped["images"] += count_images(content)
        text, uuid = typed_text(text_blocks(content)), as_text(record.get("uuid"))
        raw = "".join(text_blocks(content)).lstrip()
        if text.startswith("<bash-input>"):
            command = tools.command_fact(tagged(text, "bash-input") or "")
            yield from self.said("tool", str(command), uuid, fact=command.as_json(), typed=True)
        elif text:
            yield from self.said("user", text, uuid)
        elif raw.startswith("[Request interrupted by user"):
            yield from self.report(uuid, [facts.Stopped()])
        elif name := raw.startswith("<command-") and tagged(raw, "command-name"):
            slash = facts.SlashCommand(name=tools.brief("/" + name.lstrip("/"), 100))
            yield from self.report(uuid, [] if facts.is_agent_setting(slash.name) else [slash])

    def _assistant(self, record: Record, aside: bool) -> Iterator[Turn]:
        message = record["message"]
        if record.get("isApiErrorMessage") or message.get("model") == "<synthetic>":
            return
        calls = [
            block for block in as_objects(message["content"]) if block.get("type") == "tool_use"
        ]
        if not aside:
            if (reply_id := name_for(message.get("id"))) != self.state.reply_id:
                self.state.reply_id = reply_id
                yield from self._abandoned_calls()
            plans = [
                as_text(as_object(call.get("input")).get("plan"))
                for call in calls
                if call.get("name") == "ExitPlanMode"
            ]
            text = "\n\n".join([*text_blocks(message["content"]), *plans])
            stop_reason = message.get("stop_reason") or ("tool_use" if calls else None)
            known = {"final": stop_reason != "tool_use"} if stop_reason else {}
            if plans:
                known = {"proposal": True}
            yield from self.said("assistant", text, as_text(record.get("uuid")), **known)
        for call in calls:
            call_id, name = name_for(call.get("id")), as_text(call.get("name"))
            planned = self._planned(call_id, name, as_object(call.get("input")))
            # A subagent's changes to files are real, but its to-do list is its own.
            kept = [fact for fact in planned if not (aside and isinstance(fact, facts.PlanSet))]
            self.await_result(call_id, kept)

    def _planned(self, call_id: str, name: str, given: Record) -> list[Fact]:
        state, path = self.state, given.get("file_path") or given.get("notebook_path")
        if name in _EDITORS and as_text(path):
            return [tools.file_fact(path, state.cwd, "edited")]
        if name in ("Bash", "PowerShell") and as_text(given.get("command")):
            return [tools.command_fact(given["command"])]
        if name == "ExitPlanMode":
            plan = tools.brief(as_text(given.get("plan")).replace("#", ""), 300)
            return [facts.Answered(question=f"Go ahead with this plan? {plan}", answer="")]
        if name == "TodoWrite":
            return [tools.plan_fact(given.get("todos"), "content")]
        if name == "TaskCreate":
            remember(
                state.new_tasks,
                call_id,
                facts.PlanStep(text=tools.brief(given.get("subject"), 300)),
            )
        elif name == "TaskUpdate" and (task := state.tasks.get(str(given.get("taskId")))):
            task.status = tools.step_status(given.get("status", task.status))
            task.text = tools.brief(given.get("subject"), 300) or task.text
            return [self._task_list()]
        return []

    def _result(self, block: Record, details: Record) -> Iterator[Turn]:
        call_id = name_for(block.get("tool_use_id"))
        planned = self.state.calls.pop(call_id, [])
        output = "\n".join(text_blocks(block.get("content")))
        failed = block.get("is_error") is True
        if (task := self.state.new_tasks.pop(call_id, None)) and not failed:
            created = _NEW_TASK.search(output)
            task_id = as_object(details.get("task")).get("id") or (created and created[1])
            remember(self.state.tasks, str(task_id), task)
            planned = [self._task_list()]
        planned += (
            facts.Answered(question=tools.brief(question, 300), answer=tools.brief(answer, 300))
            for question, answer in as_object(details.get("answers")).items()
        )
        if failed and _NEVER_RAN.match(output):
            yield from self.report(call_id, _refusal(planned, output))
            return
        planned = [
            fact.model_copy(update={"answer": fact.answer or "yes"})
            if isinstance(fact, facts.Answered)
            else fact
            for fact in planned
        ]
        if details.get("type") == "create" or output.startswith("File created successfully"):
            planned = [
                fact.model_copy(update={"action": "created"})
                if isinstance(fact, facts.FileChanged)
                else fact
                for fact in planned
            ]
        unfinished = details.get("interrupted") or output.startswith(
            "Command running in background"
        )
        settled = tools.settle(planned, None if unfinished else not failed, output)
        yield from self.report(call_id, settled, output)

    def _abandoned_calls(self) -> Iterator[Turn]:
        """The conversation has moved on, so these results were lost and will not come."""
        calls, self.state.calls = self.state.calls, {}
        for call_id, planned in calls.items():
            yield from self.report(
                call_id, [f for f in planned if not isinstance(f, facts.Answered)]
            )

    def _task_list(self) -> facts.PlanSet:
        steps = [task.model_copy() for task in self.state.tasks.values()]
        return facts.PlanSet(steps=[step for step in steps if step.status != "completed"])


def _refusal(planned: list[Fact], output: str) -> list[Fact]:
    """A refused call did nothing, but a refused plan and a typed reason are worth knowing."""
    reason = tools.brief(typed_text([output.partition("the user said:")[2]]), 600)
    asked = next((fact.question for fact in planned if isinstance(fact, facts.Answered)), None)
    if not (asked or reason):
        return []
    question = tools.brief(asked, 120) or "The agent asked to use a tool."
    return [facts.Answered(question=question, answer=f"no. {reason}".strip())]


def _by_person(record: Record) -> bool:
    if any(
        record.get(flag) for flag in ("isMeta", "isCompactSummary", "isVisibleInTranscriptOnly")
    ):
        return False
    return as_object(record.get("origin")).get("kind") in (None, "human")
