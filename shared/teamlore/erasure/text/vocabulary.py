"""Refuse to erase a word that gives teamlore's stored JSON its structure."""

from functools import cache
from typing import Any

from pydantic import TypeAdapter

from teamlore.checkpoints.handoff import Handoff
from teamlore.common import facts, leaked_text
from teamlore.common.leaked_text import LeakedText
from teamlore.errors import InvalidRequest
from teamlore.jobs.payloads import Payload
from teamlore.memories.details import MemoryDetails
from teamlore.review.audit import Verdict
from teamlore.sleep.models import ChangeKind, CycleNotes, Tally

_OTHER_WORDS = (leaked_text.MARKER, "retryable", *CycleNotes.__annotations__, *ChangeKind, *Tally)


def require_foreign(leaked: LeakedText) -> None:
    if leaked.erase_from(_own_words()) != _own_words():
        raise InvalidRequest(
            "teamlore's own records use that string, and erasing it would damage them. "
            "Give more of what was leaked."
        )


@cache
def _own_words() -> str:
    shapes: list[Any] = [Handoff, MemoryDetails, Verdict, facts.Fact, *Payload.__subclasses__()]
    schemas = [TypeAdapter(shape).json_schema() for shape in shapes]
    return repr([schemas, _OTHER_WORDS])
