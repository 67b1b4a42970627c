"""The phases that move hot rows to the warm tier: joined as they are, or summarised."""

from collections.abc import Sequence
from functools import partial

from teamlore.common.text import excerpt
from teamlore.evidence.models import Event
from teamlore.sleep.models import Tally
from teamlore.sleep.steps import CycleStep, ModelRequest
from teamlore.tiers import consolidation


def concatenate(step: CycleStep) -> bool:
    """Join the next batch of hot rows into one memory."""
    batch = _next_batch(step)
    if not batch:
        return False
    return _consolidate(batch, step, summary=None)


def ask_for_summary(step: CycleStep) -> ModelRequest | None:
    """Prepare to have the next batch of hot rows summarised."""
    batch = _next_batch(step)
    if not batch:
        return None
    texts = [excerpt(event.content, consolidation.MAX_BATCH_CHARS) for event in batch]
    return ModelRequest(
        consolidation.PROMPT,
        "\n".join(texts),
        use=partial(_consolidate, batch),
        without_model=partial(_summarise_by_rule, batch),
    )


def _next_batch(step: CycleStep) -> list[Event]:
    # Later rows wait for the next cycle, so that a busy agent cannot keep this one going.
    return consolidation.next_batch(step.tx, step.scope_id, until=step.cycle.started_at)


def _summarise_by_rule(batch: Sequence[Event], step: CycleStep) -> bool:
    return _consolidate(batch, step, consolidation.summarise_by_rule(batch))


def _consolidate(
    batch: Sequence[Event], step: CycleStep, summary: consolidation.Summary | None
) -> bool:
    """Store the batch as one memory. Return True, since more batches may be waiting."""
    memory = consolidation.consolidate(step.tx, step.scope_id, batch, summary)
    if memory is not None:
        step.cycle.add_to_count(Tally.HOT_ROWS, len(batch))
        step.cycle.add_to_count(Tally.WARM_ROWS)
    return True
