"""A language model's second opinion on a candidate. It can add doubt, and never remove any."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel

from teamlore.common.redaction import redact
from teamlore.common.text import excerpt, one_line, storable
from teamlore.evidence.models import Event
from teamlore.providers.chat import Chat
from teamlore.providers.structured import StructuredPrompt, asking_for
from teamlore.review.audit import Verdict

MOST_DATA_BYTES = 6_000
_SEVERITY = ("approve", "needs_review", "reject")


class Opinion(BaseModel):
    reason: Annotated[str, asking_for(maxLength=240)]
    decision: Literal["approve", "needs_review", "reject"]


QUESTION = StructuredPrompt(
    "You audit a memory proposed for a software team, against the turns that it came from. Reply "
    'with one JSON object: {"reason": one sentence, "decision": "approve", "needs_review" or '
    '"reject"}. Approve only if the turns support it, it makes sense alone and it will hold for '
    "months. Reject passing state, guesses, secrets and anything that the turns do not say.",
    Opinion,
)


def second_opinion(chat: Chat, content: str, sources: Sequence[Event], by_rule: Verdict) -> Verdict:
    if by_rule.decision == "reject":
        return by_rule
    lines = [f"Proposed memory: {content}"]
    lines += (f"Turn of the {each.role}: {excerpt(each.content, 1_500)}" for each in sources[:3])
    data = "\n".join(" ".join(line.split()) for line in lines)
    opinion = QUESTION.ask(chat, data.encode()[:MOST_DATA_BYTES].decode(errors="ignore"))
    decision = max(by_rule.decision, opinion.decision, key=_SEVERITY.index)
    reason = one_line(redact(storable(opinion.reason)), 300)
    return Verdict(
        approved=decision == "approve",
        decision=decision,
        reason=reason if by_rule.approved else f"{by_rule.reason} {reason}",
        risk_codes=by_rule.risk_codes + ["doubted_by_model"] * (opinion.decision != "approve"),
        provider=chat.model.name,
    )
