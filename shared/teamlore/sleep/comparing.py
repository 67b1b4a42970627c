"""The comparing phase: drop what a newer memory repeats or replaces, by rule."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import select

from teamlore.db.database import Tx, in_batches
from teamlore.memories import store as memories
from teamlore.memories.claims import Verdict, judge
from teamlore.memories.entries import SEPARATOR, entries_of, is_joined, stated_at
from teamlore.memories.models import COLD, Memory, SleepProgress, Trust
from teamlore.review.models import Action
from teamlore.sleep import precedence
from teamlore.sleep.models import ChangeKind, ClaimKey
from teamlore.sleep.precedence import Entry
from teamlore.sleep.steps import AUTHOR, CycleStep, is_pinned
from teamlore.tiers import warm

_ENTRIES_PER_STEP = 500
_REASONS = {
    ChangeKind.MERGED: "Another memory says the same.",
    ChangeKind.SUPERSEDED: "A newer memory says otherwise.",
    ChangeKind.FOUND_CONTRADICTION: "The two may contradict each other.",
}


class _Drop(NamedTuple):
    """Why an entry is dropped (MERGED or SUPERSEDED), and the memory that is kept instead."""

    kind: ChangeKind
    winner: Memory


def compare(step: CycleStep) -> bool:
    """Compare the next batch of new or changed memories with each other, and with earlier ones."""
    batch = _next_batch(step)
    if not batch:
        return False
    _Comparison(step).run(batch)
    for memory in batch:
        memory.examined = SleepProgress.COMPARED
    return True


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
        self._now = step.tx.now()
        # By memory, and then by the entry's position in it.
        self._drops: defaultdict[Memory, dict[int, _Drop]] = defaultdict(dict)

    def run(self, batch: Sequence[Memory]) -> None:
        new_entries = list(_comparable_entries(batch, self._now))
        # The "holder" of a claim key is the last entry that made a claim with that key.
        holders = self._load_earlier_holders(new_entries)
        new_holder_ids: dict[int, int] = {}
        for entry in new_entries:
            for rival in precedence.rivals_of(entry, holders):
                if self._is_kept(entry) and self._is_kept(rival):
                    older, newer = sorted((rival, entry), key=precedence.recency)
                    self._resolve_pair(older, newer)
            if self._is_kept(entry):
                for key in entry.claim.keys:
                    holders[key] = entry
                    new_holder_ids[key] = entry.memory.id

        _save_holders(self._tx, self._step.scope_id, new_holder_ids)
        for memory, drops in self._drops.items():
            self._rewrite(memory, drops)

    def _load_earlier_holders(self, new_entries: Sequence[Entry]) -> dict[int, Entry]:
        """Load, by key, the earlier entries whose keys a new entry looks up (its `probes`)."""
        probes: set[int] = set()
        for entry in new_entries:
            probes.update(entry.claim.probes)
        new_memory_ids = {entry.memory.id for entry in new_entries}
        earlier_ids = _holder_ids(self._tx, self._step.scope_id, probes) - new_memory_ids

        holders: dict[int, Entry] = {}
        for entry in _comparable_entries(_load_memories(self._tx, earlier_ids), self._now):
            for key in probes.intersection(entry.claim.keys):
                holders[key] = entry
        return holders

    def _is_kept(self, entry: Entry) -> bool:
        return entry.position not in self._drops.get(entry.memory, {})

    def _resolve_pair(self, older: Entry, newer: Entry) -> None:
        """Drop one of two entries, record that they may contradict each other, or do nothing."""
        verdict = judge(older.claim, newer.claim)
        if verdict is None or precedence.are_parallel(older, newer):
            return
        if verdict is Verdict.REPEATS:
            loser, winner = sorted((older, newer), key=precedence.merit)
            if precedence.is_redundant(loser, winner):
                self._drop(loser, winner, ChangeKind.MERGED)
        elif verdict is Verdict.REPLACES and precedence.may_supersede(newer.memory, older.memory):
            self._drop(older, newer, ChangeKind.SUPERSEDED)
        else:
            kind = ChangeKind.FOUND_CONTRADICTION
            self._step.record_change(
                kind, _REASONS[kind], older.memory.id, other_id=newer.memory.id
            )

    def _drop(self, loser: Entry, winner: Entry, kind: ChangeKind) -> None:
        if loser.memory.trust == Trust.REVIEWED:
            self._propose_drop(loser.memory, winner, kind)
        elif not precedence.is_permanent(loser.memory):
            self._drops[loser.memory][loser.position] = _Drop(kind, winner.memory)

    def _propose_drop(self, reviewed: Memory, winner: Entry, kind: ChangeKind) -> None:
        reason = _REASONS[kind]
        source = winner.memory
        if is_joined(reviewed) or source is reviewed:
            # A proposal is about a whole memory, and cannot take out one entry.
            self._step.record_change(
                ChangeKind.FOUND_CONTRADICTION, reason, reviewed.id, other_id=source.id
            )
        elif kind is ChangeKind.MERGED:
            wording = memories.wording_of(source)
            self._step.propose(reviewed, wording, reason, Action.MERGE, [source])
        else:
            content = winner.claim.text if is_joined(source) else source.content
            wording = replace(memories.wording_of(reviewed), content=content, cites=source.cites)
            self._step.propose(reviewed, wording, reason, Action.CORRECT, [source])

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
                successor=winner,
                status=COLD,
                author=AUTHOR,
                reason=reason,
                true_since=stated_at(winner) if kind is ChangeKind.SUPERSEDED else None,
            )
        memory.examined = SleepProgress.COMPARED
        self._step.record_change(
            kind, reason, memory.id, other_id=winner.id, version=memory.version
        )


def _drop_to_report(drops: Sequence[_Drop]) -> _Drop:
    """Choose which of a memory's drops to record as its change. SUPERSEDED comes before MERGED."""
    for drop in drops:
        if drop.kind is ChangeKind.SUPERSEDED:
            return drop
    return drops[0]


def _comparable_entries(candidates: Sequence[Memory], now: datetime) -> Iterator[Entry]:
    for memory in candidates:
        # A memory that will expire must not replace one that will not.
        will_expire = memory.details.expires_at is not None
        if warm.is_warm(memory, now) and not will_expire and not is_pinned(memory):
            yield from precedence.split_into_entries(memory)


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
