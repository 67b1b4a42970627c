"""Erase sessions or memories of one scope, and everything that was derived from them.

It all happens in the caller's transaction, so rolling back gives an exact preview.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import ColumnElement, delete, null, select, update

from teamlore.checkpoints.models import Checkpoint
from teamlore.db.database import Tx
from teamlore.erasure import tombstones, turns
from teamlore.erasure.deletion import Deleter, delete_where, rows_where
from teamlore.evidence import sessions
from teamlore.evidence.models import BranchTip, Event, Session
from teamlore.graph import store as graph
from teamlore.jobs import ledger
from teamlore.jobs.models import Job
from teamlore.lessons.models import Use
from teamlore.memories import lineage, seals
from teamlore.memories import store as memories
from teamlore.memories.models import ACTIVE, Lineage, Memory, MemoryVersion, Trust
from teamlore.providers.models import JournalledReply
from teamlore.review import audit, proposals
from teamlore.review.models import LESSON, UPDATE, Proposal, Sighting
from teamlore.scopes import epochs
from teamlore.scopes.models import Scope
from teamlore.search import embeddings
from teamlore.search.models import Source
from teamlore.sleep.models import ClaimKey
from teamlore.tiers.models import Retrieval

_FLAG_REASON = "What this memory came from was purged. Approve to keep it, or purge it too."
_ROLLED_BACK_REASON = "Its later versions came from a forgotten conversation. Does this still hold?"
# A temporary status, which `_roll_back` overwrites before the commit.
_BEING_ROLLED_BACK = "purged"


def source_sessions(tx: Tx, memory: Memory) -> Sequence[str]:
    """List the external ids of the sessions that a memory's versions were proposed in."""
    origins = select(Session.external_id).join(Proposal).filter_by(memory_id=memory.id)
    return tx.scalars(origins.distinct()).all()


def stop_and_lock(tx: Tx, scope_id: int, session_ids: Collection[int]) -> list[Session]:
    """Before an erasure, stop the scope's running jobs, and lock the sessions and the scope."""
    jobs_of_scope = Job.scope_id == scope_id
    # In the order that a finishing job locks them: its own row, the session, the scope.
    ledger.take_back_running(tx, jobs_of_scope)
    locked_sessions = [sessions.lock(tx, session_id) for session_id in sorted(session_ids)]
    memories.lock_scope(tx, scope_id)
    # Tells work that is under way, such as a model call, that a purge has happened.
    epochs.advance(tx, Scope.id == scope_id)
    # Again, for any that started meanwhile.
    ledger.take_back_running(tx, jobs_of_scope)
    return locked_sessions


