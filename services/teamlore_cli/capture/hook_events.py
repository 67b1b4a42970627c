"""Act on an agent's event: leave a note for the uploader, and answer if there is anything to say.

Each event loads only what it needs, because the agent waits.
"""

import itertools
import json
import os
import sys
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING

from teamlore.common.json_types import JsonObject
from teamlore.common.text import storable
from teamlore_cli.agents import all_agents, find_agent
from teamlore_cli.agents.spec import AgentSpec, HookEvent, HookInput, Hooks
from teamlore_cli.capture import hook_notes
from teamlore_cli.capture.control import hook_consent
from teamlore_cli.capture.control.state import State
from teamlore_cli.capture.formats import Note
from teamlore_cli.capture.problems import logging_problems

if TYPE_CHECKING:
    from teamlore_cli.capture.tool_questions import Question
    from teamlore_cli.capture.uses import Remark

_EVENTS_WITH_ANSWER = (HookEvent.SESSION_START, HookEvent.PROMPT)


def handle(arguments: list[str], payload: JsonObject, question: "Question | None") -> None:
    """Handle a hook's input. `question` is what its tool call raises, if it is about one."""
    agent = _calling_agent(arguments, payload)
    if agent is None or agent.hooks is None:
        return
    hook_input = agent.hooks.read_input(payload)
    if hook_input is None:
        return
    event_name = _event_name(agent.hooks, arguments, hook_input)
    if event_name is None:
        return
    folder = os.path.abspath(os.path.expanduser(hook_input.folder or ""))  # noqa: PTH100, PTH111
    if "--plugin" in arguments and not _is_set_up(folder):
        return

    note = Note(
        event=agent.hooks.events[event_name],
        folder=folder,
        transcript=hook_input.transcript_path,
        session=hook_input.session_id,
        agent=agent.id,
        at=time.time(),
    )
    is_subagent = bool(payload.get("agent_id"))
    consent = hook_consent.for_hook(note, hook_input.source, is_subagent=is_subagent)
    if not consent.may_send:
        hook_input = hook_input._replace(prompt=None, last_reply=None)
        question = None

    with ExitStack() as after_reply:
        remark = None
        notice = None
        if note["event"] == HookEvent.TOOL:
            remark = _after_tool(note, question, consent.state)
        elif note["event"] not in _EVENTS_WITH_ANSWER and note["transcript"]:
            # If two hook files fire, the second note finds no new turns.
            hook_notes.leave(note, hook_input.last_reply or "", consent.state.exclusions)
        elif not _is_repeat(note, arguments, payload.get("timestamp")):
            remark = _act(note, hook_input, consent.state, after_reply)
            if note["event"] == HookEvent.SESSION_START:
                notice = _due_notice(note, consent.state)
        if note["event"] == HookEvent.BEFORE_COMPACTION:
            _forget_what_was_told(note)
        _answer(agent.hooks, event_name, remark, notice)
        if remark and consent.may_send:
            _log_uses(note, remark)


def _calling_agent(arguments: list[str], payload: JsonObject) -> AgentSpec | None:
    """Return the agent that `--agent` names, or one that recognises the input, or the default."""
    for option, value in itertools.pairwise(arguments):
        if option == "--agent":
            return find_agent(value)

    default_agent = None
    for agent in all_agents():
        if agent.hooks is None:
            continue
        if agent.hooks.recognises_input and agent.hooks.recognises_input(payload):
            return agent
        if agent.hooks.is_default:
            default_agent = agent
    return default_agent


def _event_name(hooks: Hooks, arguments: list[str], hook_input: HookInput) -> str | None:
    """Return the agent's name for the event, or None if teamlore does not act on it."""
    for name in [*arguments, hook_input.event_name]:
        if name in hooks.events:
            return name
    return None


def _is_set_up(folder: str) -> bool:
    # Only the plugin's hooks ask, because they run in every repo.
    from pathlib import Path

    from teamlore_cli.setup import presence

    return presence.is_set_up(Path(folder))


def _after_tool(note: Note, question: "Question | None", state: State) -> "Remark | None":
    from teamlore_cli.capture import tool_context

    return tool_context.answer(note, question, state) if question else None


def _is_repeat(note: Note, arguments: list[str], stamp: object) -> bool:
    """Say whether another hook file has acted on this event."""
    from teamlore_cli.capture import repeats
    from teamlore_cli.capture.spool import Spool

    with logging_problems("hook"):
        return repeats.is_repeat(Spool(), note, arguments, stamp)
    return False


def _act(
    note: Note, hook_input: HookInput, state: State, after_reply: ExitStack
) -> "Remark | None":
    from teamlore_cli.capture.spool import Spool

    spool = Spool()
    is_prompt = note["event"] == HookEvent.PROMPT
    is_start = note["event"] == HookEvent.SESSION_START
    said = (hook_input.prompt if is_prompt else hook_input.last_reply) or ""
    # A spool that cannot be written must not cost the agent its briefing.
    with logging_problems("hook"):
        if is_prompt and note["transcript"]:
            from teamlore_cli.capture import conversations

            # The prompt is read from the transcript, together with the reply.
            conversations.remember(spool, note)
        elif is_start and hook_input.source not in hook_notes.SOURCES_THAT_CONTINUE:
            # No turn of a new conversation waits for the uploader, so the answer comes first.
            after_reply.enter_context(hook_notes.completing(spool, note))
        else:
            hook_notes.leave(note, said, state.exclusions)

    from teamlore_cli.capture import context

    if is_prompt:
        return context.for_prompt(note, said, state)
    if is_start:
        return context.at_start(spool, note, hook_input.source, state)
    return None


def _due_notice(note: Note, state: State) -> str | None:
    from teamlore_cli.capture import first_notice

    with logging_problems("hook"):
        return first_notice.take(note["folder"], state)
    return None


def _answer(hooks: Hooks, event_name: str, remark: "Remark | None", notice: str | None) -> None:
    """Print the remark for the model, and the notice for the person."""
    reply = hooks.write_reply(event_name, remark.text if remark else "")
    if notice and hooks.add_notice:
        for message in hooks.add_notice(reply, notice):
            _print_reply(message)
    elif remark:
        _print_reply(reply)


def _forget_what_was_told(note: Note) -> None:
    # Not every agent announces a new start after a compaction.
    from teamlore_cli.capture.told import Told

    Told(str(note["session"])).forget()


def _log_uses(note: Note, remark: "Remark") -> None:
    from teamlore_cli.capture import uses
    from teamlore_cli.capture.spool import Spool

    uses.log(Spool(), note, remark)


def _print_reply(reply: JsonObject) -> None:
    line = storable(json.dumps(reply, ensure_ascii=False)) + "\n"
    sys.stdout.buffer.write(line.encode())
    sys.stdout.buffer.flush()
