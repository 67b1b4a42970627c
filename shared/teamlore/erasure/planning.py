"""Find all that was derived from a purge's target. This only reads."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import InstrumentedAttribute

from teamlore.checkpoints.models import CONTEXT_COMMIT, SNAPSHOT, Checkpoint
from teamlore.db.database import Tx, in_batches
from teamlore.erasure import joined, moves
from teamlore.erasure.deletion import select_where
from teamlore.erasure.plans import Plan, Target
from teamlore.evidence.models import IS_KEPT, REPAIR, Event, Session
from teamlore.memories import lineage
from teamlore.memories.models import ACTIVE, Lineage, Memory, MemoryRole, MemoryVersion, Trust
from teamlore.providers.models import JournalledReply
from teamlore.review.models import LESSON, UPDATE, Proposal
from teamlore.search.models import Chunk, Source

_Column = InstrumentedAttribute[Any]


def plan(tx: Tx, target: Target) -> Plan:
    """Work out what a purge of the target erases. It stays true only under the purge's locks."""
    return _Planner(tx, target).run()


class _Planner:
    def __init__(self, tx: Tx, target: Target) -> None:
        self._tx = tx
        self._target = target
        self._plan = Plan(target)
        # The UUIDs of the erased rows whose lineage is yet to be followed.
        self._unfollowed: set[str] = set()
        # By id: the keys of the active, reviewed memories that have an erased version.
        self._reviewed_keys: dict[int, str] = {}

    def run(self) -> Plan:
        target = self._target
        self._add_sessions()
        self._add_memories(Memory.id, target.memory_ids)
        self._add_proposals(Proposal.id, target.proposal_ids)
        if target.is_whole_scope:
            self._add_memories(Memory.scope_id, [target.scope_id])
            self._add_proposals(Proposal.scope_id, [target.scope_id])
            self._add_checkpoints(Checkpoint.scope_id, [target.scope_id])
        if target.person is not None:
            self._add_person(target.person)
        self._add_versions(target.first_versions.items())

        while source_uuids := self._unfollowed - self._plan.source_uuids:
            self._plan.source_uuids |= source_uuids
            self._unfollowed = set()
            self._add_derived(source_uuids)

        self._name_reviewed_memories()
        self._add_chunks()
        self._count()
        return self._plan

    def _add_sessions(self) -> None:
        tx = self._tx
        session_ids = self._target.session_ids
        has_text = IS_KEPT & (Event.kind != REPAIR)
        turns = select(Event.id, Event.uuid, has_text)
        for event_id, uuid, is_erasable in select_where(tx, turns, Event.session_id, session_ids):
            self._unfollowed.add(uuid)
            if is_erasable:
                self._plan.event_ids.add(event_id)
        self._plan.moves = moves.find(tx, self._target)
        self._add_proposals(Proposal.session_id, session_ids, unless=self._plan.moves)
        self._add_checkpoints(Checkpoint.session_id, session_ids)

    def _add_person(self, name: str) -> None:
        """Add what a person said, proposed or asserted outside the sessions that they began."""
        scope_id = self._target.scope_id
        turns = joined.find(self._tx, self._target.joined_session_ids, name)
        self._plan.event_ids.update(turns.event_ids)
        self._unfollowed.update(turns.source_uuids)
        self._add_checkpoints(Checkpoint.uuid, turns.derived_uuids)

        self._plan.tombstones = self._add_proposals(
            Proposal.scope_id, [scope_id], Proposal.author == name, unless=self._plan.moves
        )
        is_record = Checkpoint.source.in_((SNAPSHOT, CONTEXT_COMMIT))
        self._add_checkpoints(Checkpoint.scope_id, [scope_id], is_record, Checkpoint.author == name)
        self._add_versions(self._tx.execute(_first_asserted_versions(scope_id, name)).all())

    def _add_derived(self, source_uuids: Collection[str]) -> None:
        """Add what was made directly from these rows."""
        tx = self._tx
        links = select_where(tx, select(Lineage.derived), Lineage.source, source_uuids)
        derived = {link.derived for link in links}
        self._add_checkpoints(Checkpoint.uuid, derived)

        quotes_its_source = Proposal.candidate_type.in_((UPDATE, LESSON))
        self._add_proposals(Proposal.uuid, derived, quotes_its_source)
        with_own_text = select(Proposal.id).where(~quotes_its_source)
        for proposal in select_where(tx, with_own_text, Proposal.uuid, derived):
            self._plan.unlinked_proposal_ids.add(proposal.id)

        self._add_versions(_tainted_versions(tx, source_uuids, derived))

    def _add_proposals(
        self,
        column: _Column,
        values: Iterable[object],
        *conditions: ColumnElement[bool],
        unless: Collection[int] = (),
    ) -> set[str]:
        """Add the matching proposals, and return the UUIDs of those that are new to the plan."""
        proposals = select(Proposal.id, Proposal.uuid).where(*conditions)
        uuids = set()
        for proposal_id, uuid in select_where(self._tx, proposals, column, values):
            if proposal_id not in unless and proposal_id not in self._plan.proposal_ids:
                self._plan.proposal_ids.add(proposal_id)
                uuids.add(uuid)
        self._unfollowed |= uuids
        return uuids

    def _add_checkpoints(
        self, column: _Column, values: Iterable[object], *conditions: ColumnElement[bool]
    ) -> None:
        """Add the matching checkpoints, and the proposals that came from them."""
        checkpoints = select(Checkpoint.id, Checkpoint.uuid).where(*conditions)
        found = select_where(self._tx, checkpoints, column, values)
        ids = {checkpoint.id for checkpoint in found} - self._plan.checkpoint_ids
        self._plan.checkpoint_ids |= ids
        self._unfollowed.update(checkpoint.uuid for checkpoint in found)
        self._add_proposals(Proposal.checkpoint_id, ids, unless=self._plan.moves)

    def _add_memories(self, column: _Column, values: Iterable[object]) -> None:
        """Add the matching memories whole, and the proposals that wrote them."""
        found = select_where(self._tx, select(Memory.id, Memory.uuid), column, values)
        for memory_id, uuid in found:
            self._plan.memory_ids.add(memory_id)
            self._plan.rolled_back.pop(memory_id, None)
            self._unfollowed.add(uuid)
        self._add_proposals(Proposal.memory_id, [memory.id for memory in found])

    def _add_versions(self, tainted: Iterable[tuple[int, int]]) -> None:
        """Add these versions, by memory id, and the later ones, which may keep the text.

        An active, reviewed memory is flagged for review and, with `keeps_reviewed`, keeps its
        current version. Any other is rolled back to its last clean version, or deleted.
        """
        plan = self._plan
        versions = defaultdict(list)
        for memory_id, version in tainted:
            if memory_id not in plan.memory_ids:
                versions[memory_id].append(version)

        oldest = select(func.min(MemoryVersion.version)).filter_by(memory_id=Memory.id)
        is_reviewed = (Memory.trust == Trust.REVIEWED) & (Memory.status == ACTIVE)
        memories = select(
            Memory.id,
            Memory.uuid,
            Memory.key,
            is_reviewed.label("is_reviewed"),
            oldest.scalar_subquery().label("oldest_version"),
        )
        without_clean_version = []
        for memory in select_where(self._tx, memories, Memory.id, versions):
            first = min(versions[memory.id])
            if memory.is_reviewed:
                self._reviewed_keys[memory.id] = memory.key
            if memory.is_reviewed and self._target.keeps_reviewed:
                plan.trimmed[memory.id] = min(first, plan.trimmed.get(memory.id, first))
            elif memory.oldest_version is None or memory.oldest_version >= first:
                without_clean_version.append(memory.id)
            else:
                plan.rolled_back[memory.id] = min(first, plan.rolled_back.get(memory.id, first))
                self._unfollowed.add(memory.uuid)
        self._add_memories(Memory.id, without_clean_version)

    def _name_reviewed_memories(self) -> None:
        for memory_id, key in sorted(self._reviewed_keys.items()):
            if memory_id not in self._plan.memory_ids:
                self._plan.flagged[memory_id] = key
            if not self._target.keeps_reviewed:
                self._plan.erased_reviewed.add(key)

    def _add_chunks(self) -> None:
        plan = self._plan
        ids_by_source = {
            Source.EVIDENCE: plan.event_ids,
            Source.CHECKPOINT: plan.checkpoint_ids,
            Source.CANDIDATE: plan.proposal_ids,
            Source.REJECTED: plan.proposal_ids,
            Source.MEMORY: plan.memory_ids | plan.rolled_back.keys(),
        }
        for source, ids in ids_by_source.items():
            chunks = select(Chunk.id, Chunk.content_hash).filter_by(source=source.value)
            for chunk_id, content_hash in select_where(self._tx, chunks, Chunk.source_id, ids):
                plan.chunks[chunk_id] = content_hash
        plan.newest_chunk_id = self._tx.scalar(select(func.max(Chunk.id))) or 0

    def _count(self) -> None:
        tx = self._tx
        plan = self._plan
        not_purged = select(func.count()).where(Session.purged_at.is_(None))
        for batch in in_batches(self._target.session_ids):
            plan.counts["sessions"] += tx.scalars(not_purged.where(Session.id.in_(batch))).one()
        plan.counts["events"] = len(plan.event_ids)
        plan.counts["checkpoints"] = len(plan.checkpoint_ids)
        plan.counts["proposals"] = len(plan.proposal_ids)
        plan.counts["memories"] = len(plan.memory_ids) + len(plan.rolled_back)
        replies = select(func.count()).where(JournalledReply.scope_id == plan.scope_id)
        plan.counts["replies"] = tx.scalars(replies).one()