class Purge:
    """One purge of a scope. After it has run, its attributes say what was erased."""

    def __init__(self, tx: Tx, scope_id: int, author: str, *, keeps_reviewed: bool = True) -> None:
        self._tx = tx
        self.scope_id = scope_id
        self._author = author
        self._deleter = Deleter(tx, scope_id)
        self._keeps_reviewed = keeps_reviewed
        self._kept_memory_ids: set[int] = set()
        # How many sessions, events, checkpoints, proposals, memories, vectors and replies went.
        self.counts = self._deleter.counts
        # The keys of the reviewed memories that stay, and now wait for a reviewer.
        self.flagged: list[str] = []
        # The keys of the reviewed memories that were deleted, or lost their current wording.
        self.erased_reviewed: set[str] = set()

    @property
    def chunk_ids(self) -> list[int]:
        """The chunks whose vectors the caller must delete from Qdrant after the commit."""
        return self._deleter.chunk_ids

    def run(
        self,
        session_ids: Collection[int] = (),
        memory_ids: Collection[int] = (),
        *,
        proposal_ids: Collection[int] = (),
        first_versions: Mapping[int, int] | None = None,
    ) -> None:
        """Erase these records, and then whatever was made from them.

        `first_versions` names, by a memory's id, the version from which on it is erased.
        """
        tx = self._tx
        erased_uuids: list[str] = []
        for session in stop_and_lock(tx, self.scope_id, session_ids):
            erased_uuids += self._erase_session(session)
        for memory in rows_where(tx, Memory, Memory.id, memory_ids):
            erased_uuids += self._deleter.delete_memory(memory)
        unwanted = rows_where(tx, Proposal, Proposal.id, proposal_ids)
        erased_uuids += self._deleter.delete_proposals(unwanted)
        first_versions = first_versions or {}
        for memory in rows_where(tx, Memory, Memory.id, first_versions):
            erased_uuids += self._erase_versions(memory, first_versions[memory.id])
        self._finish(erased_uuids)
        # A reply about one session can quote another, so the scope's whole journal goes.
        journal = delete(JournalledReply).filter_by(scope_id=self.scope_id)
        self.counts["replies"] += tx.execute_and_count(journal)

    def run_on_expired(self, is_expired: ColumnElement[bool], limit: int) -> None:
        """Erase memories that were cold too long. They hold no secret, so running jobs go on."""
        tx = self._tx
        # The lock comes first, since one of them may be being restored.
        memories.lock_scope(tx, self.scope_id)
        expired = select(Memory).where(Memory.scope_id == self.scope_id, is_expired).limit(limit)
        erased_uuids: list[str] = []
        for memory in tx.scalars(expired).all():
            erased_uuids += self._deleter.delete_memory(memory)
        self._finish(erased_uuids)

    def run_on_everything(self) -> None:
        """Erase all that the scope holds, reviewed memory too."""
        tx = self._tx
        scope_id = self.scope_id
        session_ids = tx.scalars(select(Session.id).filter_by(scope_id=scope_id)).all()
        memory_ids = tx.scalars(select(Memory.id).filter_by(scope_id=scope_id)).all()
        self.run(session_ids, memory_ids)
        self._deleter.delete_proposals(rows_where(tx, Proposal, Proposal.scope_id, [scope_id]))
        checkpoints = rows_where(tx, Checkpoint, Checkpoint.scope_id, [scope_id])
        self._deleter.delete_checkpoints(checkpoints)
        self.counts["vectors"] += embeddings.delete_unused(tx)

    def _finish(self, erased_uuids: Sequence[str]) -> None:
        """Erase whatever was made from these rows."""
        while erased_uuids:
            erased_uuids = self._erase_derived(erased_uuids)
        self._flag_kept_memories()
        self._delete_leftovers()

    def _erase_session(self, session: Session) -> list[str]:
        """Erase a session's turns, candidates and checkpoints, and return their UUIDs."""
        tx = self._tx
        deleter = self._deleter
        ledger.cancel_waiting(tx, Job.session_id == session.id, reason="Its session was purged.")
        erased = turns.erase(tx, session)
        deleter.chunk_ids += erased.chunk_ids
        self.counts["events"] += len(erased.event_ids)
        if session.purged_at is None:
            self.counts["sessions"] += 1
        _reset_session(tx, session)
        _delete_references(tx, session)
        for proposal in rows_where(tx, Proposal, Proposal.session_id, [session.id]):
            _move_to_other_session(tx, proposal)

        uuids = list(tx.scalars(select(Event.uuid).filter_by(session_id=session.id)))
        not_moved = rows_where(tx, Proposal, Proposal.session_id, [session.id])
        uuids += deleter.delete_proposals(not_moved)
        checkpoints = rows_where(tx, Checkpoint, Checkpoint.session_id, [session.id])
        uuids += deleter.delete_checkpoints(checkpoints)
        return uuids

    def _erase_derived(self, source_uuids: Sequence[str]) -> list[str]:
        """Erase what was made from these rows, and return the UUIDs of what was erased."""
        tx = self._tx
        derived = {link.derived for link in rows_where(tx, Lineage, Lineage.source, source_uuids)}
        delete_where(tx, Lineage.source, source_uuids)
        delete_where(tx, Lineage.derived, source_uuids)

        checkpoints = rows_where(tx, Checkpoint, Checkpoint.uuid, derived)
        uuids = self._deleter.delete_checkpoints(checkpoints)

        quoting = []
        for proposal in rows_where(tx, Proposal, Proposal.uuid, derived):
            if proposal.candidate_type in (UPDATE, LESSON):
                quoting.append(proposal)
            else:
                # This proposal has its own text, so it stays. Only its link to the memory goes.
                proposal.action = None
                proposal.target_key = None
                proposal.base_version = None
        uuids += self._deleter.delete_proposals(quoting)

        tainted = _tainted_versions(tx, source_uuids, derived)
        for memory in rows_where(tx, Memory, Memory.id, tainted):
            uuids += self._erase_versions(memory, first_tainted=min(tainted[memory.id]))
        return uuids

    def _erase_versions(self, memory: Memory, first_tainted: int) -> list[str]:
        """Erase a version, and those after it, since a later edit may keep the text.

        An active, reviewed memory is flagged for review and, with `keeps_reviewed`, keeps its
        current version. Any other is rolled back to its last clean version, or deleted.
        """
        tx = self._tx
        history = memories.history(tx, memory)
        clean_versions = [version for version in history if version.version < first_tainted]
        if memory.trust == Trust.REVIEWED and memory.status == ACTIVE:
            self._kept_memory_ids.add(memory.id)
            if self._keeps_reviewed:
                self._delete_versions(memory, first_tainted, memory.version - 1)
                seals.reseal(tx.settings, memories.history(tx, memory))
                return []
            self.erased_reviewed.add(memory.key)
        if not clean_versions:
            return self._deleter.delete_memory(memory)
        self._delete_versions(memory, first_tainted, memory.version)
        self._roll_back(memory, clean_versions[-1])
        seals.reseal(tx.settings, memories.history(tx, memory))
        return [memory.uuid]

    def _delete_versions(self, memory: Memory, first: int, last: int) -> None:
        tx = self._tx
        versions = delete(MemoryVersion).filter_by(memory_id=memory.id)
        versions = versions.where(MemoryVersion.version.between(first, last))
        times = tx.scalars(versions.returning(MemoryVersion.created_at)).all()
        tombstones.add(tx, [tombstones.of_version(memory.uuid, time) for time in times])
        self._deleter.forget_usage(memory)

    def _roll_back(self, memory: Memory, version: MemoryVersion) -> None:
        """Give a memory the wording of an earlier version. An inactive one is not revived."""
        self.counts["memories"] += 1
        self._deleter.unindex(Source.MEMORY, [memory.id])
        status = version.status if memory.status == ACTIVE else memory.status
        # So that the write below adds a version even if the words are the same.
        memory.status = _BEING_ROLLED_BACK
        memories.write(
            self._tx,
            self.scope_id,
            memories.wording_in(memory, version),
            trust=Trust(version.trust),
            author=version.author,
            status=status,
            reason="Its later versions were purged.",
        )

    def _flag_kept_memories(self) -> None:
        """Put each kept memory in the review queue, as a proposal of its unchanged wording."""
        reason = _FLAG_REASON if self._keeps_reviewed else _ROLLED_BACK_REASON
        for memory in rows_where(self._tx, Memory, Memory.id, self._kept_memory_ids):
            wording = memories.wording_of(memory)
            proposals.propose_change(self._tx, memory, wording, self._author, reason)
            self.flagged.append(memory.key)

    def _delete_leftovers(self) -> None:
        """Delete the entities, claim keys and vectors that could hold erased text."""
        tx = self._tx
        graph.drop_unmentioned(tx, self.scope_id)
        remaining_ids = select(Memory.id).filter_by(scope_id=self.scope_id)
        claim_keys = delete(ClaimKey).filter_by(scope_id=self.scope_id)
        tx.execute_and_count(claim_keys.where(ClaimKey.memory_id.not_in(remaining_ids)))
        self.counts["vectors"] += embeddings.delete_unused(tx)


