"""`teamlore hook EVENT`. It uses only the standard library, always exits 0, and never takes long.

An agent would take a non-zero exit status as an order to keep working, or to drop the prompt.
"""

import contextlib
import itertools
import json
import os
import signal
import sys
import time
from pathlib import Path
from typing import NoReturn

from teamlore.common.json_types import JsonObject
from teamlore.common.redaction import redact
from teamlore.common.text import excerpt, storable
from teamlore.local import checkout
from teamlore_cli.agents import all_agents, find_agent
from teamlore_cli.agents.spec import AgentSpec, HookEvent, HookInput, Hooks
from teamlore_cli.capture.formats import Note
from teamlore_cli.capture.problems import log_problem
from teamlore_cli.capture.spool import Spool

_TIMEOUT_SECONDS = 1.0
_MAX_TEXT_CHARS = 100_000


class _OutOfTime(BaseException):
    """Not an `Exception`, so that nothing on the way up catches it."""


def main(arguments: list[str]) -> NoReturn:
    try:
        signal.signal(signal.SIGALRM, _raise_out_of_time)
        signal.setitimer(signal.ITIMER_REAL, _TIMEOUT_SECONDS)
        _run(arguments, deadline=time.monotonic() + _TIMEOUT_SECONDS)
        _cancel_timer()
    except BaseException as error:
        with contextlib.suppress(BaseException):
            _cancel_timer()
            log_problem("hook", error)
    finally:
        # Exit without clean-up, because a thread may still be waiting for the gateway.
        os._exit(0)


def _cancel_timer() -> None:
    signal.setitimer(signal.ITIMER_REAL, 0)


def _raise_out_of_time(*_: object) -> None:
    raise _OutOfTime


def _run(arguments: list[str], deadline: float) -> None:
    payload = _read_payload()
    # Input without any string is not from an agent: every agent sends at least a session id.
    if not any(isinstance(value, str) for value in payload.values()):
        return
    agent = _calling_agent(arguments, payload)
    if agent is None or agent.hooks is None:
        return
    hook_input = agent.hooks.read_input(payload)
    event_name = _event_name(agent.hooks, arguments, hook_input)
    if event_name is None:
        return

    text_for_model = _handle(agent, agent.hooks.events[event_name], hook_input, deadline)
    if text_for_model:
        _print_reply(agent.hooks.write_reply(event_name, text_for_model))


def _read_payload() -> JsonObject:
    if sys.stdin.isatty():
        return {}
    text = sys.stdin.buffer.read().decode("utf-8-sig", "replace").strip()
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


def _handle(agent: AgentSpec, event: HookEvent, hook_input: HookInput, deadline: float) -> str:
    """Act on an event, and return the text for the agent's model, if there is any."""
    spool = Spool()
    note = Note(
        event=event,
        folder=str(Path(hook_input.folder or "").expanduser().absolute()),
        transcript=hook_input.transcript_path,
        session=hook_input.session_id,
        agent=agent.id,
        at=time.time(),
    )
    if event is HookEvent.SESSION_START:
        return _handle_start(spool, note, deadline)
    if event is HookEvent.PROMPT:
        return _handle_prompt(spool, note, _redact_and_shorten(hook_input.prompt), deadline)
    _request_upload(spool, note, _redact_and_shorten(hook_input.last_reply))
    return ""


def _handle_start(spool: Spool, note: Note, deadline: float) -> str:
    # Imported here because it loads the HTTP client, which most hook events do not need.
    from teamlore_cli.capture import context

    return context.at_start(spool, note, deadline)


def _handle_prompt(spool: Spool, note: Note, prompt: str, deadline: float) -> str:
    from teamlore_cli.capture import context

    if not prompt:
        return ""
    if not note["transcript"]:
        # Without a transcript, only this note records the prompt. It is uploaded with the reply.
        note["said"] = prompt
        note["branch"] = checkout.current_branch(note["folder"])
        spool.add_note(note)
    return context.for_prompt(spool, note, prompt, deadline)


def _request_upload(spool: Spool, note: Note, last_reply: str) -> None:
    note["commit"], note["branch"] = _commit_and_branch(note["folder"])
    note["said"] = last_reply
    spool.add_note(note)
    spool.wake_uploader()


def _commit_and_branch(folder: str) -> tuple[str | None, str | None]:
    """Ask git for both at once, since starting it is much of a hook's time."""
    # This prints two lines: the commit's id, and then the branch's name.
    answer = checkout.git(folder, "rev-parse", "HEAD", "--abbrev-ref=loose", "HEAD")
    if answer is None:
        # A new repo has a branch before it has a commit.
        return None, checkout.current_branch(folder)
    commit, _, branch = answer.partition("\n")
    if branch == "HEAD":
        # No branch is checked out.
        return commit, None
    return commit, branch


def _redact_and_shorten(text: str | None) -> str:
    return excerpt(redact(text or ""), _MAX_TEXT_CHARS).strip()


def _print_reply(reply: JsonObject) -> None:
    line = storable(json.dumps(reply, ensure_ascii=False)) + "\n"
    sys.stdout.buffer.write(line.encode())
    sys.stdout.buffer.flush()
