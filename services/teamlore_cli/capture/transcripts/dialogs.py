"""Reduce what the person answered in an agent's dialogs to facts."""

from teamlore.common import facts
from teamlore_cli.capture.transcripts.tools import brief

_DIALOG_CHARS = 300
_REASON_CHARS = 600


def answer_fact(question: object, answer: object) -> facts.Answered:
    return facts.Answered(
        question=brief(question, _DIALOG_CHARS), answer=brief(answer, _DIALOG_CHARS)
    )


def refusal(typed_reason: object) -> str:
    """Word the answer of a person who refused, with their reason if they typed one."""
    return f"no. {brief(typed_reason, _REASON_CHARS)}".strip()


def refused_call_facts(typed_reason: str) -> list[facts.Fact]:
    """Describe a tool call that the person refused. Without a reason there is nothing to keep."""
    if not typed_reason.strip():
        return []
    return [facts.Answered(question=facts.TOOL_QUESTION, answer=refusal(typed_reason))]
