"""Fetch briefings for a checkout, and cache them for when the gateway is unreachable."""

import contextlib
import time
from typing import TYPE_CHECKING, NamedTuple, cast

from teamlore.common.json_types import JsonObject
from teamlore.errors import InvalidRequest
from teamlore.local import checkout
from teamlore_cli.capture import asking, places
from teamlore_cli.capture.control.state import scope_arguments
from teamlore_cli.capture.formats import CachedBriefing
from teamlore_cli.capture.places import Place
from teamlore_cli.capture.spool import Spool

if TYPE_CHECKING:
    from teamlore.local.connection import Connection


class Continued(NamedTuple):
    """A conversation that starts again, and gets its own state first."""

    session_id: str
    # The memories that it still has, if it is resumed. After a compaction this is None.
    memory_ids: list[str] | None


def fetch(connection: "Connection", place: Place, continued: Continued | None = None) -> JsonObject:
    """Fetch a briefing to be checked."""
    arguments = {"scopeKey": place.repo, "branch": place.branch, "withMarks": True}
    arguments |= scope_arguments(is_private=place.is_private)
    session = {"sessionId": continued.session_id} if continued else {}
    newest: JsonObject = {
        "checkout": {"defaultBranch": place.default_branch, "package": place.package}
    }
    if continued and continued.memory_ids is not None:
        newest["resumed"] = {"memoryIds": continued.memory_ids}
    # An older gateway refuses these, and a still older one `sessionId` too.
    with contextlib.suppress(InvalidRequest):
        return _get_briefing(connection, arguments | session | newest)
    if session:
        with contextlib.suppress(InvalidRequest):
            return _get_briefing(connection, arguments | session)
    return _get_briefing(connection, arguments)


def refresh(
    spool: Spool, connection: "Connection", repo: str, branch: str | None, folder: str | None = None
) -> None:
    """Fetch the briefing for a branch, as a conversation in this folder gets it, and cache it."""
    place = Place(repo, branch)
    if folder:
        place = places.of_folder(folder, checkout.branches(folder))
        place = place._replace(repo=repo, branch=branch)
    entry = CachedBriefing(at=time.time(), branch=branch, briefing=fetch(connection, place))
    if branch:
        spool.save("briefings", _key(place), entry)
    # The repo's newest briefing is the fallback for a branch or a package that has none cached.
    spool.save("briefings", _key(Place(repo)), entry)


def cached(spool: Spool, place: Place) -> CachedBriefing | None:
    """Return the best cached briefing for a place, which may be that of another branch."""
    of_branch = _load(spool, place) or _load(spool, place._replace(package=None))
    newest = _load(spool, Place(place.repo))
    if of_branch is None:
        return newest
    # `ingest` caches a briefing without a branch. If that is newer, it covers the ingested turns.
    if newest and newest["branch"] is None and newest["at"] > of_branch["at"]:
        return newest
    return of_branch


def _get_briefing(connection: "Connection", arguments: JsonObject) -> JsonObject:
    return asking.call_on(connection, "get_briefing", arguments)


def _load(spool: Spool, place: Place) -> CachedBriefing | None:
    return cast(CachedBriefing | None, spool.load("briefings", _key(place)))


def _key(place: Place) -> str:
    key = f"{place.repo} {place.branch or ''}"
    return f"{key} {place.package}" if place.package else key
