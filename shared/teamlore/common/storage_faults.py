"""Name a full disk, a read-only store and a damaged one, whichever library met them."""

import errno
import tempfile
from pathlib import Path

from teamlore.errors import Unavailable

DISK_FULL = "disk_full"
READ_ONLY = "read_only"
STORE_DAMAGED = "store_damaged"

_MESSAGES = {
    DISK_FULL: "The disk is full or takes no more writes, so nothing new can be stored.",
    READ_ONLY: "The store is read-only, so nothing new can be stored.",
    STORE_DAMAGED: "The store is damaged.",
}
CODES = frozenset(_MESSAGES)
POINTER_TO_DOCTOR = " `teamlore doctor` says what to do."

_CODES_BY_ERRNO = {
    errno.ENOSPC: DISK_FULL,
    errno.EDQUOT: DISK_FULL,
    errno.EFBIG: DISK_FULL,
    errno.EROFS: READ_ONLY,
}
# By the start of the error's name. SQLite reports a quota or a size limit as a failed write.
_CODES_BY_SQLITE_ERROR = {
    "SQLITE_FULL": DISK_FULL,
    "SQLITE_IOERR_WRITE": DISK_FULL,
    "SQLITE_IOERR_SHMSIZE": DISK_FULL,
    "SQLITE_READONLY": READ_ONLY,
    "SQLITE_CORRUPT": STORE_DAMAGED,
    "SQLITE_NOTADB": STORE_DAMAGED,
}
_CODES_BY_SQLSTATE = {
    "53100": DISK_FULL,
    "25006": READ_ONLY,
    "XX001": STORE_DAMAGED,
    "XX002": STORE_DAMAGED,
}
# About what one small transaction writes.
_PROBE_BYTES = 64 * 1024


def error_for(code: str) -> Unavailable:
    """Make the one error that reports a fault, in every command and on every page."""
    return Unavailable(_MESSAGES[code] + POINTER_TO_DOCTOR, code=code)


def describe(code: str) -> str:
    return _MESSAGES[code]


def behind(error: BaseException) -> Unavailable | None:
    """Return the fault that caused an error, or None if it has another cause."""
    cause: BaseException | None = error
    while cause is not None:
        if code := _code_of(cause):
            return error_for(code)
        cause = cause.__cause__ or cause.__context__
    return None


def _code_of(error: BaseException) -> str | None:
    if isinstance(error, Unavailable) and error.code in CODES:
        return error.code
    if isinstance(error, OSError):
        return _CODES_BY_ERRNO.get(error.errno or 0)
    # By attribute, since the command line must start without loading a database's driver.
    sqlite_error = getattr(error, "sqlite_errorname", "")
    for name, code in _CODES_BY_SQLITE_ERROR.items():
        if sqlite_error.startswith(name):
            return code
    return _CODES_BY_SQLSTATE.get(getattr(error, "sqlstate", ""))


def try_writing(folder: Path, beyond: int = 0) -> None:
    """Raise `OSError` unless a file in the folder could grow past `beyond` bytes.

    The file is sparse, has no name and is never synced, so next to nothing reaches the disk.
    """
    with tempfile.TemporaryFile(dir=folder) as file:
        file.seek(beyond)
        file.write(bytes(_PROBE_BYTES))
        file.flush()
