"""Tell a database that does not work from a bug, and name the cause for the caller."""

from sqlalchemy.exc import OperationalError, TimeoutError

from teamlore.common import storage_faults
from teamlore.db.contention import is_contention
from teamlore.errors import Unavailable, database_unavailable, first_line
from teamlore.logs import log


def report(error: Exception) -> Unavailable | None:
    """Log the lock, storage fault or outage behind an error, and return it. None for a bug."""
    if is_contention(error):
        log.info("contention", cause=first_line(error))
        return interrupted()
    outage = storage_faults.behind(error)
    if outage is None and isinstance(error, OperationalError | TimeoutError):
        outage = database_unavailable()
    if outage:
        log.warning("outage", cause=first_line(error))
    return outage


def interrupted() -> Unavailable:
    """Make the error for a request that other writers stopped after it may have stored a part."""
    return Unavailable(
        "Other work on the same data held this request up. A part of it may be done. Try again.",
        code="interrupted",
    )
