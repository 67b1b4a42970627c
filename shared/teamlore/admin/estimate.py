"""What a backfill will cost, worked out without calling a provider."""

from teamlore.checkpoints import model_distiller
from teamlore.checkpoints.rules.suggestions import MOST_PER_WINDOW
from teamlore.common.money import usd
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


def estimate(settings: Settings, windows: int, turns: int, text_bytes: int) -> Estimate:
    """Expected: 4 bytes a token, a usual reply, and one candidate in each window.

    Worst: a token for every byte, replies at their limit, each needing its repair, and the most
    candidates. Calls that fail with an unknown outcome come on top.
    """
    expected = worst = 0
    longest = settings.model_max_tokens
    prompts = text_bytes + turns * model_distiller.TURN_FRAME_BYTES
    prompts += windows * model_distiller.QUESTION.overhead_bytes
    tokens = (prompts + windows * model_distiller.MOST_CARRIED_BYTES // 2) // _BYTES_PER_TOKEN
    if distiller := catalog.chat_model(settings, "distill"):
        expected += distiller.price.cost(tokens, windows * _USUAL_REPLY_TOKENS)
        most = prompts + windows * model_distiller.MOST_CARRIED_BYTES
        worst += distiller.price.cost(*structured.worst_with_repair(most, windows, longest))
    if auditor := catalog.chat_model(settings, "audit"):
        overhead, audits = model_audit.QUESTION.overhead_bytes, windows * MOST_PER_WINDOW
        usual = windows * (overhead + model_audit.MOST_DATA_BYTES // 4) // _BYTES_PER_TOKEN
        expected += auditor.price.cost(usual, windows * _USUAL_VERDICT_TOKENS)
        most = audits * (overhead + model_audit.MOST_DATA_BYTES)
        worst += auditor.price.cost(*structured.worst_with_repair(most, audits, longest))
    if embedder := catalog.embedding_model(settings):
        # Checkpoints repeat part of the text, and at most all of it.
        expected += embedder.price.cost(text_bytes * 3 // 2 // _BYTES_PER_TOKEN, 0)
        worst += embedder.price.cost(2 * prompts + windows * longest * _BYTES_PER_TOKEN, 0)
    return Estimate(
        model=distiller.name if distiller else None,
        input_tokens=tokens,
        expected_usd=usd(expected),
        worst_case_usd=usd(worst),
    )
