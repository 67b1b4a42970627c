"""Short names for sessions, as in the citation `7b0e5c1a#12`, and the sessions behind them."""

import re
from collections.abc import Collection
from os.path import commonprefix

from sqlalchemy import ColumnElement, bindparam, case, func, or_, select
from sqlalchemy.orm import aliased

from teamlore.common.agent_names import AGENT_NAMES, agent_of_session
from teamlore.db.database import Tx
from teamlore.evidence.models import FEED_SESSIONS, Session

MIN_SHORT_CHARS = 8
# Codex's ids start with the time, so all those of one minute share their first 8 characters.
_UUID7_TIME = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}(?=-7)")
_PLAIN_ID = re.compile(r"\w\S*")


def _without_agent_in_sql(session: type[Session]) -> ColumnElement[str]:
    cases = []
    for agent in AGENT_NAMES:
        label = f"{agent.id}:"
        has_label = func.substr(session.external_id, 1, len(label)) == label
        cases.append((has_label, func.substr(session.external_id, len(label) + 1)))
    return case(*cases, else_=session.external_id)


def _start_in_sql(session: type[Session]) -> ColumnElement[str]:
    return func.substr(_without_agent_in_sql(session), 1, MIN_SHORT_CHARS)


# A private session that was shared lives on in its repo, under the same id.
_IS_IN_PLACE = Session.shared_at.is_(None)
_WANTED = aliased(Session)
_WANTED_STARTS = select(_start_in_sql(_WANTED)).where(_WANTED.id.in_(bindparam("ids")))
_STARTING_ALIKE = select(Session.id, Session.external_id).where(
    Session.scope_id.in_(bindparam("scope_ids")),
    _IS_IN_PLACE,
    _start_in_sql(Session).in_(_WANTED_STARTS),
)


def without_agent(external_id: str) -> str:
    """Return `7b0e…` for `claude_code:7b0e…`. An id of no known agent stays whole."""
    agent = agent_of_session(external_id)
    return external_id.removeprefix(f"{agent.id}:") if agent else external_id


def short_ids(tx: Tx, scope_ids: Collection[int], session_ids: Collection[int]) -> dict[int, str]:
    """Name each session by the shortest start of its id that no other in the scopes shares.

    A name has at least 8 characters, and leaves out the agent. A feed keeps its whole name.
    """
    if not session_ids:
        return {}
    wanted = set(session_ids)
    arguments = {"scope_ids": list(scope_ids), "ids": list(wanted)}
    rows = tx.connection().execute(_STARTING_ALIKE, arguments)
    names = {row.id: row.external_id for row in rows}
    bare_names = {session_id: without_agent(name) for session_id, name in names.items()}
    short = {}
    for session_id in wanted & names.keys():
        rivals = [bare for other_id, bare in bare_names.items() if other_id != session_id]
        short[session_id] = _shorten(names[session_id], rivals)
    return short


def _shorten(external_id: str, rivals: list[str]) -> str:
    bare = without_agent(external_id)
    # The start of "commit hooks" would read as another kind of reference.
    if external_id in FEED_SESSIONS or not _PLAIN_ID.fullmatch(bare) or bare in rivals:
        return external_id
    shared_starts = [commonprefix([bare, rival]) for rival in rivals]  # noqa: RUF071
    shared_chars = max(map(len, shared_starts), default=0)
    timestamp = _UUID7_TIME.match(bare)
    length = max(timestamp.end() if timestamp else MIN_SHORT_CHARS, shared_chars + 1)
    # A name that ended in a dash or a space would not be copied whole.
    while length < len(bare) and not bare[length - 1].isalnum():
        length += 1
    return bare[:length]


def sessions_named(tx: Tx, scope_ids: Collection[int], name: str, limit: int) -> list[Session]:
    """List the scopes' sessions that an id or its start may mean, most recently active first.

    The agent may be left out. A whole id means only its own session, even if it starts another.
    """
    bare = _without_agent_in_sql(Session)
    # Not LIKE, which ignores case on SQLite alone.
    starts_so = or_(
        func.substr(bare, 1, len(name)) == name,
        func.substr(Session.external_id, 1, len(name)) == name,
    )
    for condition in (Session.external_id == name, bare == name, starts_so):
        matches = select(Session).where(Session.scope_id.in_(scope_ids), _IS_IN_PLACE, condition)
        newest_first = matches.order_by(Session.last_event_at.desc().nulls_last(), Session.id)
        if sessions := list(tx.scalars(newest_first.limit(limit))):
            return _without_public_starts(sessions)
    return []


def _without_public_starts(sessions: list[Session]) -> list[Session]:
    """A conversation that became private midway has two sessions. The newer one has all turns."""
    by_name: dict[str, Session] = {}
    for session in sessions:
        by_name.setdefault(session.external_id, session)
    return list(by_name.values())
