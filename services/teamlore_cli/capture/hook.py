"""`teamlore hook EVENT`. It always exits 0, and loads as little as it can.

An agent would take a non-zero exit status as an order to keep working, or to drop the prompt.
"""

import itertools
import json
import os
import select
import sys
import time
from pathlib import Path
from typing import NoReturn

from teamlore.common.json_types import JsonObject
from teamlore.common.text import storable
from teamlore.errors import LimitExceeded
from teamlore_cli.agents import all_agents, find_agent
from teamlore_cli.agents.spec import AgentSpec, HookEvent, HookInput, Hooks
from teamlore_cli.capture import hook_notes, repeats
from teamlore_cli.capture.formats import Note
from teamlore_cli.capture.problems import logging_problems
from teamlore_cli.capture.spool import Spool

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
    folder = Path(hook_input.folder or "").expanduser().absolute()
    if "--plugin" in arguments and not _is_set_up(folder):
        return

    note = Note(
        event=agent.hooks.events[event_name],
        folder=str(folder),
        transcript=hook_input.transcript_path,
        session=hook_input.session_id,
        agent=agent.id,
        at=time.time(),
    )
    if text_for_model := _handle(note, hook_input, arguments):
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


def _is_set_up(folder: Path) -> bool:
    # Only the plugin's hooks ask, because they run in every repo.
    from teamlore_cli.setup import presence

    return presence.is_set_up(folder)


def _handle(note: Note, hook_input: HookInput, arguments: list[str]) -> str:
    """Act on an event, and return the text for the agent's model, if there is any."""
    spool = Spool()
    event = note["event"]
    has_answer = event in _EVENTS_WITH_ANSWER
    # A spool that cannot be written must not cost the agent its briefing.
    with logging_problems("hook"):
        # A second note about a transcript is harmless, since the cursor has moved on by then.
        must_run_once = has_answer or not note["transcript"]
        if must_run_once and repeats.is_repeat(spool, note, arguments):
            return ""
        said = hook_input.prompt if event == HookEvent.PROMPT else hook_input.last_reply
        hook_notes.leave(spool, note, said or "")
    if not has_answer:
        return ""

    # Imported here because the other events do not need it.
    from teamlore_cli.capture import context

    if event == HookEvent.SESSION_START:
        return context.at_start(spool, note, hook_input.source)
    return context.for_prompt(spool, note, hook_input.prompt or "")


def _print_reply(reply: JsonObject) -> None:
    line = storable(json.dumps(reply, ensure_ascii=False)) + "\n"
    sys.stdout.buffer.write(line.encode())
    sys.stdout.buffer.flush()
