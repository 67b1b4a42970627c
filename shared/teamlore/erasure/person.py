"""Erase all of a person who has left, apart from what the team reviewed."""

from collections.abc import Sequence

from sqlalchemy import func, select, union, update

from teamlore.access.models import Token
from teamlore.checkpoints import scheduling
from teamlore.checkpoints.models import CONTEXT_COMMIT, SNAPSHOT, Checkpoint
from teamlore.db.database import Tx
from teamlore.erasure import checkpoints, retractions, tombstones, turns
from teamlore.erasure.purge import Purge, stop_and_lock
from teamlore.evidence import forgotten
from teamlore.evidence.models import FEED_SESSIONS, IS_GIT_FEED, IS_KEPT, REPAIR, Event, Session
from teamlore.memories.models import ACTIVE, Lineage, Memory, MemoryRole, MemoryVersion, Trust
from teamlore.review.models import Proposal
from teamlore.scopes.models import Scope


def erase(tx: Tx, name: str, actor: str) -> list[Purge]:
    """Erase a person from every scope, and return one purge for each scope."""
    purges: list[Purge] = []
    for scope in _scopes_with(tx, name):
        purge = _PersonPurge(tx, scope.id, actor)
        if scope.owner == name:
            purge.run_on_everything()
        else:
            purge.run_on_person(name)
        purges.append(purge)
    return purges


def revoke_tokens(tx: Tx, name: str) -> int:
    """Revoke a person's tokens, and count those that were not revoked before."""
    unrevoked = update(Token).filter_by(name=name, revoked_at=None)
    return tx.execute_and_count(unrevoked.values(revoked_at=tx.now()))


def is_known(tx: Tx, name: str) -> bool:
    has_token = tx.scalar(select(Token.id).filter_by(name=name).limit(1)) is not None
    return has_token or bool(_scopes_with(tx, name))


def _scopes_with(tx: Tx, name: str) -> list[Scope]:
    scope_ids = union(
        select(Session.scope_id).filter_by(author=name),
        select(Session.scope_id).join(Event).where(Event.author == name),
        select(Memory.scope_id).join(MemoryVersion).where(MemoryVersion.author == name),
        select(Proposal.scope_id).filter_by(author=name),
    )
    scopes = select(Scope).where((Scope.owner == name) | Scope.id.in_(scope_ids))
    return list(tx.scalars(scopes.order_by(Scope.id)))


class _PersonPurge(Purge):
    def run_on_person(self, name: str) -> None:
        """Erase what a person said, asserted or proposed in a scope that is not their own."""
        tx = self._tx
        in_scope = select(Session.id).filter_by(scope_id=self.scope_id)
        conversations = in_scope.where(Session.external_id.not_in(FEED_SESSIONS))
        begun = conversations.where(forgotten.BEGUN_BY == name)  # noqa: SIM300
        begun_ids = set(tx.scalars(begun))
        # The author of a commit's turn is only whoever ingested it.
        with_their_turns = in_scope.join(Event).where(~IS_GIT_FEED, IS_KEPT, Event.author == name)
        joined_ids = set(tx.scalars(with_their_turns.distinct()))

        erased_uuids: list[str] = []
        for session in stop_and_lock(tx, self.scope_id, begun_ids | joined_ids):
            if session.id in begun_ids:
                erased_uuids += self._erase_session(session)
            else:
                erased_uuids += self._erase_turns(session, name)
        erased_uuids += self._erase_records(name)
        for memory_id, version in self._first_asserted_versions(name):
            memory = tx.get_one(Memory, memory_id)
            erased_uuids += self._erase_versions(memory, first_tainted=version)
        self._finish(erased_uuids)

    def _erase_turns(self, session: Session, name: str) -> list[str]:
        """Erase a person's turns in a feed or in another's conversation. Return their UUIDs."""
        tx = self._tx
        theirs = select(Event).filter_by(session_id=session.id, author=name).order_by(Event.seq)
        events = tx.scalars(theirs.where(IS_KEPT, Event.kind != REPAIR)).all()
        if not events:
            return []
        retractions.retract(tx, session, [event.external_id for event in events])
        erased = turns.erase(tx, session, Event.author == name)
        self._deleter.chunk_ids += erased.chunk_ids
        self.counts["events"] += len(erased.event_ids)
        uuids = [event.uuid for event in events]
        if not session.is_feed:
            first_seq = events[0].seq
            uuids += self._deleter.delete_checkpoints(_consolidations(tx, session, first_seq))
            _distill_again(tx, session, first_seq)
        return uuids

    def _erase_records(self, name: str) -> list[str]:
        """Delete a person's proposals, snapshots and context commits. Return their UUIDs."""
        tx = self._tx
        proposals = select(Proposal).filter_by(scope_id=self.scope_id, author=name)
        uuids = self._deleter.delete_proposals(tx.scalars(proposals).all())
        tombstones.add(tx, uuids)
        records = select(Checkpoint).filter_by(scope_id=self.scope_id, author=name)
        records = records.where(Checkpoint.source.in_((SNAPSHOT, CONTEXT_COMMIT)))
        return uuids + self._deleter.delete_checkpoints(tx.scalars(records).all())

    def _first_asserted_versions(self, name: str) -> list[tuple[int, int]]:
        """List, with the id of its memory, the first version that a person wrote unreviewed."""
        first_versions = (
            select(Memory.id, func.min(MemoryVersion.version))
            .join(MemoryVersion)
            .where(Memory.scope_id == self.scope_id, Memory.role != MemoryRole.MIRROR)
            .where(MemoryVersion.author == name, MemoryVersion.status == ACTIVE)
            .where(MemoryVersion.trust != Trust.REVIEWED)
            .group_by(Memory.id)
        )
        return [(memory_id, version) for memory_id, version in self._tx.execute(first_versions)]


def _consolidations(tx: Tx, session: Session, from_seq: int) -> Sequence[Checkpoint]:
    """List what was consolidated from the checkpoints that have read a turn."""
    outdated = select(Checkpoint.uuid).filter_by(session_id=session.id).correlate(None)
    outdated = outdated.where(Checkpoint.through_seq >= from_seq)
    derived = select(Lineage.derived).where(Lineage.source.in_(outdated))
    return tx.scalars(select(Checkpoint).where(Checkpoint.uuid.in_(derived))).all()


def _distill_again(tx: Tx, session: Session, from_seq: int) -> None:
    """Replace the checkpoints that have read a turn, from the turns that are left."""
    checkpoints.drop(tx, session, after_seq=from_seq - 1)
    covered = select(func.max(Checkpoint.through_seq)).filter_by(session_id=session.id)
    session.distilled_seq = tx.scalar(covered) or 0
    chars = select(func.sum(func.length(Event.content))).filter_by(session_id=session.id)
    session.chars = tx.scalar(chars) or 0
    session.distilled_chars = tx.scalar(chars.where(Event.seq <= session.distilled_seq)) or 0
    scheduling.flush(tx, session)
