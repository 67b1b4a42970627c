"""Phase 3, by rule: drop what a newer memory repeats or replaces."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import select

from teamlore.common.tokens import terms
from teamlore.db.database import Tx, in_batches
from teamlore.memories import store as memories
from teamlore.memories.claims import Claim, Verdict, judge
from teamlore.memories.entries import SEPARATOR, entries_of, is_joined, stated_at
from teamlore.memories.models import ACTIVE, COLD, Memory, MemoryRole, SleepProgress, Trust
from teamlore.review.models import Action
from teamlore.sleep.models import Change, ChangeKind, ClaimKey
from teamlore.sleep.steps import AUTHOR, CycleStep, is_pinned
from teamlore.sleep.triage import propose

_REASONS = {
    Verdict.REPEATS: (ChangeKind.MERGED, "Another memory says the same."),
    Verdict.REPLACES: (ChangeKind.SUPERSEDED, "A newer memory says otherwise."),
}
_TRUST_ORDER = [Trust.DERIVED, Trust.ASSERTED, Trust.REVIEWED]
_ENTRIES_AT_ONCE = 500
_CONTRADICTIONS_READ = 50


class Entry(NamedTuple):
    memory: Memory
    place: int
    claim: Claim

    @property
    def age_order(self) -> tuple[object, ...]:
        return stated_at(self.memory), self.memory.id, self.place

    @property
    def claim_to_stay(self) -> tuple[object, ...]:
        memory = self.memory
        trust = _TRUST_ORDER.index(Trust(memory.trust))
        is_kept = bool(memory.graduated_at or memory.details.hints.retention)
        return trust, is_kept, len(self.claim.terms), memory.importance, *self.age_order


def compare(step: CycleStep) -> bool:
    batch, size = [], 0
    for memory in step.next_memories(Memory.examined == SleepProgress.NOT):
        if size < _ENTRIES_AT_ONCE:
            batch.append(memory)
            size, step.cycle.cursor = size + len(entries_of(memory)), memory.id
    _Comparison(step, [each for each in batch if _is_open(each)]).run()
    for memory in batch:
        memory.examined = SleepProgress.COMPARED
    return bool(batch)


def _is_open(memory: Memory) -> bool:
    """What expires must not take the place of what does not."""
    is_left_alone = is_pinned(memory) or memory.details.expires_at
    return memory.status == ACTIVE and memory.role == MemoryRole.FACT and not is_left_alone


def _is_weaker(one: Memory, other: Memory) -> bool:
    """Then it is only noted as a contradiction."""
    return one.category == "observation" != other.category or one.details.confidence == "low"


def _are_parallel(one: Entry, other: Entry) -> bool:
    """As `staging-ttl` and `prod-ttl`: the keys say what the texts do not."""
    words = [
        set(terms(" ".join(filter(str.isalpha, re.split(r"[\W_]", e.memory.key)))))
        for e in (one, other)
    ]
    unsaid = [each - one.claim.terms - other.claim.terms - {"old", "new"} for each in words]
    return bool(words[0] & words[1] and unsaid[0] - unsaid[1] and unsaid[1] - unsaid[0])


def _entries(memory: Memory) -> list[Entry]:
    return [Entry(memory, place, Claim(text)) for place, text in enumerate(entries_of(memory))]


class _Comparison:
    def __init__(self, step: CycleStep, batch: Sequence[Memory]) -> None:
        self._step, self._tx = step, step.tx
        self._new = [entry for memory in batch for entry in _entries(memory)]
        # By memory and place: why an entry goes, and the memory that outlives it.
        self._dropped: defaultdict[Memory, dict[int, tuple[Verdict, Memory]]] = defaultdict(dict)

    def run(self) -> None:
        holders, taken = self._earlier_holders(), dict[int, int]()
        for entry in self._new:
            rivals = (holders[key] for key in entry.claim.probes if key in holders)
            for rival in dict.fromkeys(rivals):
                if self._stands(entry) and self._stands(rival):
                    self._settle(*sorted((rival, entry), key=lambda each: each.age_order))
            if self._stands(entry):
                holders |= dict.fromkeys(entry.claim.keys, entry)
                taken |= dict.fromkeys(entry.claim.keys, entry.memory.id)
        if taken:
            new = self._tx.upsert(ClaimKey).values(scope_id=self._step.cycle.scope_id)
            moved = {"memory_id": new.excluded.memory_id}
            self._tx.connection().execute(
                new.on_conflict_do_update(index_elements=["scope_id", "key"], set_=moved),
                [{"key": key, "memory_id": taken[key]} for key in sorted(taken)],
            )
        for memory, dropped in self._dropped.items():
            self._rewrite(memory, dropped)

    def _earlier_holders(self) -> dict[int, Entry]:
        probes = {key for entry in self._new for key in entry.claim.probes}
        held = select(ClaimKey.memory_id).filter_by(scope_id=self._step.cycle.scope_id)
        ids = {
            memory_id
            for keys in in_batches(probes)
            for memory_id in self._tx.scalars(held.where(ClaimKey.key.in_(keys)))
        } - {entry.memory.id for entry in self._new}
        return {
            key: entry
            for batch in in_batches(sorted(ids))
            for memory in self._tx.scalars(
                select(Memory).where(Memory.id.in_(batch)).order_by("id")
            )
            for entry in (_entries(memory) if _is_open(memory) else [])
            for key in probes.intersection(entry.claim.keys)
        }

    def _stands(self, entry: Entry) -> bool:
        return entry.place not in self._dropped.get(entry.memory, ())

    def _settle(self, old: Entry, new: Entry) -> None:
        verdict, loser, winner = judge(old.claim, new.claim), old, new
        if verdict is None or _are_parallel(old, new):
            return
        if verdict is Verdict.REPEATS:
            loser, winner = sorted((old, new), key=lambda each: each.claim_to_stay)
            # Another category, or words that the other lacks, are worth keeping.
            is_other_kind = (
                "note" not in (kinds := {old.memory.category, new.memory.category})
                and len(kinds) > 1
            )
            adds_nothing = loser.claim.terms <= winner.claim.terms or loser.claim.rewords(
                winner.claim
            )
            if is_other_kind or not adds_nothing:
                return
        is_permanent = loser.memory.details.hints.retention == "permanent"
        if verdict is Verdict.MAY_CONTRADICT or (
            verdict is Verdict.REPLACES and (is_permanent or _is_weaker(new.memory, old.memory))
        ):
            why = "The two may contradict each other."
            self._step.note(ChangeKind.FOUND_CONTRADICTION, why, old.memory.id, new.memory.id)
        elif loser.memory.trust == Trust.REVIEWED:
            self._propose(verdict, loser.memory, winner)
        elif not is_permanent:
            self._dropped[loser.memory][loser.place] = verdict, winner.memory

    def _propose(self, verdict: Verdict, memory: Memory, winner: Entry) -> None:
        why, other = _REASONS[verdict][1], winner.memory
        if is_joined(memory) or other is memory:
            self._step.note(ChangeKind.FOUND_CONTRADICTION, why, memory.id, other.id)
        elif verdict is Verdict.REPEATS:
            propose(self._step, memory, memories.wording_of(other), why, Action.MERGE, other)
        else:
            text = winner.claim.text if is_joined(other) else other.content
            wording = replace(memories.wording_of(memory), content=text, cites=other.cites)
            propose(self._step, memory, wording, why, Action.CORRECT, other)

    def _rewrite(self, memory: Memory, dropped: dict[int, tuple[Verdict, Memory]]) -> None:
        left = [text for place, text in enumerate(entries_of(memory)) if place not in dropped]
        verdict, winner = max(dropped.values(), key=lambda each: each[0] is Verdict.REPLACES)
        (did, why), tx = _REASONS[verdict], self._tx
        if left:
            # Its summary would still say what has gone.
            details = memory.details.changed(summary=None)
            wording = replace(
                memories.wording_of(memory), content=SEPARATOR.join(left), details=details
            )
            memories.write(
                tx, memory.scope_id, wording, trust=Trust(memory.trust), author=AUTHOR, reason=why
            )
        else:
            since = stated_at(winner) if verdict is Verdict.REPLACES else None
            memories.deactivate(
                tx,
                memory,
                successor=winner,
                status=COLD,
                author=AUTHOR,
                reason=why,
                true_since=since,
            )
        memory.examined = SleepProgress.COMPARED
        self._step.note(did, why, memory.id, winner.id, memory.version)


def contradictions(one: Memory, other: Memory) -> Iterator[str]:
    earlier = {key: entry for entry in _entries(one) for key in entry.claim.keys}
    for entry in _entries(other):
        for rival in dict.fromkeys(earlier[key] for key in entry.claim.probes if key in earlier):
            is_before = rival.age_order < entry.age_order
            if is_before and judge(rival.claim, entry.claim) not in (None, Verdict.REPEATS):
                yield f'"{rival.claim.text}" against "{entry.claim.text}"'


def open_contradictions(tx: Tx, scope_id: int) -> list[str]:
    """Those that sleep found and left, for as long as both sides stand."""
    left = select(Change.subject_id, Change.other_id).filter_by(scope_id=scope_id)
    left = left.where(Change.did.in_((ChangeKind.FOUND_CONTRADICTION, ChangeKind.PROPOSED)))
    found: list[str] = []
    for ids in dict.fromkeys(
        tx.execute(left.order_by(Change.id.desc()).limit(_CONTRADICTIONS_READ))
    ):
        one, other = (tx.get(Memory, each or 0) for each in ids)
        if one and other and one.status == other.status == ACTIVE:
            found += contradictions(one, other)
    return list(dict.fromkeys(found))
