"""Tell a database that does not work from a bug, and name the cause for the caller."""

from sqlalchemy.exc import OperationalError, TimeoutError

from teamlore.common import storage_faults
from teamlore.errors import Unavailable, database_unavailable, first_line
from teamlore.logs import log


def report(error: Exception) -> Unavailable | None:
    """Log the storage fault or outage behind an error, and return it. None if there is neither."""
    outage = storage_faults.behind(error)
    if outage is None and isinstance(error, OperationalError | TimeoutError):
        outage = database_unavailable()
    if outage:
        log.warning("outage", cause=first_line(error))
    return outage
