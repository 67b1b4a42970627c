"""The comparing phase: drop what a newer memory repeats or replaces, by rule."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import delete, select, update

from teamlore.db.database import Tx, in_batches
from teamlore.memories import store as memories
from teamlore.memories.claims import KEYS_VERSION, Verdict, judge
from teamlore.memories.entries import SEPARATOR, entries_of, is_joined
from teamlore.memories.models import ACTIVE, COLD, Memory, SleepProgress, Trust
from teamlore.review.models import SAYS_OTHERWISE, SAYS_THE_SAME, Action
from teamlore.sleep import precedence, questions
from teamlore.sleep.models import ChangeKind, ClaimKey, CycleNotes
from teamlore.sleep.precedence import Entry
from teamlore.sleep.steps import AUTHOR, CycleStep, is_pinned
from teamlore.tiers import warm

_ENTRIES_PER_STEP = 500
_REASONS = {
    ChangeKind.MERGED: SAYS_THE_SAME,
    ChangeKind.SUPERSEDED: f"A newer memory {SAYS_OTHERWISE}",
}


class _Drop(NamedTuple):
    """Why an entry is dropped (MERGED or SUPERSEDED), and the entry that is kept instead."""

    kind: ChangeKind
    winner: Entry


def compare(step: CycleStep) -> bool:
    """Compare the next batch of new or changed memories with each other, and with earlier ones."""
    if step.cycle.notes.get("keys_version") != KEYS_VERSION:
        _forget_outdated_keys(step)
    batch = _next_batch(step)
    if not batch:
        return False
    _Comparison(step).run(batch)
    for memory in batch:
        memory.examined = SleepProgress.COMPARED
    return True


def _forget_outdated_keys(step: CycleStep) -> None:
    """Have every memory compared again, if an earlier release made the scope's claim keys."""
    step.cycle.save_notes(CycleNotes(keys_version=KEYS_VERSION))
    if step.notes_of_last_cycle().get("keys_version") == KEYS_VERSION:
        return
    step.tx.execute(delete(ClaimKey).filter_by(scope_id=step.scope_id))
    step.tx.execute(
        update(Memory)
        .filter_by(scope_id=step.scope_id, status=ACTIVE)
        .where(Memory.examined != SleepProgress.NOT)
        .values(examined=SleepProgress.NOT)
    )
    step.cycle.cursor = 0


def _next_batch(step: CycleStep) -> list[Memory]:
    """Take memories until they hold enough entries for one step."""
    batch = []
    entry_count = 0
    for memory in step.next_memories(Memory.examined == SleepProgress.NOT):
        if entry_count >= _ENTRIES_PER_STEP:
            break
        batch.append(memory)
        entry_count += len(entries_of(memory))
        # `next_memories` moved the cursor past all that it read. Move it back to the last taken.
        step.cycle.cursor = memory.id
    return batch


