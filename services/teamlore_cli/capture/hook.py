"""`teamlore hook EVENT`. It always exits 0, and loads as little as it can.

An agent would take a non-zero exit status as an order to keep working, or to drop the prompt.

A hook runs after every command and every edit, and mostly has nothing to say. The modules that
find that out do without `typing`, which alone takes half as long to load as Python takes to start.
"""

from __future__ import annotations

import json
import os
import select
import sys

from teamlore.errors import LimitExceeded
from teamlore_cli.capture.problems import logging_problems

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from teamlore.common.json_types import JsonObject

_INPUT_WAIT_SECONDS = 5
_INPUT_BLOCK_BYTES = 64 * 1024
_MAX_INPUT_MEGABYTES = 64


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
    question = None
    if "tool_name" in payload:
        from teamlore_cli.capture import tool_questions

        question = tool_questions.raised_by(payload)
        if question is None:
            return

    from teamlore_cli.capture import hook_events

    hook_events.handle(arguments, payload, question)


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
