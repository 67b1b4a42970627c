"""Make turns of what the person and the model say in a rollout. Each is stored once."""

import re
from collections.abc import Iterator

from teamlore.common import facts
from teamlore.common.redaction import redact
from teamlore.common.text import storable
from teamlore_cli.agents.codex import calls, markup
from teamlore_cli.agents.codex.rollout import Entry
from teamlore_cli.agents.codex.state import CodexState
from teamlore_cli.capture.transcripts import dialogs, tools
from teamlore_cli.capture.transcripts.markup import text_in_tag
from teamlore_cli.capture.transcripts.reader import Reader
from teamlore_cli.capture.transcripts.records import (
    Record,
    as_id,
    as_object,
    as_objects,
    as_text,
    count_images,
    parse_embedded_json,
    text_blocks,
)
from teamlore_cli.capture.transcripts.state import remember, text_key
from teamlore_cli.capture.transcripts.turns import Skip, Turn
from teamlore_cli.capture.transcripts.typed_text import typed_text

_PROMPT_EVENTS = ("user_message", "UserMessage")
_REPLY_EVENTS = ("agent_message", "AgentMessage", "Plan")
_INSTRUCTION_ROLES = ("developer", "system")
# A text in an unknown tag, or a warning, was probably written by Codex itself.
_UNKNOWN_INJECTION = re.compile(r"<[a-z_][^<>]*>.*>|Warning: .*", re.DOTALL)
_QUESTION_CHARS = 300