class _Comparison:
    """One step's comparisons. It decides which entries to drop, and then rewrites each memory."""

    def __init__(self, step: CycleStep) -> None:
        self._step = step
        self._tx = step.tx
        # By memory, and then by the entry's position in it.
        self._drops: defaultdict[Memory, dict[int, _Drop]] = defaultdict(dict)

    def run(self, batch: Sequence[Memory]) -> None:
        new_entries = _comparable_entries(self._tx, batch)
        # The "holder" of a claim key is the newest entry that made a claim with that key.
        holders = self._load_earlier_holders(new_entries)
        new_holder_ids: dict[int, int] = {}
        for entry in new_entries:
            for rival in precedence.rivals_of(entry, holders):
                if self._is_kept(entry) and self._is_kept(rival):
                    older, newer = sorted((rival, entry), key=precedence.recency)
                    self._resolve_pair(older, newer)
            if self._is_kept(entry):
                for key in entry.keys:
                    if self._takes_over(entry, holders.get(key)):
                        holders[key] = entry
                        new_holder_ids[key] = entry.memory.id

        _save_holders(self._tx, self._step.scope_id, new_holder_ids)
        for memory, drops in self._drops.items():
            self._rewrite(memory, drops)

    def _load_earlier_holders(self, new_entries: Sequence[Entry]) -> dict[int, Entry]:
        """Load, by key, the earlier entries that share a key with a new one."""
        keys: set[int] = set()
        for entry in new_entries:
            keys.update(entry.rival_keys)
        new_memory_ids = {entry.memory.id for entry in new_entries}
        earlier_ids = _holder_ids(self._tx, self._step.scope_id, keys) - new_memory_ids

        holders: dict[int, Entry] = {}
        for entry in _comparable_entries(self._tx, _load_memories(self._tx, earlier_ids)):
            for key in keys.intersection(entry.keys):
                if self._takes_over(entry, holders.get(key)):
                    holders[key] = entry
        return holders

    def _takes_over(self, entry: Entry, holder: Entry | None) -> bool:
        if holder is None or not self._is_kept(holder):
            return True
        return precedence.recency(entry) > precedence.recency(holder)

    def _is_kept(self, entry: Entry) -> bool:
        return entry.position not in self._drops.get(entry.memory, {})

    def _resolve_pair(self, older: Entry, newer: Entry) -> None:
        """Drop one of two entries, ask a reviewer about them, or do nothing."""
        verdict = judge(older.claim, newer.claim)
        if verdict is None or precedence.are_parallel(older, newer):
            return
        if verdict is Verdict.REPEATS:
            loser, winner = sorted((older, newer), key=precedence.merit)
            if precedence.is_redundant(loser.memory, winner.memory):
                self._merge(loser, winner)
            return
        # Whatever the reviewer answers stands, such as "keep both".
        if questions.was_asked(self._tx, older.memory, newer.memory):
            return
        if verdict is Verdict.REPLACES and precedence.may_supersede(newer.memory, older.memory):
            self._supersede(older, newer)
        else:
            questions.ask_which_holds(self._step, older.memory, newer.memory)

    def _merge(self, loser: Entry, winner: Entry) -> None:
        kind = ChangeKind.MERGED
        if loser.memory.trust != Trust.REVIEWED:
            if not precedence.is_permanent(loser.memory):
                self._drops[loser.memory][loser.position] = _Drop(kind, winner)
        # A proposal is about a whole memory, and cannot take out one entry.
        elif not is_joined(loser.memory):
            wording = memories.wording_of(winner.memory)
            self._step.propose(loser.memory, wording, _REASONS[kind], Action.MERGE, [winner.memory])

    def _supersede(self, older: Entry, newer: Entry) -> None:
        kind = ChangeKind.SUPERSEDED
        if not precedence.needs_a_reviewer(older.memory, newer.memory):
            self._drops[older.memory][older.position] = _Drop(kind, newer)
        elif is_joined(older.memory):
            questions.ask_which_holds(self._step, older.memory, newer.memory)
        else:
            questions.propose_replacement(self._step, older.memory, newer, _REASONS[kind])

    def _rewrite(self, memory: Memory, drops: Mapping[int, _Drop]) -> None:
        """Remove the dropped entries from a memory. If none is left, move it to the cold tier."""
        kind, winner = _drop_to_report(list(drops.values()))
        reason = _REASONS[kind]
        remaining = [
            text for position, text in enumerate(entries_of(memory)) if position not in drops
        ]
        if remaining:
            wording = replace(
                memories.wording_of(memory),
                content=SEPARATOR.join(remaining),
                # The old summary would still mention the dropped entries.
                details=memory.details.changed(summary=None),
            )
            trust = Trust(memory.trust)
            memories.write(
                self._tx, memory.scope_id, wording, trust=trust, author=AUTHOR, reason=reason
            )
        else:
            memories.deactivate(
                self._tx,
                memory,
                successor=winner.memory,
                status=COLD,
                author=AUTHOR,
                reason=reason,
                true_since=winner.said_at if kind is ChangeKind.SUPERSEDED else None,
            )
        memory.examined = SleepProgress.COMPARED
        self._step.record_change(
            kind, reason, memory.id, other_id=winner.memory.id, version=memory.version
        )


def _drop_to_report(drops: Sequence[_Drop]) -> _Drop:
    """Choose which of a memory's drops to record as its change. SUPERSEDED comes before MERGED."""
    for drop in drops:
        if drop.kind is ChangeKind.SUPERSEDED:
            return drop
    return drops[0]


def _comparable_entries(tx: Tx, candidates: Sequence[Memory]) -> list[Entry]:
    now = tx.now()
    comparable = []
    for memory in candidates:
        # A memory that will expire must not replace one that will not.
        will_expire = memory.details.expires_at is not None
        if warm.is_warm(memory, now) and not will_expire and not is_pinned(memory):
            comparable.append(memory)
    return precedence.split_into_entries(tx, comparable)


def _holder_ids(tx: Tx, scope_id: int, keys: set[int]) -> set[int]:
    """Return the ids of the memories that last made claims with these keys."""
    memory_ids: set[int] = set()
    for batch in in_batches(keys):
        holders = select(ClaimKey.memory_id).where(
            ClaimKey.scope_id == scope_id, ClaimKey.key.in_(batch)
        )
        memory_ids.update(tx.scalars(holders))
    return memory_ids


def _load_memories(tx: Tx, memory_ids: set[int]) -> list[Memory]:
    loaded: list[Memory] = []
    for batch in in_batches(sorted(memory_ids)):
        loaded.extend(tx.scalars(select(Memory).where(Memory.id.in_(batch)).order_by(Memory.id)))
    return loaded


def _save_holders(tx: Tx, scope_id: int, memory_id_by_key: Mapping[int, int]) -> None:
    if not memory_id_by_key:
        return
    insert = tx.upsert(ClaimKey).values(scope_id=scope_id)
    upsert = insert.on_conflict_do_update(
        index_elements=["scope_id", "key"], set_={"memory_id": insert.excluded.memory_id}
    )
    rows = [
        {"key": key, "memory_id": memory_id} for key, memory_id in sorted(memory_id_by_key.items())
    ]
    tx.connection().execute(upsert, rows)
