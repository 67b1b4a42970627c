"""A language model's second opinion on a candidate. It can only make the verdict stricter."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel

from teamlore.common.redaction import redact
from teamlore.common.text import excerpt, one_line, storable
from teamlore.evidence.models import Event
from teamlore.providers.chat import Chat
from teamlore.providers.structured import StructuredPrompt, asking_for
from teamlore.review.audit import Verdict

MAX_DATA_BYTES = 6_000
_MAX_TURNS_SHOWN = 3
_MAX_TURN_CHARS = 1_500
_MAX_REASON_CHARS = 300
_MILDEST_FIRST = ("approve", "needs_review", "reject")


# It has no docstring, because its JSON schema is sent to the model.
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
    """Ask the model about a candidate. Of its decision and the rules', the stricter one wins."""
    if by_rule.decision == "reject":
        return by_rule
    opinion = QUESTION.ask(chat, _describe(content, sources))

    decision = max(by_rule.decision, opinion.decision, key=_MILDEST_FIRST.index)
    reason = one_line(redact(storable(opinion.reason)), _MAX_REASON_CHARS)
    if not by_rule.approved:
        reason = f"{by_rule.reason} {reason}"
    risk_codes = list(by_rule.risk_codes)
    if opinion.decision != "approve":
        risk_codes.append("doubted_by_model")
    return Verdict(
        approved=decision == "approve",
        decision=decision,
        reason=reason,
        risk_codes=risk_codes,
        provider=chat.model.name,
    )


def _describe(content: str, sources: Sequence[Event]) -> str:
    """Format the candidate and its first turns for the prompt, one to a line, cut to the limit."""
    lines = [f"Proposed memory: {content}"]
    for turn in sources[:_MAX_TURNS_SHOWN]:
        lines.append(f"Turn of the {turn.role}: {excerpt(turn.content, _MAX_TURN_CHARS)}")
    text = "\n".join(" ".join(line.split()) for line in lines)
    # The cut may fall inside a character.
    return text.encode()[:MAX_DATA_BYTES].decode(errors="ignore")
