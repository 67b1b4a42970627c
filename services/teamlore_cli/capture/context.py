"""What a hook tells the agent: the briefing at the start, and reminders with a prompt."""

import threading
import time
from collections.abc import Callable

from teamlore.common import injection, limits
from teamlore.common.home import read_json_object
from teamlore.common.json_types import JsonObject
from teamlore.common.text import duration, one_line
from teamlore.errors import Unavailable
from teamlore.local import checkout, freshness
from teamlore.local.connection import Connection
from teamlore_cli.agents.spec import HookEvent
from teamlore_cli.capture import briefings
from teamlore_cli.capture.formats import CachedBriefing, Note
from teamlore_cli.capture.problems import log_problem
from teamlore_cli.capture.spool import Spool

# The gateway must answer this long before the hook's deadline, to leave time for git and the cache.
_RESERVED_SECONDS = 0.3
_MAX_QUERY_CHARS = min(2_000, limits.QUERY_CHARS)
_MAX_SHOWN_IDS = 200
_MAX_UNSENT_FILES = 5
_UNSENT_TEXT_CHARS = 700
_UNSENT_LABELS = {"user": "Last request", "assistant": "Last reply"}


def at_start(spool: Spool, note: Note, deadline: float) -> str:
    """Return the briefing for a conversation that starts, or "" if there is nothing to tell."""
    folder = note["folder"]
    repo = checkout.repo_key(folder)
    branch = checkout.current_branch(folder)
    # After a compaction, the agent no longer has the reminders that it was shown.
    spool.forget("reminded", str(note["session"]))
    unsent_section = _unsent_section(spool, repo, folder)

    cached = None
    briefing = _fetch_before(
        deadline, lambda: briefings.refresh(spool, _connection(), repo, branch)
    )
    if briefing is None:
        # Leave a note, so that the uploader starts the embedded gateway and refreshes the cache.
        note["branch"] = branch
        spool.add_note(note)
        cached = briefings.cached(spool, repo, branch)
        briefing = cached["briefing"] if cached else None
    if not spool.is_empty():
        spool.wake_uploader()

    sections = []
    # `trace` lists the briefing's sections. If it is empty, there is nothing to tell.
    if briefing and briefing["trace"]:
        if cached:
            sections.append(_cache_notice(cached, branch))
        sections.append(_with_file_marks(briefing, folder))
    if unsent_section:
        sections.append(unsent_section)
    if not sections:
        return ""
    return injection.wrap("\n\n".join(sections))


def for_prompt(spool: Spool, note: Note, prompt: str, deadline: float) -> str:
    """Return the memories relevant to a prompt that this session has not been shown yet."""
    folder = note["folder"]
    session = str(note["session"])
    reminded = spool.load("reminded", session) or {}
    shown_ids = reminded.get("ids", [])
    arguments = {
        "scopeKey": checkout.repo_key(folder),
        "query": prompt[:_MAX_QUERY_CHARS],
        "excludeIds": shown_ids,
        "withMarks": True,
    }
    reminders = _fetch_before(
        deadline, lambda: _connection().post("/v1/get_reminders", arguments)["result"]
    )
    if not reminders or not reminders["memoryIds"]:
        return ""

    shown_ids = [*shown_ids, *reminders["memoryIds"]]
    spool.save("reminded", session, {"ids": shown_ids[-_MAX_SHOWN_IDS:]})
    return injection.wrap(_with_file_marks(reminders, folder))


def _connection() -> Connection:
    return Connection(as_agent=True, starts_gateway=False)


def _fetch_before(deadline: float, fetch: Callable[[], JsonObject]) -> JsonObject | None:
    """Return what `fetch` returns, or None if it fails or is late.

    It runs in a thread, because socket timeouts do not cover a DNS lookup.
    """
    result = None

    def run() -> None:
        nonlocal result
        try:
            result = fetch()
        except Unavailable:
            pass
        except Exception as error:
            log_problem("hook", error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(deadline - _RESERVED_SECONDS - time.monotonic())
    return result


def _with_file_marks(briefing: JsonObject, folder: str) -> str:
    """Return a briefing's text, marked with whether each cited file has changed here."""
    text: str = freshness.with_file_states(briefing, checkout.top_level(folder))["text"]
    return text


def _cache_notice(cached: CachedBriefing, branch: str | None) -> str:
    when = f"{duration(time.time() - cached['at'])} ago"
    if cached["branch"] not in (None, branch):
        when = f"for branch {cached['branch']} {when}"
    return f"The gateway did not answer. This briefing was cached {when}."


def _unsent_section(spool: Spool, repo: str, folder: str) -> str:
    """Describe the last request and reply in this repo that have not been uploaded yet."""
    texts_by_role = _last_texts_in_outbox(spool, repo)
    # A reply in a note is newer than the outbox, so the outbox's request is dropped as unrelated.
    if reply := _last_reply_in_notes(spool, folder):
        texts_by_role = {"assistant": reply}

    lines = [
        f"- {label}: {one_line(texts_by_role[role], _UNSENT_TEXT_CHARS)}"
        for role, label in _UNSENT_LABELS.items()
        if role in texts_by_role
    ]
    if not lines:
        return ""
    return "\n".join(["## Newer work on this machine, not uploaded yet", *lines])


def _last_texts_in_outbox(spool: Spool, repo: str) -> dict[str, str]:
    texts_by_role = {}
    for path in spool.waiting("outbox")[-_MAX_UNSENT_FILES:]:
        request = read_json_object(path) or {}
        arguments = request.get("arguments", {})
        if arguments.get("scopeKey") == repo:
            for event in arguments.get("events", []):
                texts_by_role[event["role"]] = event["content"]
    return texts_by_role


def _last_reply_in_notes(spool: Spool, folder: str) -> str | None:
    reply = None
    for path in spool.waiting("notes")[-_MAX_UNSENT_FILES:]:
        note = read_json_object(path) or {}
        is_reply_here = note.get("event") == HookEvent.REPLY and note.get("folder") == folder
        if is_reply_here and note.get("said"):
            reply = note["said"]
    return reply