class MessageReader(Reader):
    state: CodexState

    def read(self, entry: Entry) -> Iterator[Turn]:
        fields = entry.fields
        if _is_message(entry):
            yield from self._read_message(entry)
        elif entry.is_call:
            yield from self._confirm_prompt()
            self._note_questions(fields)
        elif entry.is_output and self.state.questions:
            yield from self._read_dialog_answers(fields)
        elif entry.kind == "thread_goal_updated":
            yield from self._read_goal(fields)
        elif entry.kind in ("entered_review_mode", "EnteredReviewMode"):
            yield from self._read_review_start(fields)
        elif entry.kind == "turn_aborted" and fields.get("reason") in (None, "interrupted"):
            yield from self.fact_turns(call_id="", facts=[facts.Stopped()])
        elif entry.kind == "thread_rolled_back":
            count = fields.get("num_turns")
            withdrawn = count if isinstance(count, int) and count > 0 else 1
            stopped = facts.Stopped(withdrawn_requests=withdrawn)
            yield from self.fact_turns(call_id="", facts=[stopped])

    def _read_message(self, entry: Entry) -> Iterator[Turn]:
        fields = entry.fields
        content = fields.get("content", fields.get("message", fields.get("text")))
        if not _is_readable(content):
            self.skipped[Skip.UNKNOWN_RECORD] += 1
        elif entry.kind in _PROMPT_EVENTS:
            yield from self._read_prompt_event(fields, content)
        elif entry.role == "user":
            yield from self._read_prompt_item(fields, content)
        elif entry.kind in _REPLY_EVENTS or entry.role == "assistant":
            yield from self._read_reply(entry, content)
        else:
            self.skipped[Skip.UNKNOWN_RECORD] += 1

    def _read_prompt_event(self, event: Record, content: object) -> Iterator[Turn]:
        self.state.has_prompt_events = True
        self.state.unconfirmed_prompt = ""
        if self.state.expects_review_prompt:
            self.state.expects_review_prompt = False
            return
        if event.get("kind") not in (None, "plain"):
            return
        blocks = text_blocks(content)
        yield from self._read_later_answers("".join(blocks))
        text = typed_text(blocks)
        if text.startswith("/goal ") and self.state.is_twin(text_key(storable(text)), "prompt"):
            return
        yield from self.text_turn("user", text)

    def _read_prompt_item(self, item: Record, content: object) -> Iterator[Turn]:
        """Keep a `response_item` prompt back, in case no `event_msg` reports it."""
        self.skipped[Skip.IMAGE] += count_images(content)
        # The prompt of a review is only an event, so any review has ended.
        self.state.expects_review_prompt = False
        if self.state.has_prompt_events or _is_marked_as_injected(item):
            return
        text = typed_text(text_blocks(content))
        if self.state.is_early_format:
            yield from self.text_turn("user", text)
        elif text and not _UNKNOWN_INJECTION.fullmatch(text):
            self.state.unconfirmed_prompt = redact(storable(text))

    def _confirm_prompt(self) -> Iterator[Turn]:
        """Report the held prompt, now that the model has acted on it and no event has come."""
        text = self.state.unconfirmed_prompt
        self.state.unconfirmed_prompt = ""
        yield from self.text_turn("user", text)

    def _read_reply(self, entry: Entry, content: object) -> Iterator[Turn]:
        yield from self._confirm_prompt()
        text = markup.without_citations(storable("".join(text_blocks(content))))
        source = "event" if entry.is_event else "response"
        plan = ""
        if entry.kind == "Plan":
            plan = text
            text = ""
        elif source == "response" and _reply_key(text) not in self.state.awaiting_twin:
            # Events give a proposed plan and the rest of its reply as two messages.
            plan, text = markup.split_proposed_plan(text)

        if plan and not self.state.is_twin(_reply_key(plan), source):
            yield from self.text_turn("assistant", plan, metadata={"proposal": True})
        if text and not self.state.is_twin(_reply_key(text), source):
            phase = entry.fields.get("phase")
            metadata = {"final": phase == "final_answer"} if phase else None
            yield from self.text_turn("assistant", text, metadata=metadata)

    def _read_goal(self, event: Record) -> Iterator[Turn]:
        """Report a new goal. The event is repeated whenever the goal's status or usage changes."""
        goal = as_object(event.get("goal"))
        objective = storable(as_text(goal.get("objective"))).strip()
        key = text_key(objective)
        if not objective or key == self.state.goal:
            return
        self.state.goal = key
        # A goal that belongs to a turn was set by the model.
        if event.get("turnId"):
            return
        text = f"/goal {objective}"
        if not self.state.is_twin(text_key(text), "goal"):
            yield from self.text_turn("user", text)

    def _read_review_start(self, event: Record) -> Iterator[Turn]:
        # A custom review's prompt is what the person typed.
        if as_object(event.get("target")).get("type") in (None, "custom"):
            return
        self.state.expects_review_prompt = True
        yield from self.fact_turns(call_id="", facts=[facts.SlashCommand(name="/review")])

    def _note_questions(self, call: Record) -> None:
        if call.get("name") != "request_user_input":
            return
        for question in as_objects(calls.arguments_of(call).get("questions")):
            text = tools.brief(question.get("question"), _QUESTION_CHARS)
            remember(self.state.questions, as_id(question.get("id")), text)

    def _read_dialog_answers(self, output: Record) -> Iterator[Turn]:
        """Read the answers to questions that the model waited for."""
        result = as_object(parse_embedded_json(output.get("output")))
        answers = []
        for question_id, reply in as_object(result.get("answers")).items():
            question = self.state.questions.pop(question_id, None)
            # The chosen option, and then any note that the person typed.
            choices = as_object(reply).get("answers")
            if question and choices and isinstance(choices, list):
                texts = [as_text(choice).removeprefix("user_note: ") for choice in choices]
                answers.append(dialogs.answer_fact(question, "; ".join(texts)))
        yield from self.fact_turns(as_id(output.get("call_id")), answers)

    def _read_later_answers(self, text: str) -> Iterator[Turn]:
        """Read the answers to questions that the model did not wait for. They come as a prompt."""
        replies = as_objects(parse_embedded_json(text_in_tag(text, markup.ANSWERS_TAG)))
        answers = [
            dialogs.answer_fact(reply.get("question"), reply.get("answer")) for reply in replies
        ]
        yield from self.fact_turns(call_id="", facts=answers)


def _is_message(entry: Entry) -> bool:
    """Say whether a record is a message of the conversation, even in a shape that is not known."""
    if entry.is_event:
        return entry.kind == "Plan" or "message" in entry.kind.lower()
    return entry.role is not None and entry.role not in _INSTRUCTION_ROLES


def _is_readable(content: object) -> bool:
    if isinstance(content, str) or content == [] or count_images(content):
        return True
    has_text = any("text" in block for block in as_objects(content))
    return has_text and bool(text_blocks(content))


def _is_marked_as_injected(item: Record) -> bool:
    """Newer versions say where each block of a message comes from, such as `user.text`."""
    details = as_object(item.get("internal_chat_message_metadata_passthrough"))
    kinds = details.get("content_item_kinds")
    return isinstance(kinds, list) and "user.text" not in kinds


def _reply_key(text: str) -> str:
    # The two copies of a reply can differ in white space.
    return text_key("".join(text.split()))
