"""What a backfill will cost, worked out without calling a provider."""

from dataclasses import dataclass
from typing import NamedTuple

from teamlore.checkpoints import model_distiller
from teamlore.checkpoints.rules.suggestions import MAX_SUGGESTIONS
from teamlore.common.money import Price, usd
from teamlore.common.shapes import Shape
from teamlore.providers import structured
from teamlore.review import model_audit
from teamlore.settings import Settings
from teamlore.spend import catalog

_BYTES_PER_TOKEN = 4
_USUAL_REPLY_TOKENS = 400
_USUAL_VERDICT_TOKENS = 60


class Estimate(Shape):
    model: str | None
    input_tokens: int
    expected_usd: float
    worst_case_usd: float


@dataclass(frozen=True)
class _Backfill:
    windows: int
    turns: int
    text_bytes: int
    longest_reply_tokens: int

    @property
    def prompt_bytes(self) -> int:
        """The size of all distill prompts, without what each carries over from the one before."""
        frames = self.turns * model_distiller.TURN_FRAME_BYTES
        instructions = self.windows * model_distiller.DISTILL_PROMPT.overhead_bytes
        return self.text_bytes + frames + instructions

    @property
    def most_carried_bytes(self) -> int:
        return self.windows * model_distiller.MAX_RECAP_BYTES

    @property
    def usual_input_tokens(self) -> int:
        usual_carried_bytes = self.most_carried_bytes // 2
        return (self.prompt_bytes + usual_carried_bytes) // _BYTES_PER_TOKEN


class _Cost(NamedTuple):
    """In nano-dollars."""

    expected: int
    worst: int


def estimate(settings: Settings, windows: int, turns: int, text_bytes: int) -> Estimate:
    """Estimate the cost of distilling, auditing and embedding so much text.

    Expected: 4 bytes a token, a usual reply, and one candidate in each window.

    Worst: a token for every byte, replies at their limit, each needing its repair, and the most
    candidates. Calls that fail with an unknown outcome come on top.
    """
    backfill = _Backfill(windows, turns, text_bytes, settings.model_max_tokens)
    costs = []
    if distiller := catalog.chat_model(settings, "distill"):
        costs.append(_distill_cost(backfill, distiller.price))
    if auditor := catalog.chat_model(settings, "audit"):
        costs.append(_audit_cost(backfill, auditor.price))
    if embedder := catalog.embedding_model(settings):
        costs.append(_embedding_cost(backfill, embedder.price))
    return Estimate(
        model=distiller.name if distiller else None,
        input_tokens=backfill.usual_input_tokens,
        expected_usd=usd(sum(cost.expected for cost in costs)),
        worst_case_usd=usd(sum(cost.worst for cost in costs)),
    )


def _distill_cost(backfill: _Backfill, price: Price) -> _Cost:
    most_bytes = backfill.prompt_bytes + backfill.most_carried_bytes
    worst = structured.worst_with_repair(
        most_bytes, backfill.windows, backfill.longest_reply_tokens
    )
    return _Cost(
        expected=price.cost(backfill.usual_input_tokens, backfill.windows * _USUAL_REPLY_TOKENS),
        worst=price.cost(worst.input_tokens, worst.output_tokens),
    )


def _audit_cost(backfill: _Backfill, price: Price) -> _Cost:
    overhead_bytes = model_audit.QUESTION.overhead_bytes
    usual_data_bytes = model_audit.MOST_DATA_BYTES // 4
    usual_tokens = backfill.windows * (overhead_bytes + usual_data_bytes) // _BYTES_PER_TOKEN

    most_audits = backfill.windows * MAX_SUGGESTIONS
    most_bytes = most_audits * (overhead_bytes + model_audit.MOST_DATA_BYTES)
    worst = structured.worst_with_repair(most_bytes, most_audits, backfill.longest_reply_tokens)
    return _Cost(
        expected=price.cost(usual_tokens, backfill.windows * _USUAL_VERDICT_TOKENS),
        worst=price.cost(worst.input_tokens, worst.output_tokens),
    )


def _embedding_cost(backfill: _Backfill, price: Price) -> _Cost:
    # Checkpoints are embedded too. They usually repeat half of the text, and at most all of it.
    usual_bytes = backfill.text_bytes + backfill.text_bytes // 2
    most_reply_bytes = backfill.windows * backfill.longest_reply_tokens * _BYTES_PER_TOKEN
    most_bytes = 2 * backfill.prompt_bytes + most_reply_bytes
    return _Cost(
        expected=price.cost(usual_bytes // _BYTES_PER_TOKEN, output_tokens=0),
        worst=price.cost(most_bytes, output_tokens=0),
    )
