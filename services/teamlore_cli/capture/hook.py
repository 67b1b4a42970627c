"""`teamlore hook EVENT`. It always exits 0, and loads as little as it can.

An agent would take a non-zero exit status as an order to keep working, or to drop the prompt.
"""

import itertools
import json
import os
import select
import sys
import time
from typing import NoReturn

from teamlore.common.json_types import JsonObject
from teamlore.common.text import storable
from teamlore.errors import LimitExceeded
from teamlore_cli.agents import all_agents, find_agent
from teamlore_cli.agents.spec import AgentSpec, HookEvent, HookInput, Hooks
from teamlore_cli.capture import hook_notes
from teamlore_cli.capture.formats import Note
from teamlore_cli.capture.problems import logging_problems

_INPUT_WAIT_SECONDS = 5
_INPUT_BLOCK_BYTES = 64 * 1024
_MAX_INPUT_MEGABYTES = 64
_EVENTS_WITH_ANSWER = (HookEvent.SESSION_START, HookEvent.PROMPT)


def main(arguments: list[str]) -> NoReturn:
    try:
        with logging_problems("hook"):
            _run(arguments)
    finally:
        # Exit without clean-up, because a thread may still be waiting for the gateway.
        os._exit(0)


def _run(arguments: list[str]) -> None:
    payload = _read_payload()
    # Input without any string is not from an agent: every agent sends at least a session id.
    if not any(isinstance(value, str) for value in payload.values()):
        return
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
    # Most calls end here. If two hook files fire, the second note finds no new turns.
    if note["event"] not in _EVENTS_WITH_ANSWER and note["transcript"]:
        hook_notes.leave(note, hook_input.last_reply or "")
        return
    if text_for_model := _handle_once(note, hook_input, arguments, payload.get("timestamp")):
        _print_reply(agent.hooks.write_reply(event_name, text_for_model))


def _read_payload() -> JsonObject:
    if sys.stdin.isatty():
        return {}
    data = bytearray()
    # An alarm would also end a hook that has its input, and only waits for a processor.
    while select.select([sys.stdin], [], [], _INPUT_WAIT_SECONDS)[0]:
        block = os.read(sys.stdin.fileno(), _INPUT_BLOCK_BYTES)
        if not block:
            break
        data += block
        if len(data) > _MAX_INPUT_MEGABYTES * 1024 * 1024:
            raise LimitExceeded(f"The hook's input is over {_MAX_INPUT_MEGABYTES} MB.")
    text = data.decode("utf-8-sig", "replace").strip()
    # `strict=False` allows raw newlines and other control characters inside strings.
    payload: JsonObject = json.loads(text or "{}", strict=False)
    return payload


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


def _handle_once(note: Note, hook_input: HookInput, arguments: list[str], stamp: object) -> str:
    """Act on an event unless another hook file has. Return the text for the agent's model."""
    from teamlore_cli.capture import conversations, repeats
    from teamlore_cli.capture.spool import Spool

    spool = Spool()
    is_prompt = note["event"] == HookEvent.PROMPT
    said = (hook_input.prompt if is_prompt else hook_input.last_reply) or ""
    # A spool that cannot be written must not cost the agent its briefing.
    with logging_problems("hook"):
        if repeats.is_repeat(spool, note, arguments, stamp):
            return ""
        if is_prompt and note["transcript"]:
            # The prompt is read from the transcript, together with the reply.
            conversations.remember(spool, note)
        else:
            hook_notes.leave(note, said)

    from teamlore_cli.capture import context

    if is_prompt:
        return context.for_prompt(spool, note, said)
    if note["event"] == HookEvent.SESSION_START:
        return context.at_start(spool, note, hook_input.source)
    return ""


def _print_reply(reply: JsonObject) -> None:
    line = storable(json.dumps(reply, ensure_ascii=False)) + "\n"
    sys.stdout.buffer.write(line.encode())
    sys.stdout.buffer.flush()
