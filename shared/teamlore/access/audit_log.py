"""Record who reviewed, erased, or changed rights or caps."""

from teamlore.access.models import AuditEntry
from teamlore.access.principal import Principal
from teamlore.db.database import Tx
from teamlore.ids import new_id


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
