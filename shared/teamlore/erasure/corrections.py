"""Correct a session whose transcript was misread.

A hash chain can only grow, and everything else relies on turns being numbered in the order in which
they happened. So the turns from the first wrong one on are erased, and appended again as they
should be, under the same ids. They are then distilled again.
"""

import itertools
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import delete, func, select

from teamlore.access.principal import Capability, Principal
from teamlore.blame import store as line_digests
from teamlore.checkpoints import scheduling, store
from teamlore.checkpoints.models import Checkpoint
from teamlore.db.database import Tx
from teamlore.erasure import checkpoints, retractions, turns
from teamlore.errors import Conflict, Forbidden
from teamlore.evidence import integrity, sessions
from teamlore.evidence.models import IS_KEPT, BranchTip, Event, Session
from teamlore.evidence.repeats import without_repeats
from teamlore.evidence.sessions import NewEvent
from teamlore.jobs.models import Lane


class Corrections(NamedTuple):
    # Each replaces the stored turn that has its id, or else is a turn that was lost.
    events: Sequence[NewEvent]
    # For the id of each lost turn, the id of the stored turn that it goes before.
    places: Mapping[str, str]
    # The stored turns that should not be there.
    removed_ids: Collection[str]
    # The sessions that this one was forked from.
    parents: Sequence[str]


class Corrected(NamedTuple):
    added: int
    replaced: int
    removed: int


class _Copy(NamedTuple):
    """A turn that is to be appended, with the columns that a `NewEvent` lacks."""

    event: NewEvent
    author: str
    branch: str | None


def correct(
    tx: Tx, session: Session, corrections: Corrections, by: Principal, batch_id: str | None
) -> Corrected:
    """Apply corrections to a locked session. Applying them twice is harmless."""
    stored = sessions.window(tx, session.id, 0, session.last_seq)
    lost = _lost_turns(tx, session, corrections, stored, by.name)
    # A turn that differs only by an erased string is stored rightly.
    replacements = _replacements(sessions.without_erased_text(tx, corrections.events), stored)
    removed_ids = {event.external_id for event in stored} & set(corrections.removed_ids)

    wrong_ids = lost.keys() | replacements.keys() | removed_ids
    wrong = [event for event in stored if event.external_id in wrong_ids]
    if not wrong:
        return Corrected(added=0, replaced=0, removed=0)

    last_checkpoint = store.latest_of_session(tx, session.id, Checkpoint.through_seq < wrong[0].seq)
    after_seq = last_checkpoint.through_seq if last_checkpoint else 0
    tail = [event for event in stored if event.seq > after_seq]
    _require_correctable(tx, session, tail, by)

    copies = []
    for event in tail:
        new_events = list(lost.get(event.external_id, []))
        if event.external_id not in removed_ids:
            new_events.append(replacements.get(event.external_id) or NewEvent.copy_of(event))
        copies += [_Copy(new_event, event.author, event.branch) for new_event in new_events]

    scheduling.assign(tx, session, Lane.BULK, batch_id)
    retractions.retract(tx, session, removed_ids | replacements.keys())
    checkpoints.drop(tx, session, after_seq)
    _erase_tail(tx, session, tail, after_seq)
    _append(tx, session, copies)
    line_digests.drop_orphans(tx, session.id)
    scheduling.schedule_next_window(tx, session)
    added = sum(len(events) for events in lost.values())
    return Corrected(added, replaced=len(replacements), removed=len(removed_ids))


def _lost_turns(
    tx: Tx, session: Session, corrections: Corrections, stored: Sequence[Event], author: str
) -> dict[str, list[NewEvent]]:
    """Group the turns that are new by the id of the stored turn that they go before."""
    fresh = sessions.unseen(tx, session, corrections.events)
    stored_ids = {event.external_id for event in stored}
    lost = defaultdict(list)
    for event in without_repeats(tx, session, fresh, corrections.parents, author):
        next_id = corrections.places.get(event.external_id or "")
        if next_id in stored_ids:
            lost[next_id].append(event)
    return lost


def _replacements(events: Sequence[NewEvent], stored: Sequence[Event]) -> dict[str, NewEvent]:
    offered = {event.external_id: event for event in events}
    replacements = {}
    for old in stored:
        new = offered.get(old.external_id)
        if new is None:
            continue
        old_details = old.details or {}
        # Only the stored turn has what a hook saw in the checkout.
        details = old_details | (new.details or {})
        if (new.role, new.content, details) != (old.role, old.content, old_details):
            replacements[old.external_id] = replace(new, details=details, created_at=old.created_at)
    return replacements


def _require_correctable(tx: Tx, session: Session, tail: Sequence[Event], by: Principal) -> None:
    if session.is_feed:
        raise Conflict("Only a conversation can be corrected.", code="not_correctable")
    is_author = all(event.author == by.name for event in tail)
    if not is_author and not by.can(Capability.OPERATOR):
        raise Forbidden("Only their author or an operator can correct stored turns.")

    if checkpoints.are_irreplaceable(tx, session):
        raise Conflict("Some of its turns were erased for their age.", code="not_correctable")
    if integrity.first_fault(tx, session):
        # Appending the turns again would hide that they were tampered with.
        raise Conflict("Its hash chain is broken. Run `teamlore verify`.", code="not_correctable")


def _erase_tail(tx: Tx, session: Session, tail: Sequence[Event], after_seq: int) -> None:
    """Erase the turns after `after_seq`, and leave the session as if it ended before them."""
    session.chars -= sum(len(event.content) for event in tail)
    erased = turns.erase_but_for_digests(tx, session, Event.seq > after_seq)
    session.replaced_events += len(erased.event_ids)
    session.distilled_chars = session.chars
    # A job that is distilling those turns now finds its window taken, and stores nothing.
    session.distilled_seq = session.last_seq
    if after_seq == 0:
        session.is_one_shot = None

    newest = select(func.max(Event.created_at)).where(Event.session_id == session.id, IS_KEPT)
    session.last_event_at = tx.scalar(newest.where(Event.created_at <= session.last_event_at))
    tips = delete(BranchTip).filter_by(session_id=session.id)
    tx.execute_and_count(tips.where(BranchTip.seq > after_seq))


def _append(tx: Tx, session: Session, copies: Sequence[_Copy]) -> None:
    session.branch = None
    runs = itertools.groupby(copies, key=lambda copy: (copy.author, copy.branch))
    for (author, branch), run in runs:
        sessions.append(tx, session, [copy.event for copy in run], author=author, branch=branch)
    session.flush_seq = session.last_seq
