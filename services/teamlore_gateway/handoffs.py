"""A session's handoff, as callers see it."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import Field

from teamlore.checkpoints.handoff import SHORT_SUMMARY_CHARS
from teamlore.checkpoints.latest import SessionHandoff
from teamlore.checkpoints.rules.distiller import headline
from teamlore.common.inert import constant
from teamlore.common.text import one_line
from teamlore.db.database import Tx
from teamlore.review.overruled import overruled_in
from teamlore.scopes.models import Scope
from teamlore_gateway.views import HandoffFields, Structured

_ALWAYS_WARNED = constant("It has both warnings. The gateway sees no checkout.")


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
    structured_warnings: Annotated[list[str], _ALWAYS_WARNED] = Field(
        ["live_state_may_be_stale", "verification_required"]
    )

    @classmethod
    def of(cls, tx: Tx, latest: SessionHandoff) -> Self:
        handoff = latest.handoff
        checkpoint = latest.checkpoint
        # Turns newer than the checkpoint are summarised on read, so its stored summary is stale.
        has_newer_turns = latest.computed_turns != 0
        if checkpoint and not has_newer_turns:
            computed_on_read = False
            summary_short = checkpoint.summary_short
            summary_text = checkpoint.summary_text
        else:
            computed_on_read = True
            summary_short = one_line(headline(handoff) or "", SHORT_SUMMARY_CHARS)
            summary_text = handoff.state_text or summary_short

        repo = tx.get_cached(Scope, latest.session.scope_id).key
        overruled = overruled_in(tx, [latest.session.id])
        structured = Structured.of(overruled.applied_to(handoff), repo, latest.branch, latest.at)
        return cls(
            decisions=[note.text for note in structured.decisions],
            todos=[note.text for note in structured.next_actions],
            open_questions=[note.text for note in structured.open_questions],
            structured=structured,
            cites=handoff.cites(),
            scope_key=repo,
            id=checkpoint.uuid if checkpoint else None,
            session_id=latest.session.external_id,
            summary_short=overruled.marked(summary_short),
            summary_text=overruled.marked(summary_text),
            branch=latest.branch,
            author=latest.author,
            provider=latest.provider,
            covers_to=latest.at,
            through_seq=latest.through_seq,
            computed_on_read=computed_on_read,
        )
