"""A session's handoff as callers see it."""

from datetime import datetime
from typing import Self

from pydantic import Field

from teamlore.checkpoints.latest import SessionHandoff
from teamlore.checkpoints.rules.distiller import headline
from teamlore.common.text import one_line
from teamlore.db.database import Tx
from teamlore.scopes.models import Scope
from teamlore_gateway.views import HandoffFields, Structured


class HandoffView(HandoffFields):
    scope_key: str
    id: str | None = Field(description="The session's last checkpoint, if it has one.")
    session_id: str
    summary_short: str
    summary_text: str
    branch: str | None
    author: str
    provider: str
    covers_to: datetime
    through_seq: int
    computed_on_read: bool
    structured_warnings: list[str] = Field(["live_state_may_be_stale", "verification_required"])

    @classmethod
    def of(cls, tx: Tx, found: SessionHandoff) -> Self:
        repo = tx.related(Scope, found.session.scope_id).key
        handoff, stored = found.handoff, None if found.computed_turns else found.checkpoint
        short = one_line(headline(handoff) or "", 200)
        text = handoff.state_text or short
        return cls(
            scope_key=repo,
            id=found.checkpoint.uuid if found.checkpoint else None,
            session_id=found.session.external_id,
            summary_short=stored.summary_short if stored else short,
            summary_text=stored.summary_text if stored else text,
            branch=found.branch,
            author=found.author,
            provider=found.provider,
            covers_to=found.at,
            through_seq=found.through_seq,
            computed_on_read=stored is None,
            cites=handoff.cites(),
            **cls.derived_from(Structured.of(handoff, repo, found.branch, found.at)),
        )
