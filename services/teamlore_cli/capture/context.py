"""What a hook tells the agent: the briefing at the start, and reminders with a prompt."""

import threading
import time
from collections.abc import Callable
from typing import Any

from teamlore.common import injection, limits
from teamlore.common.home import read_json_object
from teamlore.common.text import duration, one_line
from teamlore.errors import Unavailable
from teamlore.local import checkout, freshness
from teamlore.local.connection import Connection
from teamlore_cli.capture import briefings
from teamlore_cli.capture.spool import Spool, log_problem

Note = dict[str, Any]

# What is left for git and the cache after the gateway has had its time.
_RESERVED_SECONDS = 0.3
_PROMPT_CHARS = min(2_000, limits.QUERY_CHARS)
_REMINDERS_KEPT = 200
_UNSENT_FILES_READ = 5


def at_start(spool: Spool, note: Note, deadline: float) -> str:
    folder = note["folder"]
    repo, branch = checkout.repo_key(folder), checkout.current_branch(folder)
    # After a compaction, the agent no longer has them.
    spool.forget("reminded", str(note["session"]))
    unsent, parts = _unsent(spool, repo, folder), []
    briefing = _by(deadline, lambda: briefings.refresh(spool, _connection(), repo, branch))
    if briefing is None:
        # This also starts an embedded gateway, for the rest of the conversation.
        spool.add_note(note | {"branch": branch})
        if kept := briefings.cached(spool, repo, branch):
            briefing = kept["briefing"]
            other = f" for branch {kept['branch']}" if kept["branch"] not in (None, branch) else ""
            age = duration(time.time() - kept["at"])
            parts.append(f"The gateway did not answer. This briefing was cached{other} {age} ago.")
    if not spool.is_empty():
        spool.wake_uploader()
    if briefing and briefing["trace"]:
        parts.append(freshness.marked(briefing, checkout.top_level(folder))["text"])
    elif not unsent:
        return ""
    else:
        parts = []
    return injection.wrapped("\n\n".join(parts + unsent))


def for_prompt(spool: Spool, note: Note, prompt: str, deadline: float) -> str:
    if not prompt:
        return ""
    folder, session = note["folder"], str(note["session"])
    shown = (spool.kept("reminded", session) or {}).get("ids", [])
    asked = {
        "scopeKey": checkout.repo_key(folder),
        "query": prompt[:_PROMPT_CHARS],
        "excludeIds": shown,
        "withMarks": True,
    }
    found = _by(deadline, lambda: _connection().post("/v1/get_reminders", asked)["result"])
    if not (found and found["memoryIds"]):
        return ""
    spool.keep("reminded", session, {"ids": [*shown, *found["memoryIds"]][-_REMINDERS_KEPT:]})
    return injection.wrapped(freshness.marked(found, checkout.top_level(folder))["text"])


def _connection() -> Connection:
    return Connection(as_agent=True, starts_gateway=False)


def _by(deadline: float, ask: Callable[[], Any]) -> Any:
    """None if it fails or is late. In a thread, since no timeout covers a name look-up."""
    answers = []

    def run() -> None:
        try:
            answers.append(ask())
        except Unavailable:
            pass
        except Exception as error:
            log_problem("hook", error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(deadline - _RESERVED_SECONDS - time.monotonic())
    return answers[0] if answers else None


def _unsent(spool: Spool, repo: str, folder: str) -> list[str]:
    """The last request and reply in this repo that no briefing can know of yet."""
    last: dict[str, str] = {}
    for path in spool.waiting("outbox")[-_UNSENT_FILES_READ:]:
        arguments = (read_json_object(path) or {}).get("arguments", {})
        if arguments.get("scopeKey") == repo:
            last |= {event["role"]: event["content"] for event in arguments.get("events", [])}
    for path in spool.waiting("notes")[-_UNSENT_FILES_READ:]:
        note = read_json_object(path) or {}
        if note.get("folder") == folder and note.get("event") == "Stop" and note.get("said"):
            last = {"assistant": note["said"]}
    labels = {"user": "Last request", "assistant": "Last reply"}
    lines = [f"- {labels[role]}: {one_line(last[role], 700)}" for role in labels if role in last]
    return ["\n".join(["## Newer work on this machine, not uploaded yet", *lines])] if lines else []
