"""What a hook tells the agent: the briefing at the start, and reminders with a prompt.

Each slow step has a time limit of its own. When one is late, the hook answers with what it has.
"""

import importlib
import time

from teamlore.common import injection, limits
from teamlore.common.json_types import JsonObject
from teamlore.common.lessons import Moment
from teamlore.common.text import duration
from teamlore.local import checkout
from teamlore.local.checkout import Branches
from teamlore_cli.capture import asking, briefings, cues, new_tasks, places, unsent, work_cues
from teamlore_cli.capture.asking import seconds_left, within
from teamlore_cli.capture.briefings import Continued
from teamlore_cli.capture.control.choices import Mode
from teamlore_cli.capture.control.state import State
from teamlore_cli.capture.formats import CachedBriefing, Note, session_id_of
from teamlore_cli.capture.hook_notes import SOURCES_THAT_CONTINUE
from teamlore_cli.capture.places import Place
from teamlore_cli.capture.problems import logging_problems
from teamlore_cli.capture.spool import Spool
from teamlore_cli.capture.told import Told
from teamlore_cli.capture.uses import Remark

# These count from the hook's start. Older set-ups have the agent kill a hook after 3 seconds.
_OWN_TURNS_SECONDS = 0.7
_BRIEFING_SECONDS = 1.5
_BRIEFING_WITHOUT_CACHE_SECONDS = 2.3
_REMINDERS_SECONDS = 0.8
# This counts from the gateway's answer.
_CHECK_SECONDS = 0.5
_POLL_SECONDS = 0.05
_MAX_QUERY_CHARS = min(2_000, limits.QUERY_CHARS)


def at_start(spool: Spool, note: Note, source: str | None, state: State) -> Remark | None:
    """Return the briefing for a conversation that starts, if there is anything to tell."""
    folder = note["folder"]
    branches = checkout.branches(folder)
    place = places.of_folder(folder, branches)
    place = place._replace(
        branch=state.exclusions.clean_branch(place.branch), is_private=state.mode is Mode.PRIVATE
    )
    repo = place.repo
    # The uploader caches the briefing for the note's branch.
    note["branch"] = place.branch
    cached = briefings.cached(spool, place)
    cues_refresh = None
    # The uploader refreshes them too, but perhaps not before the first tool call.
    if not cues.are_cached(folder, repo):
        cues_refresh = asking.Background(lambda: cues.refresh(asking.connection(), repo, folder))
    if root := cues.root_of(folder):
        with logging_problems("hook"):
            work_cues.distrust(root)

    continued = None
    if source in SOURCES_THAT_CONTINUE and note["session"]:
        told_ids = Told(str(note["session"])).memory_ids() if source == "resume" else None
        continued = Continued(session_id_of(note), told_ids)
        while seconds_left(note, _OWN_TURNS_SECONDS) > 0 and unsent.has_turns(spool, note):
            time.sleep(_POLL_SECONDS)
    unsent_section = unsent.section(spool, repo, folder)

    time_limit = _BRIEFING_SECONDS if cached else _BRIEFING_WITHOUT_CACHE_SECONDS
    briefing = _briefing_in_time(note, time_limit, place, continued)
    sections = []
    # `trace` lists the briefing's sections. If it is empty, there is nothing to tell.
    if briefing is None and cached and cached["briefing"]["trace"]:
        briefing = cached["briefing"]
        sections.append(_cache_notice(cached, place.branch))
    memory_ids = []
    if briefing and briefing["trace"]:
        sections.append(_checked_text(briefing, folder, branches))
        # An older gateway does not list them.
        memory_ids = briefing.get("printedIds", [])
    if unsent_section:
        sections.append(unsent_section)

    _start_what_is_told(note, source, memory_ids)
    if cues_refresh:
        cues_refresh.wait(seconds_left(note, time_limit))
    if not sections:
        return None
    return Remark(injection.wrap("\n\n".join(sections)), repo, Moment.START, memory_ids)


def for_prompt(note: Note, prompt: str, state: State) -> Remark | None:
    """Return the memories that bear on a new task, and that the conversation was not told yet."""
    cues.keep_fresh(note["folder"])
    if not new_tasks.sets_a_task(prompt):
        return None
    told = Told(str(note["session"]))
    answer = within(
        seconds_left(note, _REMINDERS_SECONDS),
        lambda: _fetch_reminders(note["folder"], prompt, told.memory_ids(), state),
    )
    if answer is None:
        return None
    repo, reminders = answer
    if not reminders["memoryIds"]:
        return None
    told.add_memories(reminders["memoryIds"])
    text = injection.wrap(_checked_text(reminders, note["folder"]))
    return Remark(text, repo, Moment.TASK, reminders["memoryIds"])


def _start_what_is_told(note: Note, source: str | None, memory_ids: list[str]) -> None:
    told = Told(str(note["session"]))
    # A disk that cannot be written must not cost the agent its briefing.
    with logging_problems("hook"):
        # Only a conversation that is resumed still holds what it was told before.
        if source != "resume":
            told.forget()
        told.add_memories(memory_ids)


def _briefing_in_time(
    note: Note, time_limit: float, place: Place, continued: Continued | None
) -> JsonObject | None:
    if seconds_left(note, time_limit) <= 0:
        return None
    # What the request needs is loaded first, and what its answer needs while the gateway works.
    importlib.import_module("teamlore.local.connection")
    fetching = asking.Background(lambda: _fetch_briefing(note["folder"], place, continued))
    importlib.import_module("teamlore.local.checked_briefing")
    return fetching.wait(seconds_left(note, time_limit))


def _fetch_briefing(folder: str, place: Place, continued: Continued | None) -> JsonObject:
    """Fetch the repo's briefing or, if that is empty, the one under the checkout's former key."""
    connection = asking.connection()
    briefing = briefings.fetch(connection, place, continued)
    if briefing["trace"]:
        return briefing

    from teamlore.local import former_work

    key = former_work.find(connection, folder, place.repo).key_to_resume
    if key == place.repo:
        return briefing
    return briefings.fetch(connection, place._replace(repo=key), continued)


def _fetch_reminders(
    folder: str, prompt: str, told_ids: list[str], state: State
) -> tuple[str, JsonObject]:
    """Return the checkout's repo, and the reminders from it."""
    from teamlore.common.redaction import redact_edges

    repo = checkout.repo_key(folder)
    query = redact_edges(state.exclusions.clean(prompt).strip(), _MAX_QUERY_CHARS)
    arguments = {
        **state.scope,
        "scopeKey": repo,
        "query": query.strip()[:_MAX_QUERY_CHARS],
        "excludeIds": told_ids,
        "withMarks": True,
    }
    return repo, asking.call("get_reminders", arguments)


def _checked_text(briefing: JsonObject, folder: str, branches: Branches | None = None) -> str:
    """Return a briefing's text. If there is time, check it against the checkout first."""
    from teamlore.local import checked_briefing

    root = cues.root_of(folder)
    checked = None
    if root:
        checked = within(_CHECK_SECONDS, lambda: checked_briefing.check(briefing, root, branches))
    text: str = (checked or briefing)["text"]
    return text


def _cache_notice(cached: CachedBriefing, branch: str | None) -> str:
    when = f"{duration(time.time() - cached['at'])} ago"
    if cached["branch"] not in (None, branch):
        when = f"for branch {cached['branch']} {when}"
    return f"The gateway did not answer. This briefing was cached {when}."
