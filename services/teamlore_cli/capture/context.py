"""What a hook tells the agent: the briefing at the start, and reminders with a prompt.

Each slow step has a time limit of its own. When one is late, the hook answers with what it has.
"""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from teamlore.common import injection, limits
from teamlore.common.json_types import JsonObject
from teamlore.common.text import duration
from teamlore.errors import Unavailable
from teamlore.local import checkout, freshness
from teamlore_cli.capture import briefings, unsent
from teamlore_cli.capture.formats import CachedBriefing, Note
from teamlore_cli.capture.problems import logging_problems
from teamlore_cli.capture.spool import Spool

if TYPE_CHECKING:
    from teamlore.local.connection import Connection

_Result = TypeVar("_Result")

# These count from the hook's start. Older set-ups have the agent kill a hook after 3 seconds.
_OWN_TURNS_SECONDS = 0.7
_BRIEFING_SECONDS = 1.5
_BRIEFING_WITHOUT_CACHE_SECONDS = 2.3
_REMINDERS_SECONDS = 0.8
# This counts from the gateway's answer.
_FILE_MARKS_SECONDS = 0.4
_POLL_SECONDS = 0.05
_SOURCES_THAT_CONTINUE = ("compact", "resume")
_MAX_QUERY_CHARS = min(2_000, limits.QUERY_CHARS)
_MAX_SHOWN_IDS = 200


def at_start(spool: Spool, note: Note, source: str | None) -> str:
    """Return the briefing for a conversation that starts, or "" if there is nothing to tell."""
    folder = note["folder"]
    repo = checkout.repo_key(folder)
    branch = checkout.current_branch(folder)
    cached = briefings.cached(spool, repo, branch)
    with logging_problems("hook"):
        # After a compaction, the agent no longer has the reminders that it was shown.
        spool.forget("reminded", str(note["session"]))

    own_session = None
    if source in _SOURCES_THAT_CONTINUE and note["session"]:
        own_session = unsent.session_id_of(note)
        while _seconds_left(note, _OWN_TURNS_SECONDS) > 0 and unsent.has_turns(spool, note):
            time.sleep(_POLL_SECONDS)
    unsent_section = unsent.section(spool, repo, folder)

    time_limit = _BRIEFING_SECONDS if cached else _BRIEFING_WITHOUT_CACHE_SECONDS
    briefing = _within(
        _seconds_left(note, time_limit),
        lambda: _fetch_briefing(folder, repo, branch, own_session),
    )
    sections = []
    # `trace` lists the briefing's sections. If it is empty, there is nothing to tell.
    if briefing and briefing["trace"]:
        sections.append(_marked_text(briefing, folder))
    elif briefing is None and cached and cached["briefing"]["trace"]:
        sections.append(_cache_notice(cached, branch))
        sections.append(_marked_text(cached["briefing"], folder))
    if unsent_section:
        sections.append(unsent_section)
    if not sections:
        return ""
    return injection.wrap("\n\n".join(sections))


def for_prompt(spool: Spool, note: Note, prompt: str) -> str:
    """Return the memories relevant to a prompt that this session has not been shown yet."""
    if not prompt.strip():
        return ""
    folder = note["folder"]
    session = str(note["session"])
    reminded = spool.load("reminded", session) or {}
    shown_ids = reminded.get("ids", [])
    reminders = _within(
        _seconds_left(note, _REMINDERS_SECONDS),
        lambda: _fetch_reminders(folder, prompt, shown_ids),
    )
    if not reminders or not reminders["memoryIds"]:
        return ""

    shown_ids = [*shown_ids, *reminders["memoryIds"]]
    spool.save("reminded", session, {"ids": shown_ids[-_MAX_SHOWN_IDS:]})
    return injection.wrap(_marked_text(reminders, folder))


def _fetch_briefing(
    folder: str, repo: str, branch: str | None, own_session: str | None
) -> JsonObject:
    """Fetch the repo's briefing or, if that is empty, the one under the checkout's former key."""
    from teamlore.local import former_work

    connection = _connection()
    briefing = briefings.fetch(connection, repo, branch, own_session)
    if briefing["trace"]:
        return briefing
    key = former_work.find(connection, folder, repo).key_to_resume
    if key == repo:
        return briefing
    return briefings.fetch(connection, key, branch, own_session)


def _fetch_reminders(folder: str, prompt: str, shown_ids: list[str]) -> JsonObject:
    from teamlore.common.redaction import redact

    arguments = {
        "scopeKey": checkout.repo_key(folder),
        "query": redact(prompt).strip()[:_MAX_QUERY_CHARS],
        "excludeIds": shown_ids,
        "withMarks": True,
    }
    reminders: JsonObject = _connection().post("/v1/get_reminders", arguments)["result"]
    return reminders


def _connection() -> "Connection":
    # Imported here, so that the slow import counts against the gateway's time limit.
    from teamlore.local.connection import Connection

    return Connection(as_agent=True, starts_gateway=False)


def _seconds_left(note: Note, time_limit: float) -> float:
    return note["at"] + time_limit - time.time()


def _within(seconds: float, work: Callable[[], _Result]) -> _Result | None:
    """Return what `work` returns, or None if it fails or is late.

    It runs in a thread, because socket timeouts do not cover a DNS lookup.
    """
    if seconds <= 0:
        return None
    result = None

    def run() -> None:
        nonlocal result
        with logging_problems("hook"), contextlib.suppress(Unavailable):
            result = work()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(seconds)
    return result


def _marked_text(briefing: JsonObject, folder: str) -> str:
    """Return a briefing's text. If there is time, mark whether each cited file has changed here."""
    marked = _within(
        _FILE_MARKS_SECONDS,
        lambda: freshness.with_file_states(briefing, checkout.top_level(folder)),
    )
    text: str = (marked or briefing)["text"]
    return text


def _cache_notice(cached: CachedBriefing, branch: str | None) -> str:
    when = f"{duration(time.time() - cached['at'])} ago"
    if cached["branch"] not in (None, branch):
        when = f"for branch {cached['branch']} {when}"
    return f"The gateway did not answer. This briefing was cached {when}."
