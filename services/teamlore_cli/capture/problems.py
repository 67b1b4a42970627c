"""The error log of hooks and the uploader, which have no terminal to print to."""

import contextlib
import time
from collections.abc import Iterator

from teamlore.common.home import home_directory, make_private_directory
from teamlore.errors import TeamloreError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

# A longer log is started afresh.
_MAX_LOG_BYTES = 256 * 1024


def problem_log() -> "Path":
    return home_directory() / "capture.log"


@contextlib.contextmanager
def logging_problems(where: str) -> Iterator[None]:
    """Log an exception that ends the block, and go on after it."""
    try:
        yield
    except Exception as error:
        log_problem(where, error)


def log_problem(where: str, error: BaseException) -> None:
    # On a full or read-only disk, there is nowhere to report that the log failed too.
    with contextlib.suppress(OSError, TeamloreError):
        _append_to_log(f"{where}: {_describe(error)}")


def _append_to_log(line: str) -> None:
    log = problem_log()
    make_private_directory(log.parent)
    is_full = log.exists() and log.stat().st_size > _MAX_LOG_BYTES
    log.touch(mode=0o600)
    open_mode = "w" if is_full else "a"
    timestamp = time.strftime("%Y-%m-%d %H:%M:%S")
    with log.open(open_mode, encoding="utf-8", errors="replace") as file:
        file.write(f"{timestamp} {line}\n")


def _describe(error: BaseException) -> str:
    if isinstance(error, TeamloreError):
        return error.message
    # Any other exception's message is left out, since it may quote a conversation.
    kind = type(error).__name__
    if isinstance(error, OSError):
        return f"{kind}: {error.strerror} ({error.filename})"
    return kind
