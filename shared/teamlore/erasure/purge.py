"""Erase sessions or memories of one scope, and follow what was made from them.

It all happens in the caller's transaction, so rolling back gives an exact preview.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import delete, null, select, update
from sqlalchemy.orm import InstrumentedAttribute

from teamlore.checkpoints.models import Checkpoint
from teamlore.db.database import Tx, in_batches
from teamlore.erasure import turns
from teamlore.evidence import sessions
from teamlore.evidence.models import STANDING_SESSIONS, BranchTip, Event, Session
from teamlore.graph import store as graph
from teamlore.graph.models import Mention, Relation
from teamlore.jobs import ledger
from teamlore.jobs.models import Job
from teamlore.memories import lineage, seals
from teamlore.memories import store as memories
from teamlore.memories.models import (
    ACTIVE,
    Lineage,
    Memory,
    MemoryVersion,
    SleepProgress,
    Tombstone,
    Trust,
)
from teamlore.providers.models import JournalledReply
from teamlore.review import audit, proposals
from teamlore.review.models import UPDATE, Proposal, Sighting
from teamlore.scopes import epochs
from teamlore.scopes.models import Scope
from teamlore.search import embeddings, index
from teamlore.search.models import Source
from teamlore.sleep.models import ClaimKey
from teamlore.tiers.models import Retrieval

_FLAG = "What this memory came from was purged. Approve to keep it, or purge it too."


class Purge:
    def __init__(self, tx: Tx, scope_id: int, author: str) -> None:
        self._tx, self._scope_id, self._author = tx, scope_id, author
        self.counts: Counter[str] = Counter()
        # For the vector stores, which no transaction reaches.
        self.chunk_ids: list[int] = []
        # The keys of the reviewed memories that stay, and now wait for a reviewer.
        self.flagged: list[str] = []
        self._to_flag: set[int] = set()

    def run(self, session_ids: Collection[int] = (), memory_ids: Collection[int] = ()) -> None:
        tx, of_scope = self._tx, Job.scope_id == self._scope_id
        # In the order that a finishing job locks them: its own row, the session, the scope.
        ledger.take_back_running(tx, of_scope)
        doomed = [sessions.lock(tx, session_id) for session_id in sorted(session_ids)]
        memories.lock_scope(tx, self._scope_id)
        epochs.advance(tx, Scope.id == self._scope_id)
        # Again, for any that started meanwhile.
        ledger.take_back_running(tx, of_scope)
        gone = [uuid for session in doomed for uuid in self._erase_session(session)]
        for memory in self._rows(Memory.id, memory_ids):
            gone += self._delete_memory(memory)
        while gone:
            gone = self._follow(gone)
        for memory in self._rows(Memory.id, self._to_flag):
            wording = memories.wording_of(memory)
            proposals.propose_change(tx, memory, wording, self._author, _FLAG)
            self.flagged.append(memory.key)
        graph.drop_unmentioned(tx, self._scope_id)
        stale = ClaimKey.memory_id.not_in(select(Memory.id).filter_by(scope_id=self._scope_id))
        tx.rows_changed(delete(ClaimKey).where(ClaimKey.scope_id == self._scope_id, stale))
        # A reply about one session can quote another, so the scope's whole journal goes.
        journal = delete(JournalledReply).filter_by(scope_id=self._scope_id)
        self.counts["replies"] += tx.rows_changed(journal)
        self.counts["vectors"] += embeddings.delete_unused(tx)

    def run_on_everything(self) -> None:
        tx, scope_id = self._tx, self._scope_id
        session_ids = tx.scalars(select(Session.id).filter_by(scope_id=scope_id)).all()
        self.run(session_ids, tx.scalars(select(Memory.id).filter_by(scope_id=scope_id)).all())
        self._delete_proposals(self._rows(Proposal.scope_id, [scope_id]))
        self._delete_checkpoints(self._rows(Checkpoint.scope_id, [scope_id]))
        self.counts["vectors"] += embeddings.delete_unused(tx)

    def _erase_session(self, session: Session) -> list[str]:
        tx = self._tx
        ledger.cancel_waiting(tx, Job.session_id == session.id, reason="Its session was purged.")
        count, chunk_ids = turns.erase(tx, session)
        self.chunk_ids += chunk_ids
        self.counts.update(sessions=session.purged_at is None, events=count)
        session.working_context = None
        if session.external_id not in STANDING_SESSIONS:
            session.purged_at = session.purged_at or tx.now()
        session.distilled_seq = session.flush_seq = session.last_seq
        session.chars = session.distilled_chars = 0
        own_turns = select(Event.id).filter_by(session_id=session.id)
        tx.rows_changed(delete(Retrieval).where(Retrieval.hot_id.in_(own_turns)))
        repeated = select(Sighting.proposal_id).filter_by(session_id=session.id)
        # A model's reason may quote the repeat.
        tx.rows_changed(update(Proposal).where(Proposal.id.in_(repeated)).values(audit=null()))
        for model in (Sighting, BranchTip):
            tx.rows_changed(delete(model).filter_by(session_id=session.id))
        for proposal in self._rows(Proposal.session_id, [session.id]):
            self._hand_over(proposal)
        return [
            *tx.scalars(select(Event.uuid).filter_by(session_id=session.id)),
            *self._delete_proposals(self._rows(Proposal.session_id, [session.id])),
            *self._delete_checkpoints(self._rows(Checkpoint.session_id, [session.id])),
        ]

    def _hand_over(self, proposal: Proposal) -> None:
        """To another session that said the very same, so that its candidate is not lost."""
        words = proposal.content.casefold().rstrip(".!")
        for turn in audit.sources(self._tx, proposal):
            if words in turn.content.casefold():
                self._tx.execute(
                    delete(Sighting).filter_by(proposal_id=proposal.id, session_id=turn.session_id)
                )
                proposal.session_id, proposal.source_event_ids = turn.session_id, [turn.external_id]
                proposal.author, proposal.checkpoint_id, proposal.audit = turn.author, None, None
                return

    def _follow(self, uuids: Sequence[str]) -> list[str]:
        """Erase what was made from these, and return what went in turn."""
        derived = {each.derived for each in self._rows(Lineage.source, uuids)}
        for column in (Lineage.source, Lineage.derived):
            self._delete(column, uuids)
        gone = self._delete_checkpoints(self._rows(Checkpoint.uuid, derived))
        changes = self._rows(Proposal.uuid, derived)
        for fact in (each for each in changes if each.candidate_type != UPDATE):
            # It has words of its own, and was only meant to replace the memory.
            fact.action = fact.target_key = fact.base_version = None
        gone += self._delete_proposals([each for each in changes if each.candidate_type == UPDATE])
        tainted = {memory.id: 1 for memory in self._rows(Memory.uuid, derived)}
        made = self._rows(MemoryVersion.proposal_uuid, uuids)
        versions = [(each.memory_id, each.version) for each in made]
        for uuid, version in lineage.versions_among(derived):
            versions += ((each.id, version) for each in self._rows(Memory.uuid, [uuid]))
        for memory_id, version in versions:
            tainted[memory_id] = min(version, tainted.get(memory_id, version))
        for memory in self._rows(Memory.id, tainted):
            gone += self._erase_versions(memory, tainted[memory.id])
        return gone

    def _erase_versions(self, memory: Memory, first: int) -> list[str]:
        """From `first` on, since later edits may keep the text. What a reviewer upholds stays."""
        is_upheld = memory.trust == Trust.REVIEWED and memory.status == ACTIVE
        earlier = [each for each in memories.history(self._tx, memory) if each.version < first]
        if not (is_upheld or earlier):
            return self._delete_memory(memory)
        last = memory.version - is_upheld
        span = delete(MemoryVersion).where(MemoryVersion.version.between(first, last))
        self._tx.execute(span.filter_by(memory_id=memory.id))
        self._forget_use(memory)
        if is_upheld:
            seals.reseal(self._tx.settings, memories.history(self._tx, memory))
            self._to_flag.add(memory.id)
            return []
        self.counts["memories"] += 1
        self._unindex(Source.MEMORY, [memory.id])
        kept = earlier[-1]
        # So that the write below adds a version even if the words are the same.
        status, memory.status = kept.status if memory.status == ACTIVE else memory.status, "purged"
        memories.write(
            self._tx,
            self._scope_id,
            memories.wording_in(memory, kept),
            trust=Trust(kept.trust),
            author=kept.author,
            status=status,
            reason="Its later versions were purged.",
        )
        seals.reseal(self._tx.settings, memories.history(self._tx, memory))
        return [memory.uuid]

    def _delete_memory(self, memory: Memory) -> list[str]:
        tx = self._tx
        gone = self._delete_proposals(self._rows(Proposal.memory_id, [memory.id]))
        self._unindex(Source.MEMORY, [memory.id])
        self._forget_use(memory)
        tx.execute(delete(MemoryVersion).filter_by(memory_id=memory.id))
        tx.execute(tx.upsert(Tombstone).values(uuid=memory.uuid).on_conflict_do_nothing())
        self.counts["memories"] += self._delete(Memory.id, [memory.id])
        return [*gone, memory.uuid]

    def _forget_use(self, memory: Memory) -> None:
        for model in (Mention, Relation, Retrieval):
            self._tx.rows_changed(delete(model).filter_by(memory_id=memory.id))
        memory.examined = SleepProgress.NOT

    def _delete_proposals(self, doomed: Sequence[Proposal]) -> list[str]:
        ids = [each.id for each in doomed]
        for source in (Source.CANDIDATE, Source.REJECTED):
            self._unindex(source, ids)
        self._delete(Sighting.proposal_id, ids)
        self.counts["proposals"] += self._delete(Proposal.id, ids)
        return [each.uuid for each in doomed]

    def _delete_checkpoints(self, doomed: Sequence[Checkpoint]) -> list[str]:
        ids = [each.id for each in doomed]
        gone = self._delete_proposals(self._rows(Proposal.checkpoint_id, ids))
        self._unindex(Source.CHECKPOINT, ids)
        self.counts["checkpoints"] += self._delete(Checkpoint.id, ids)
        return [*gone, *(each.uuid for each in doomed)]

    def _unindex(self, source: Source, ids: Sequence[int]) -> None:
        self.chunk_ids += index.remove(self._tx, self._scope_id, source, *ids) if ids else []

    def _rows(self, column: InstrumentedAttribute[Any], values: Iterable[Any]) -> list[Any]:
        found: Iterator[Any] = (
            self._tx.scalars(select(column.class_).where(column.in_(batch)))
            for batch in in_batches(values)
        )
        return [row for rows in found for row in rows]

    def _delete(self, column: InstrumentedAttribute[Any], values: Iterable[Any]) -> int:
        return sum(
            self._tx.rows_changed(delete(column.class_).where(column.in_(batch)))
            for batch in in_batches(values)
        )
