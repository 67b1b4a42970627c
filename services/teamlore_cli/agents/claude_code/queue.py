"""Follow the prompts that a person types while the agent works.

Each is logged as a `queue-operation`. If it waits for the end of the answer, an ordinary prompt
repeats it. If the model gets it earlier, a `queued_command` repeats it, or nothing does.
"""

import re

from teamlore.common.redaction import redact
from teamlore.common.text import storable
from teamlore_cli.agents.claude_code.state import ClaudeCodeState, QueuedPrompt
from teamlore_cli.capture.transcripts.records import Record, text_blocks
from teamlore_cli.capture.transcripts.typed_text import typed_text

# A command gets a record of its own when it runs. This does not match a path such as `/src/a.py`.
_SLASH_COMMAND = re.compile(r"/[\w:-]+(?:\s|$)")


def note_operation(state: ClaudeCodeState, record: Record) -> None:
    operation = record.get("operation")
    if operation == "enqueue":
        text = _redacted(typed_text(text_blocks(record.get("content"))))
        if text and not _SLASH_COMMAND.match(text):
            state.queue.append(QueuedPrompt(text=text, time=state.time))
    elif operation == "dequeue":
        state.is_dequeuing = True
    elif operation == "remove":
        for prompt in state.queue:
            prompt.is_delivered = True
    elif operation == "popAll":
        state.recalled += [prompt for prompt in state.queue if not prompt.is_delivered]
        state.queue = [prompt for prompt in state.queue if prompt.is_delivered]


def note_result(state: ClaudeCodeState, *, was_refused: bool) -> None:
    """Settle the recalled prompts. They went back into the editor, or else came with a refusal."""
    if was_refused:
        for prompt in state.recalled:
            prompt.is_delivered = True
        state.queue += state.recalled
    state.recalled = []


def drop_repeated(state: ClaudeCodeState, typed: str) -> str | None:
    """Forget the queued prompts that this prompt repeats, and return when it was typed."""
    if not state.queue:
        return state.time
    text = _redacted(typed)
    times = [prompt.time for prompt in state.queue if prompt.text == text]
    # One prompt may join several.
    remaining = [prompt for prompt in state.queue if prompt.text not in text]
    if state.is_dequeuing and remaining == state.queue:
        # It is the oldest in other words, for example with a paste expanded.
        remaining = remaining[1:]
    state.queue = remaining
    return times[0] if times else state.time


def take_delivered(state: ClaudeCodeState) -> list[QueuedPrompt]:
    delivered = [prompt for prompt in state.queue if prompt.is_delivered]
    state.queue = [prompt for prompt in state.queue if not prompt.is_delivered]
    return delivered


def take_before_prompt(state: ClaudeCodeState) -> list[QueuedPrompt]:
    """Take the prompts that precede an ordinary one, which has just set `state.time`."""
    if not state.is_dequeuing:
        for prompt in state.queue:
            # A prompt can be logged after one that was queued behind it.
            if (prompt.time or "") < (state.time or ""):
                prompt.is_delivered = True
    return take_delivered(state)


def _redacted(text: str) -> str:
    return redact(storable(text)).strip()
