"""Record who reviewed, erased, or changed rights or caps."""

from sqlalchemy import select

from teamlore.access import grants
from teamlore.access.models import AuditEntry
from teamlore.access.principal import Principal
from teamlore.db.database import Tx
from teamlore.db.listing import Listing
from teamlore.ids import new_id
from teamlore.scopes.models import ScopeIds


def record(
    tx: Tx, principal: Principal, action: str, *, scope_id: int | None = None, subject: str = ""
) -> None:
    """Add an entry, in the transaction of the change. `action` is usually the operation's name.

    No purge reaches the log, so `subject` may hold only ids and figures. Name a memory by its
    UUID, because its key may be made from its words.
    """
    entry = AuditEntry(
        id=new_id(),
        at=tx.now(),
        actor=principal.name,
        by_agent=principal.is_agent,
        action=action,
        scope_id=scope_id,
        subject=subject,
    )
    tx.add(entry)


def visible_to(principal: Principal, scope_ids: ScopeIds | None = None) -> Listing[AuditEntry]:
    """List the entries that an operator may see, newest first, or only those of some scopes.

    Only the grant for every scope shows the entries about the team and about people's own scopes.
    """
    statement = select(AuditEntry)
    if not principal.has_every_scope:
        statement = statement.where(AuditEntry.scope_id.in_(grants.reachable_scope_ids(principal)))
    if scope_ids is not None:
        statement = statement.where(AuditEntry.scope_id.in_(scope_ids))
    return Listing(statement, by=AuditEntry.id, descending=True)