def _first_asserted_versions(scope_id: int, name: str) -> Select[int, int]:
    """Select, with the id of its memory, the first version that a person wrote unreviewed."""
    return (
        select(Memory.id, func.min(MemoryVersion.version))
        .join(MemoryVersion)
        .where(Memory.scope_id == scope_id, Memory.role != MemoryRole.MIRROR)
        .where(MemoryVersion.author == name, MemoryVersion.status == ACTIVE)
        .where(MemoryVersion.trust != Trust.REVIEWED)
        .group_by(Memory.id)
    )


def _tainted_versions(
    tx: Tx, source_uuids: Collection[str], derived: Collection[str]
) -> list[tuple[int, int]]:
    """List the versions that were made from the erased sources, each with its memory's id."""
    # A memory that was itself derived from a source is tainted from its first version.
    tainted = [(row.id, 1) for row in select_where(tx, select(Memory.id), Memory.uuid, derived)]

    versions = select(MemoryVersion.memory_id, MemoryVersion.version)
    for row in select_where(tx, versions, MemoryVersion.proposal_uuid, source_uuids):
        tainted.append((row.memory_id, row.version))

    # Only stored ones count. An import brings back the lineage of a version that was erased before.
    named = set(lineage.versions_among(derived))
    with_uuids = versions.add_columns(Memory.uuid).join(Memory)
    for row in select_where(tx, with_uuids, Memory.uuid, {uuid for uuid, _ in named}):
        if (row.uuid, row.version) in named:
            tainted.append((row.memory_id, row.version))
    return tainted
