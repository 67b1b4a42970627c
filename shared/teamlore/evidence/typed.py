"""Typed events, which stand in `metadata.event`, and the risks that they open and close."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from pydantic import Field, ValidationError
from sqlalchemy import delete, insert

from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.evidence.models import OpenRisk
from teamlore.ids import canonical_json, digest

Status = Literal["info", "success", "warning", "failure"]
_RISKY_KINDS = ("risk", "incident", "bug")


class Typed(Shape):
    """It is stored: add fields only with defaults."""

    kind: str = "note"
    status: Status = "info"
    source: str = "manual"
    task: str | None = None
    paths: list[str] = Field(default_factory=list)
    symbols: list[str] = Field(default_factory=list)
    commands: list[str] = Field(default_factory=list)
    refs: list[str] = Field(default_factory=list)
    payload: dict[str, Any] | None = None
    # The ids of events.
    resolves: list[str] = Field(default_factory=list)

    @classmethod
    def of(cls, details: Mapping[str, Any] | None) -> Self:
        with contextlib.suppress(ValidationError):
            return cls.model_validate((details or {}).get("event", {}))
        return cls()

    @property
    def is_a_risk(self) -> bool:
        is_so_by_kind = self.kind in _RISKY_KINDS and self.status == "info" and not self.resolves
        return is_so_by_kind or self.status in ("warning", "failure")

    def subject(self, summary: str) -> str:
        """Its commands; without any, its kind with its task and paths; without those, its words."""
        about = [self.task, sorted(self.paths)] if self.task or self.paths else summary
        return digest(canonical_json(sorted(self.commands) or [self.kind, about]))


def searchable(event: Mapping[str, Any]) -> str:
    if "event" not in (event["details"] or {}):
        return str(event["content"])
    own = Typed.of(event["details"])
    return "\n".join(
        filter(None, [event["content"], own.task, *own.paths, *own.symbols, *own.commands])
    )


def track_risks(tx: Tx, session_id: int, events: Sequence[Mapping[str, Any]]) -> None:
    own = delete(OpenRisk).filter_by(session_id=session_id)
    for event in events:
        typed = Typed.of(event["details"])
        subject = typed.subject(event["content"])
        if typed.resolves:
            tx.rows_changed(own.where(OpenRisk.external_id.in_(typed.resolves)))
        if typed.status == "success":
            tx.rows_changed(own.filter_by(subject=subject))
        elif typed.is_a_risk:
            about = {"subject": subject, "is_failure": typed.status == "failure"}
            tx.rows_changed(
                insert(OpenRisk), session_id=session_id, external_id=event["external_id"], **about
            )
