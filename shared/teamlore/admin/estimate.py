"""What a backfill will cost, worked out without calling a provider."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from teamlore.checkpoints import model_distiller
from teamlore.checkpoints.rules.suggestions import MAX_SUGGESTIONS
from teamlore.common.limits import WINDOW_CHARS
from teamlore.common.money import Price, usd
from teamlore.common.shapes import Shape
from teamlore.jobs.payloads import Judge
from teamlore.lessons import judge
from teamlore.providers import structured
from teamlore.review import model_audit
from teamlore.settings import Settings
from teamlore.spend import catalog, price_list
from teamlore.spend.meter import Usage

_BYTES_PER_TOKEN = 4
_TYPICAL_REPLY_TOKENS = 400
_TYPICAL_VERDICT_TOKENS = 60
# How much of a history's text the judge reads, and how much it writes for what it reads.
_TYPICAL_SHARE_JUDGED = 0.2
_TYPICAL_SHARE_WRITTEN = 0.15
_JUDGE_BATCH_BYTES = Judge().max_chars
_MAX_KNOWN_BYTES = int(_JUDGE_BATCH_BYTES * judge.KNOWN_SHARE)


class JudgeEstimate(Shape):
    model: str
    calls: int
    input_tokens: int


class Estimate(Shape):
    model: str | None
    input_tokens: int
    expected_usd: float
    worst_case_usd: float
    # None if no model judges lessons.
    judge: JudgeEstimate | None


@dataclass(frozen=True)
class _Backfill:
    """The size of a backfill. A window is the run of turns that one distill job reads."""

    windows: int
    turns: int
    text_bytes: int
    max_reply_tokens: int

    @property
    def prompt_bytes(self) -> int:
        """The size of all distill prompts, without their recaps of the previous window."""
        frames = self.turns * model_distiller.TURN_FRAME_BYTES
        instructions = self.windows * model_distiller.DISTILL_PROMPT.overhead_bytes
        return self.text_bytes + frames + instructions

    @property
    def max_recap_bytes(self) -> int:
        return self.windows * model_distiller.MAX_RECAP_BYTES

    @property
    def typical_input_tokens(self) -> int:
        typical_recap_bytes = self.max_recap_bytes // 2
        return (self.prompt_bytes + typical_recap_bytes) // _BYTES_PER_TOKEN


class _Cost(NamedTuple):
    """In nano-dollars."""

    expected: int
    worst: int


def estimate(
    settings: Settings, windows: int, turns: int, text_bytes: int, commit_bytes: int = 0
) -> Estimate:
    """Estimate the cost of distilling, auditing, judging and embedding so much text.

    Expected: 4 bytes a token, replies of typical length, and one candidate in each window.

    Worst: a token for every byte, replies of maximum length, a repair attempt for each, and the
    maximum number of candidates. Calls that fail with an unknown outcome are not included.

    Commit messages are only judged and embedded.
    """
    backfill = _Backfill(windows, turns, text_bytes, settings.model_max_tokens)
    with_commits = replace(
        backfill,
        windows=windows + math.ceil(commit_bytes / WINDOW_CHARS),
        text_bytes=text_bytes + commit_bytes,
    )
    costs = []
    if distiller := catalog.chat_model(settings, "distill"):
        costs.append(_distill_cost(backfill, distiller))
    if auditor := catalog.chat_model(settings, "audit"):
        costs.append(_audit_cost(backfill, auditor))
    if judge_model := catalog.chat_model(settings, "lesson"):
        costs.append(_judge_cost(with_commits, judge_model))
    if embedder := catalog.embedding_model(settings):
        costs.append(_embedding_cost(with_commits, embedder.price))
    return Estimate(
        model=distiller.name if distiller else None,
        input_tokens=backfill.typical_input_tokens,
        expected_usd=usd(sum(cost.expected for cost in costs)),
        worst_case_usd=usd(sum(cost.worst for cost in costs)),
        judge=_typical_judging(with_commits, judge_model) if judge_model else None,
    )


def _distill_cost(backfill: _Backfill, model: catalog.Model) -> _Cost:
    max_bytes = backfill.prompt_bytes + backfill.max_recap_bytes
    worst = structured.worst_with_repair(max_bytes, backfill.windows, backfill.max_reply_tokens)
    output_tokens = backfill.windows * (_TYPICAL_REPLY_TOKENS + model.reasoning_tokens)
    return _Cost(
        expected=model.price.cost(backfill.typical_input_tokens, output_tokens),
        worst=_worst_cost(model, worst),
    )


def _audit_cost(backfill: _Backfill, model: catalog.Model) -> _Cost:
    overhead_bytes = model_audit.QUESTION.overhead_bytes
    # A typical audit is assumed to send a quarter of the maximum.
    typical_data_bytes = model_audit.MAX_DATA_BYTES // 4
    typical_tokens = backfill.windows * (overhead_bytes + typical_data_bytes) // _BYTES_PER_TOKEN

    max_audits = backfill.windows * MAX_SUGGESTIONS
    max_bytes = max_audits * (overhead_bytes + model_audit.MAX_DATA_BYTES)
    worst = structured.worst_with_repair(max_bytes, max_audits, backfill.max_reply_tokens)
    output_tokens = backfill.windows * (_TYPICAL_VERDICT_TOKENS + model.reasoning_tokens)
    return _Cost(
        expected=model.price.cost(typical_tokens, output_tokens),
        worst=_worst_cost(model, worst),
    )


def _typical_judging(backfill: _Backfill, model: catalog.Model) -> JudgeEstimate:
    read_bytes = int(backfill.text_bytes * _TYPICAL_SHARE_JUDGED)
    calls = math.ceil(read_bytes / _JUDGE_BATCH_BYTES)
    # The first call has no known lessons to read.
    overhead_bytes = calls * judge.PROMPT.overhead_bytes + max(calls - 1, 0) * _MAX_KNOWN_BYTES
    input_tokens = (read_bytes + overhead_bytes) // _BYTES_PER_TOKEN
    return JudgeEstimate(model=model.name, calls=calls, input_tokens=input_tokens)


def _judge_cost(backfill: _Backfill, model: catalog.Model) -> _Cost:
    """Expect full batches. At worst every paragraph is kept, and each window gets a call."""
    judging = _typical_judging(backfill, model)
    input_tokens = judging.input_tokens
    reasoning_tokens = judging.calls * model.reasoning_tokens
    output_tokens = int(input_tokens * _TYPICAL_SHARE_WRITTEN) + reasoning_tokens

    overhead_bytes = judge.PROMPT.overhead_bytes + _MAX_KNOWN_BYTES
    # A paragraph may be sent with a context and a frame that are as long as it is.
    max_bytes = 3 * backfill.text_bytes + backfill.windows * overhead_bytes
    worst = structured.worst_with_repair(max_bytes, backfill.windows, model.max_reply_tokens)
    return _Cost(
        expected=model.price.cost(input_tokens, output_tokens),
        worst=_worst_cost(model, worst),
    )


def _worst_cost(model: catalog.Model, worst: Usage) -> int:
    """Price the tokens of many calls, with all of their input written to the provider's cache."""
    factor = price_list.cache_write_factor(model.name) or 1
    return model.price.cost(math.ceil(worst.input_tokens * factor), worst.output_tokens)


def _embedding_cost(backfill: _Backfill, price: Price) -> _Cost:
    # Checkpoints are embedded too. They usually repeat half of the text, and at most all of it.
    typical_bytes = backfill.text_bytes + backfill.text_bytes // 2
    max_reply_bytes = backfill.windows * backfill.max_reply_tokens * _BYTES_PER_TOKEN
    max_bytes = 2 * backfill.prompt_bytes + max_reply_bytes
    return _Cost(
        expected=price.cost(typical_bytes // _BYTES_PER_TOKEN, output_tokens=0),
        worst=price.cost(max_bytes, output_tokens=0),
    )
