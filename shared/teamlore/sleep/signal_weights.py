"""The phase before scoring: adapt how much each signal counts, from the scope's feedback."""

from collections import Counter
from collections.abc import Mapping

from sqlalchemy import func, select

from teamlore.db.database import Tx
from teamlore.memories.models import Memory
from teamlore.sleep import uses
from teamlore.sleep.models import CycleNotes
from teamlore.sleep.steps import CycleStep
from teamlore.tiers import feedback, warm
from teamlore.tiers.models import Retrieval

_INITIAL_WEIGHTS = {
    "recency": 0.25,
    "frequency": 0.2,
    "centrality": 0.2,
    "reflection": 0.15,
    "stability": 0.2,
}
_MIN_WEIGHT = 0.05
_MAX_WEIGHT = 0.5

# The weights adapt only after this many outcomes. A decisive one is positive or negative.
_MIN_OUTCOMES = 100
_MIN_DECISIVE_OUTCOMES = 50

# If high-weight memories get good feedback, the usage signals count for more.
# If they get poor feedback, the graph and reflection signals do.
_GOOD_SUCCESS_RATE = 0.6
_POOR_SUCCESS_RATE = 0.4
_UNKNOWN_SUCCESS_RATE = 0.5
_NUDGES_IF_GOOD = {"recency": 0.01, "frequency": 0.005}
_NUDGES_IF_POOR = {"centrality": 0.01, "reflection": 0.01, "recency": -0.01}


def adapt(step: CycleStep) -> bool:
    """Save this cycle's weights: the last cycle's, nudged if there is enough new feedback."""
    tx = step.tx
    last_notes = step.notes_of_last_cycle()
    weights = last_notes.get("weights", _INITIAL_WEIGHTS)

    outcomes = _count_outcomes(tx, step.scope_id)
    decisive_count = outcomes[feedback.POSITIVE] + outcomes[feedback.NEGATIVE]
    is_enough = outcomes.total() >= _MIN_OUTCOMES and decisive_count >= _MIN_DECISIVE_OUTCOMES
    is_new = outcomes.total() != last_notes.get("feedback")
    if is_enough and is_new:
        weights = _nudge(weights, _success_rate(tx, step.scope_id))

    notes = CycleNotes(
        weights=weights,
        feedback=outcomes.total(),
        most_accesses=uses.most_of_any_memory(tx, step.scope_id),
    )
    step.cycle.save_notes(notes)
    return False


def _count_outcomes(tx: Tx, scope_id: int) -> Counter[str | None]:
    statement = (
        select(Retrieval.outcome, func.count())
        .where(Retrieval.scope_id == scope_id, Retrieval.outcome.is_not(None))
        .group_by(Retrieval.outcome)
    )
    return Counter(dict(tx.execute(statement).all()))


def _success_rate(tx: Tx, scope_id: int) -> float:
    """Return the positive share of the feedback on memories of median weight or more."""
    is_warm = (Memory.scope_id == scope_id) & warm.condition(tx.now())
    warm_count = tx.execute(select(func.count()).where(is_warm)).scalar_one()
    lowest_first = select(Memory.weight).where(is_warm).order_by(Memory.weight)
    middle_row = lowest_first.offset(warm_count // 2).limit(1)
    median_weight = tx.scalar(middle_row) or 0

    sums = select(
        func.coalesce(func.sum(Memory.positives), 0), func.coalesce(func.sum(Memory.negatives), 0)
    )
    positives, negatives = tx.execute(sums.where(is_warm, Memory.weight >= median_weight)).one()
    # PostgreSQL gives a sum as a decimal.
    total = int(positives + negatives)
    return int(positives) / total if total else _UNKNOWN_SUCCESS_RATE


def _nudge(weights: Mapping[str, float], success_rate: float) -> dict[str, float]:
    """Move the weights a little, and scale them to add up to 1 again."""
    nudges: Mapping[str, float] = {}
    if success_rate > _GOOD_SUCCESS_RATE:
        nudges = _NUDGES_IF_GOOD
    elif success_rate < _POOR_SUCCESS_RATE:
        nudges = _NUDGES_IF_POOR

    nudged = {signal: weight + nudges.get(signal, 0) for signal, weight in weights.items()}
    total = sum(nudged.values())
    return {signal: _clamp(weight / total) for signal, weight in nudged.items()}


def _clamp(weight: float) -> float:
    return round(min(max(weight, _MIN_WEIGHT), _MAX_WEIGHT), 4)
