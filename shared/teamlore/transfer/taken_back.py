"""Take back in this store what was taken back in the one that an export comes from.

A memory that was reviewed here is left to a reviewer, unless its conversation was forgotten.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from pydantic import Field
from sqlalchemy import select

from teamlore.common.agent_names import agent_of_session
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.erasure import forgetting, locks, purge, tombstones
from teamlore.erasure.deletion import rows_where, select_where
from teamlore.erasure.plans import Plan, Target, targets_of
from teamlore.erasure.text import erasing
from teamlore.evidence import erased_texts, forgotten, sessions
from teamlore.evidence.models import ErasedText, ForgottenSession, Session
from teamlore.memories import store as memories
from teamlore.memories import visibility
from teamlore.memories.models import ACTIVE, INACTIVE, Memory, Tombstone, Trust
from teamlore.review import proposals
from teamlore.review.models import Action, Proposal
from teamlore.scopes.models import Scope, ScopeType

IMPORT_AUTHOR = "import"

Why = Literal["deactivated", "purged", "source_purged"]
_REASONS: dict[Why, str] = {
    "deactivated": "An imported store has deactivated this memory.",
    "purged": "An imported store has purged this memory. Purge it here too, to erase its words.",
}


class WaitingMemory(Shape):
    """A memory that was taken back in the other store, and here waits for a reviewer."""

    scope_key: str
    key: str
    why: Why


class Retracted(Shape):
    """What an import took back. The counts leave out private and local scopes."""

    sessions: int = 0
    purged_memories: int = 0
    deactivated_memories: int = 0
    # The rows from which a leaked string was erased.
    rewritten: int = 0
    for_review: list[WaitingMemory] = Field(default_factory=list)


class TakingBack:
    """Applies the retractions of a staged export, `source`, before its rows are merged."""

    def __init__(self, source: Tx, tx: Tx, local_scope_ids: Mapping[int, int]) -> None:
        self._source = source
        self._tx = tx
        self._local_scope_ids = local_scope_ids
        self.retracted = Retracted()
        self.chunk_ids: list[int] = []

    def run(self) -> None:
        newly_forgotten = self._newly_forgotten()
        if _has_erased(self._source) or _has_erased(self._tx):
            self._lock(newly_forgotten)
        # Strings come first, because erasing one may change the key of a memory.
        self._erase_strings()
        self._note(forgetting.erase(self._tx, newly_forgotten, IMPORT_AUTHOR))
        self._purge_sessions()
        self._apply_tombstones()
        self._deactivate_memories()

    def _newly_forgotten(self) -> dict[Session, str]:
        """Find the sessions that only the other store has forgotten, each with its author."""
        tx = self._tx
        authors = {}
        names = forgotten.list_sessions(self._source) - forgotten.list_sessions(tx)
        for author, external_id in sorted(names):
            if agent_of_session(external_id):
                # Here it may be filed under another key, or it may never have reached that store.
                for part in forgetting.parts_of(tx, author, external_id, [], select(Scope.id)):
                    authors[part] = author
        return authors

    def _lock(self, newly_forgotten: Iterable[Session]) -> None:
        """Stop the jobs and lock the sessions of each scope in which the import may purge.

        It purges several times, and holds a scope's lock from the first. These must come before.
        """
        tx = self._tx
        scope_ids = set(self._local_scope_ids.values())
        keys = {tx.get_cached(Scope, scope_id).key for scope_id in scope_ids}
        private = select(Scope.id).filter_by(type=ScopeType.PRIVATE)
        scope_ids.update(scope.id for scope in select_where(tx, private, Scope.key, keys))
        scope_ids.update(session.scope_id for session in newly_forgotten)
        locks.stop_jobs(tx, scope_ids)
        in_scopes = select_where(tx, select(Session.id), Session.scope_id, scope_ids)
        locks.lock_sessions(tx, [session.id for session in in_scopes])

    def _erase_strings(self) -> None:
        known = {erased.digest for erased in erased_texts.load(self._tx)}
        new = [erased for erased in erased_texts.load(self._source) if erased.digest not in known]
        erased = erasing.erase_known(self._tx, new, IMPORT_AUTHOR)
        self.chunk_ids += erased.chunk_ids
        self.retracted.rewritten = sum(self._is_public(hit.scope_id) for hit in erased.hits)

    def _purge_sessions(self) -> None:
        tx = self._tx
        forgotten_there = forgotten.list_sessions(self._source)
        forgetting_authors: dict[Session, str] = {}
        only_purged: list[Session] = []
        # A private session that was shared is purged too, but its turns were not taken back.
        purged = select(Session).where(Session.purged_at.is_not(None), Session.shared_at.is_(None))
        for exported in self._source.scalars(purged.where(Session.last_seq > 0)).all():
            scope_id = self._local_scope_ids[exported.scope_id]
            session = sessions.find(tx, scope_id, exported.external_id)
            if session is None or session.purged_at or session.is_feed:
                continue
            author_there = forgotten.who_began(self._source, exported)
            parts = forgetting.with_private_copies(tx, [session])
            if (author_there, session.external_id) in forgotten_there:
                forgetting_authors |= dict.fromkeys(parts, forgotten.who_began(tx, session))
            else:
                only_purged += parts
        self._note(forgetting.erase(tx, forgetting_authors, IMPORT_AUTHOR))
        self._note(purge.run(tx, targets_of(only_purged), IMPORT_AUTHOR))

    def _apply_tombstones(self) -> None:
        tx = self._tx
        names = set(self._source.scalars(select(Tombstone.uuid)))
        names -= set(tx.scalars(select(Tombstone.uuid)))

        memory_ids: defaultdict[int, list[int]] = defaultdict(list)
        first_versions: defaultdict[int, dict[int, int]] = defaultdict(dict)
        uuids = {tombstones.memory_uuid_in(name) for name in names}
        for memory in rows_where(tx, Memory, Memory.uuid, uuids):
            if not visibility.is_editable(memory):
                names.discard(memory.uuid)
            elif memory.uuid not in names:
                if version := _first_version_among(tx, memory, names):
                    first_versions[memory.scope_id][memory.id] = version
            elif memory.trust == Trust.REVIEWED and memory.status == ACTIVE:
                # With a tombstone, the next import would purge it.
                names.discard(memory.uuid)
                self._propose_deactivation(memory, "purged")
            else:
                memory_ids[memory.scope_id].append(memory.id)

        proposal_ids: defaultdict[int, list[int]] = defaultdict(list)
        for proposal in rows_where(tx, Proposal, Proposal.uuid, names):
            proposal_ids[proposal.scope_id].append(proposal.id)

        targets = [
            Target(
                scope_id,
                memory_ids=memory_ids[scope_id],
                proposal_ids=proposal_ids[scope_id],
                first_versions=first_versions[scope_id],
            )
            for scope_id in sorted({*memory_ids, *first_versions, *proposal_ids})
        ]
        self._note(purge.run(tx, targets, IMPORT_AUTHOR))
        tombstones.add(tx, names)

    def _deactivate_memories(self) -> None:
        tx = self._tx
        for exported in self._source.scalars(select(Memory).filter_by(status=INACTIVE)).all():
            scope_id = self._local_scope_ids[exported.scope_id]
            memories.lock_scope(tx, scope_id)
            memory = memories.find(tx, scope_id, exported.key)
            if memory is None or memory.status != ACTIVE or not visibility.is_editable(memory):
                continue
            if tombstones.has(tx, exported.uuid) or _was_restored_since(tx, memory, exported):
                continue
            is_unchanged = memory.content == exported.content
            is_older = memory.updated_at <= exported.updated_at
            if is_unchanged and is_older and memory.trust != Trust.REVIEWED:
                memories.deactivate(
                    tx, memory, author=exported.author, reason=_REASONS["deactivated"]
                )
                self.retracted.deactivated_memories += self._is_public(scope_id)
            else:
                self._propose_deactivation(memory, "deactivated")

    def _propose_deactivation(self, memory: Memory, why: Why) -> None:
        tx = self._tx
        memories.lock_scope(tx, memory.scope_id)
        wording = memories.wording_of(memory)
        proposal = proposals.propose_change(
            tx, memory, wording, IMPORT_AUTHOR, _REASONS[why], Action.DEACTIVATE
        )
        # An earlier import may have proposed it, and a reviewer may have said no.
        if proposal.reviewer is None:
            self._name(memory.scope_id, memory.key, why)

    def _note(self, plans: Sequence[Plan]) -> None:
        for plan in plans:
            self.chunk_ids += plan.chunks
            if self._is_public(plan.scope_id):
                self.retracted.sessions += plan.counts["sessions"]
                self.retracted.purged_memories += plan.counts["memories"]
            for key in plan.flagged.values():
                self._name(plan.scope_id, key, "source_purged")

    def _name(self, scope_id: int, key: str, why: Why) -> None:
        scope_key = self._tx.get_cached(Scope, scope_id).key
        waiting = WaitingMemory(scope_key=scope_key, key=key, why=why)
        if self._is_public(scope_id) and waiting not in self.retracted.for_review:
            self.retracted.for_review.append(waiting)

    def _is_public(self, scope_id: int | None) -> bool:
        return scope_id is None or self._tx.get_cached(Scope, scope_id).owner is None


def _has_erased(tx: Tx) -> bool:
    """Say whether a store has erased anything that an import must erase too."""
    traces = (
        select(Tombstone),
        select(ErasedText),
        select(ForgottenSession),
        select(Session).where(Session.purged_at.is_not(None)),
    )
    return any(tx.scalar(select(trace.exists())) for trace in traces)


def _first_version_among(tx: Tx, memory: Memory, names: set[str]) -> int | None:
    for version in memories.history(tx, memory):
        if tombstones.of_version(memory.uuid, version.created_at) in names:
            return version.version
    return None


def _was_restored_since(tx: Tx, memory: Memory, exported: Memory) -> bool:
    """Say whether an active memory was inactive here after the other store deactivated it."""
    return any(
        version.status == INACTIVE and version.created_at >= exported.updated_at
        for version in memories.history(tx, memory)
    )