def _reset_session(tx: Tx, session: Session) -> None:
    """Leave a session with nothing to distill and, unless it is a feed, close it."""
    session.working_context = None
    session.conversation_id = None
    if not session.is_feed and session.purged_at is None:
        session.purged_at = tx.now()
    session.distilled_seq = session.last_seq
    session.flush_seq = session.last_seq
    session.learned_seq = session.last_seq
    session.chars = 0
    session.distilled_chars = 0


def _delete_references(tx: Tx, session: Session) -> None:
    """Delete the rows of other features that point to a session or its turns."""
    event_ids = select(Event.id).filter_by(session_id=session.id)
    tx.execute_and_count(delete(Retrieval).where(Retrieval.hot_id.in_(event_ids)))
    # The audit of a candidate that this session repeated may quote the repeat.
    repeated_ids = select(Sighting.proposal_id).filter_by(session_id=session.id)
    tx.execute_and_count(update(Proposal).where(Proposal.id.in_(repeated_ids)).values(audit=null()))
    tx.execute_and_count(delete(Sighting).filter_by(session_id=session.id))
    tx.execute_and_count(delete(BranchTip).filter_by(session_id=session.id))
    uses = delete(Use).filter_by(scope_id=session.scope_id, conversation=session.external_id)
    tx.execute_and_count(uses)


def _move_to_other_session(tx: Tx, proposal: Proposal) -> None:
    """If another session contains a candidate's text, move the candidate there so it is kept."""
    words = proposal.content.casefold().rstrip(".!")
    for turn in audit.sources(tx, proposal):
        if words not in turn.content.casefold():
            continue
        tx.execute(delete(Sighting).filter_by(proposal_id=proposal.id, session_id=turn.session_id))
        proposal.session_id = turn.session_id
        proposal.source_event_ids = [turn.external_id]
        proposal.author = turn.author
        proposal.checkpoint_id = None
        proposal.audit = None
        return


def _tainted_versions(
    tx: Tx, source_uuids: Sequence[str], derived: Collection[str]
) -> dict[int, list[int]]:
    """List, by memory id, the versions that were made from the erased sources."""
    tainted = defaultdict(list)
    for memory in rows_where(tx, Memory, Memory.uuid, derived):
        # The memory itself was derived from a source, so it is tainted from its first version.
        tainted[memory.id].append(1)
    for promoted in rows_where(tx, MemoryVersion, MemoryVersion.proposal_uuid, source_uuids):
        tainted[promoted.memory_id].append(promoted.version)
    for memory_uuid, version in lineage.versions_among(derived):
        for memory in rows_where(tx, Memory, Memory.uuid, [memory_uuid]):
            # An import brings back the lineage of a version that was erased before.
            if tx.get(MemoryVersion, (memory.id, version)):
                tainted[memory.id].append(version)
    return tainted
