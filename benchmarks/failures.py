"""How many repeated failures would have had a hint?

python -m benchmarks.failures FOLDER... [--sample 30] [--seed 1] [--per-signature 3] [--lessons]

Each folder holds one repo's transcripts, which are replayed in time order. A failed command is
repeated if an earlier conversation had one of its signatures. It has a hint if another conversation
had fixed that signature by then.
"""

import argparse
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from teamlore.common import facts
from teamlore.common.text import one_line
from teamlore.evidence import withdrawals
from teamlore.evidence.models import Event
from teamlore.lessons.fixes import choice, finding, recurrence, wording
from teamlore.lessons.models import Fix
from teamlore_cli.capture.transcripts.transcript import Transcript

TURNS_SHOWN = 7
LINE_CHARS = 220


class Hinted(NamedTuple):
    signature: str
    text: str
    # The failure, and the turns that followed it.
    turns: Sequence[Event]


@dataclass
class Replay:
    counts: Counter[str] = field(default_factory=Counter)
    hinted: list[Hinted] = field(default_factory=list)
    lessons: dict[str, str] = field(default_factory=dict)


def read_conversations(folder: Path) -> list[list[Event]]:
    """Read a folder's conversations. A turn that a fork copied counts only where it is first."""
    conversations: list[list[Event]] = []
    seen_ids = set()
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        events: list[Event] = []
        for turn in Transcript(path).turns():
            if turn.created_at is None or turn.id in seen_ids:
                continue
            seen_ids.add(turn.id)
            event = Event(
                session_id=len(conversations),
                seq=len(events) + 1,
                role=turn.role,
                content=turn.content,
                details=turn.metadata,
                author="someone",
                created_at=datetime.fromisoformat(turn.created_at),
            )
            events.append(event)
        conversations.append(withdrawals.standing(events))
    return conversations


def replay(conversations: Sequence[Sequence[Event]]) -> Replay:
    result = Replay()
    fixes = [fix for turns in conversations for fix in finding.fixes_in(turns)]
    fixes_by_signature: defaultdict[str, list[Fix]] = defaultdict(list)
    for fix in sorted(fixes, key=lambda fix: fix.at):
        known = fixes_by_signature[fix.signature]
        known.append(fix)
        if agreeing := recurrence.recurring(known[-choice.FIXES_WEIGHED :]):
            result.lessons.setdefault(fix.signature, recurrence.text_of(agreeing[0]))

    failures = [
        (fact, turns[position : position + TURNS_SHOWN])
        for turns in conversations
        for position, turn in enumerate(turns)
        if isinstance(fact := facts.fact_in(turn.details), facts.CommandRun)
        and fact.outcome == "failed"
    ]
    sessions_by_signature: defaultdict[str, set[int]] = defaultdict(set)
    told = set()
    for run, turns in sorted(failures, key=lambda failure: failure[1][0].created_at):
        failure = turns[0]
        signatures = [error.signature for error in run.errors]
        result.counts["failed"] += 1
        result.counts["with a signature"] += bool(signatures)
        if any(sessions_by_signature[name] - {failure.session_id} for name in signatures):
            result.counts["repeated"] += 1
        for signature in signatures:
            sessions_by_signature[signature].add(failure.session_id)

        hints = [hint_for(turns, run, fixes_by_signature[name]) for name in signatures]
        if hint := next(filter(None, hints), None):
            result.counts["with a hint"] += 1
            # A conversation is told each thing once.
            if (failure.session_id, hint.signature) not in told:
                told.add((failure.session_id, hint.signature))
                result.hinted.append(hint)
    return result


def hint_for(turns: Sequence[Event], run: facts.CommandRun, fixes: Sequence[Fix]) -> Hinted | None:
    """Write the hint that the fixes of one signature gave when the first of these turns failed."""
    failure = turns[0]
    known = [fix for fix in fixes if fix.at < failure.created_at][-choice.FIXES_WEIGHED :]
    others = [fix for fix in known if fix.session_id != failure.session_id]
    fix = choice.best(others, run.command)
    if fix is None:
        return None
    return Hinted(fix.signature, wording.hint(fix, choice.other_way(others, fix), str), turns)


def sample(hints: Sequence[Hinted], size: int, seed: int, per_signature: int) -> list[Hinted]:
    """Draw hints, but only a few for one signature, which could otherwise fill the sample."""
    drawn = []
    counts: Counter[str] = Counter()
    for hint in random.Random(seed).sample(hints, len(hints)):
        counts[hint.signature] += 1
        if counts[hint.signature] <= per_signature:
            drawn.append(hint)
    return drawn[:size]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--sample", type=int, default=0, help="hints to print, with what followed")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--per-signature", type=int, default=3, help="its most hints in a sample")
    parser.add_argument("--lessons", action="store_true", help="print the lessons of the fixes")
    options = parser.parse_args()

    hints = []
    for folder in options.folders:
        result = replay(read_conversations(folder))
        hints += result.hinted
        names = ("failed", "with a signature", "repeated", "with a hint")
        counts = ", ".join(f"{result.counts[name]} {name}" for name in names)
        print(f"{folder}: {counts}; {len(result.hinted)} hints said, {len(result.lessons)} lessons")
        if options.lessons:
            for lesson in result.lessons.values():
                print(f"  - {lesson}")

    drawn = sample(hints, options.sample, options.seed, options.per_signature)
    for number, hint in enumerate(drawn, start=1):
        print(f"\n{number}. {hint.text}")
        print("   What happened:")
        for turn in hint.turns:
            print(f"     {turn.role}: {one_line(turn.content, LINE_CHARS)}")


if __name__ == "__main__":
    main()
