"""Typed events, whose fields are in `metadata.event`, and the risks that they open and close."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field, ValidationError
from sqlalchemy import delete, insert

from teamlore.common.json_types import JsonObject
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.evidence.models import EventColumns, OpenRisk, Session
from teamlore.ids import canonical_json, digest

Status = Literal["info", "success", "warning", "failure"]
_RISKY_KINDS = ("risk", "incident", "bug")


class Typed(Shape):
    """What a typed event says beside its summary. It is stored: add fields only with defaults."""

    kind: str = "note"
    status: Status = "info"
    source: str = "manual"
    task: str | None = None
    paths: list[str] = Field(default_factory=list)
    symbols: list[str] = Field(default_factory=list)
    commands: list[str] = Field(default_factory=list)
    refs: list[str] = Field(default_factory=list)
    payload: JsonObject | None = None
    # The external ids of the events whose risks this one closes.
    resolves: list[str] = Field(default_factory=list)

    @classmethod
    def of(cls, details: JsonObject | None) -> Self:
        """Read an event's metadata. If it is missing or invalid, return a plain note."""
        if not details:
            return cls()
        try:
            return cls.model_validate(details.get("event", {}))
        except ValidationError:
            return cls()

    @property
    def is_a_risk(self) -> bool:
        if self.status in ("warning", "failure"):
            return True
        return self.kind in _RISKY_KINDS and self.status == "info" and not self.resolves

    def subject(self, summary: str) -> str:
        """Hash what the event is about. A success closes the risks that have the same subject."""
        if self.commands:
            return digest(canonical_json(sorted(self.commands)))
        if self.task or self.paths:
            return digest(canonical_json([self.kind, [self.task, sorted(self.paths)]]))
        return digest(canonical_json([self.kind, summary]))


def searchable_text(event: EventColumns) -> str:
    """Return an event's text and, if it is typed, its task, paths, symbols and commands."""
    details = event["details"] or {}
    if "event" not in details:
        return str(event["content"])
    typed = Typed.of(details)
    lines = [event["content"], typed.task, *typed.paths, *typed.symbols, *typed.commands]
    return "\n".join(line for line in lines if line)


def track_risks(tx: Tx, log: Session, events: Sequence[EventColumns]) -> None:
    """Open the risks that these new events report, and close those that they resolve."""
    close_risks = delete(OpenRisk).filter_by(session_id=log.id)
    for event in events:
        typed = Typed.of(event["details"])
        subject = typed.subject(event["content"])
        if typed.resolves:
            tx.execute_and_count(close_risks.where(OpenRisk.external_id.in_(typed.resolves)))
        if typed.status == "success":
            tx.execute_and_count(close_risks.filter_by(subject=subject))
        elif typed.is_a_risk:
            tx.execute_and_count(
                insert(OpenRisk),
                session_id=log.id,
                external_id=event["external_id"],
                subject=subject,
                is_failure=typed.status == "failure",
            )
