"""The error log of hooks and the uploader, which have no terminal to print to."""

import time
from pathlib import Path

from teamlore.common.home import home_directory, make_private_directory
from teamlore.errors import TeamloreError

# A longer log is started afresh.
_MAX_LOG_BYTES = 256 * 1024


def problem_log() -> Path:
    return home_directory() / "capture.log"


def log_problem(where: str, error: BaseException) -> None:
    log = problem_log()
    make_private_directory(log.parent)
    is_full = log.exists() and log.stat().st_size > _MAX_LOG_BYTES
    log.touch(mode=0o600)
    open_mode = "w" if is_full else "a"
    timestamp = time.strftime("%Y-%m-%d %H:%M:%S")
    with log.open(open_mode, encoding="utf-8", errors="replace") as file:
        file.write(f"{timestamp} {where}: {_describe(error)}\n")


def _describe(error: BaseException) -> str:
    if isinstance(error, TeamloreError):
        return error.message
    # Any other exception's message is left out, since it may quote a conversation.
    # A private class such as `_OutOfTime` is logged without its underscore.
    kind = type(error).__name__.lstrip("_")
    if isinstance(error, OSError):
        return f"{kind}: {error.strerror} ({error.filename})"
    return kind
