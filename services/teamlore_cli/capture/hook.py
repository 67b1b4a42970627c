"""`teamlore hook EVENT`. It uses only the standard library, always exits 0, and never takes long.

An agent reads another exit status as an order: to go on working, or to drop the prompt.
"""

import contextlib
import json
import os
import signal
import sys
import time
from pathlib import Path
from typing import Any, NoReturn

from teamlore.common.redaction import redact
from teamlore.common.text import excerpt, storable
from teamlore.local import checkout
from teamlore_cli.capture.spool import Spool, log_problem

EVENTS = ("SessionStart", "UserPromptSubmit", "Stop", "PreCompact", "SessionEnd")
_GIVE_UP_SECONDS = 1.0
_SAID_CHARS = 100_000


class _OutOfTime(BaseException):
    pass


def main(arguments: list[str]) -> NoReturn:
    try:
        signal.signal(signal.SIGALRM, _give_up)
        signal.setitimer(signal.ITIMER_REAL, _GIVE_UP_SECONDS)
        _run(arguments, deadline=time.monotonic() + _GIVE_UP_SECONDS)
        signal.setitimer(signal.ITIMER_REAL, 0)
    except BaseException as error:
        with contextlib.suppress(BaseException):
            signal.setitimer(signal.ITIMER_REAL, 0)
            log_problem("hook", error)
    finally:
        # At once: a thread may still be waiting for the gateway.
        os._exit(0)


def _give_up(*_: object) -> None:
    raise _OutOfTime


def _run(arguments: list[str], deadline: float) -> None:
    data = b"" if sys.stdin.isatty() else sys.stdin.buffer.read()
    given = json.loads(data.decode("utf-8-sig", "replace").strip() or "{}", strict=False)
    said = {name: storable(value) for name, value in given.items() if isinstance(value, str)}
    event = next(
        (each for each in (*arguments, said.get("hook_event_name")) if each in EVENTS), None
    )
    if not (event and said):
        return
    spool, folder = Spool(), str(Path(said.get("cwd", "")).expanduser().absolute())
    note: dict[str, Any] = {
        "event": event,
        "folder": folder,
        "transcript": said.get("transcript_path"),
        "session": said.get("session_id"),
        "agent": "codex" if "codex" in arguments or "turn_id" in said else "claude_code",
        "at": time.time(),
    }
    if event in ("Stop", "PreCompact", "SessionEnd"):
        note |= {"commit": checkout.head_commit(folder), "branch": checkout.current_branch(folder)}
        spool.add_note(note | {"said": _kept(said.get("last_assistant_message", ""))})
        spool.wake_uploader()
        return

    from teamlore_cli.capture import context

    if event == "SessionStart":
        text = context.at_start(spool, note, deadline)
    else:
        prompt = _kept(said.get("prompt", ""))
        if prompt and not note["transcript"]:
            # Nothing else will record it. The next Stop sends it.
            spool.add_note(note | {"said": prompt, "branch": checkout.current_branch(folder)})
        text = context.for_prompt(spool, note, prompt, deadline)
    if text:
        answer = {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}
        sys.stdout.buffer.write(storable(json.dumps(answer, ensure_ascii=False)).encode() + b"\n")
        sys.stdout.buffer.flush()


def _kept(text: str) -> str:
    return excerpt(redact(text), _SAID_CHARS).strip()
