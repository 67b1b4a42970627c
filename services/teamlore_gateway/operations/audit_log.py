"""List who reviewed, erased, or changed rights or caps."""

from datetime import datetime
from functools import partial

from pydantic import Field

from teamlore.access import audit_log
from teamlore.access.models import AuditEntry
from teamlore.access.principal import Capability
from teamlore.common.shapes import Shape
from teamlore.scopes.models import Scope
from teamlore_gateway.call import Call
from teamlore_gateway.paging import Page, ScopedPageRequest, page_of
from teamlore_gateway.registry import FOR_OPERATORS, operation


class AuditEntryView(Shape):
    id: str
    at: datetime
    actor: str
    by_agent: bool
    action: str
    scope_type: str | None = Field(None, description="Null if it concerns the whole team.")
    scope_key: str | None = Field(None, description="Null also for someone else's own scope.")
    subject: str | None = Field(description="Null for someone else's own scope.")


@operation(Capability.OPERATOR, FOR_OPERATORS)
def list_audit_log(
    call: Call, request: ScopedPageRequest
) -> list[AuditEntryView] | Page[AuditEntryView]:
    """Reviews, erasures, renames, imports, and changes to tokens and caps, newest first. Name a
    scope to see only its entries."""
    # This makes `tx` a read transaction, which keeps no writer waiting.
    call.commit()
    scope_ids = call.scope_ids(request) if request.names_a_scope else None
    listing = audit_log.visible_to(call.principal, scope_ids)
    return page_of(call.tx, request, "audit_log", listing, partial(_view, call))


def _view(call: Call, entry: AuditEntry) -> AuditEntryView:
    view = AuditEntryView(
        id=entry.id,
        at=entry.at,
        actor=entry.actor,
        by_agent=entry.by_agent,
        action=entry.action,
        subject=entry.subject,
    )
    if entry.scope_id is None:
        return view
    scope = call.tx.get_cached(Scope, entry.scope_id)
    view.scope_type = scope.type
    if scope.owner in (None, call.principal.name):
        view.scope_key = scope.key
    else:
        view.subject = None
    return view
