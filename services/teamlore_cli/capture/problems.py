"""The log of what went wrong in hooks and the uploader, which have nobody to tell."""

import time
from pathlib import Path

from teamlore.common.home import home_directory, make_private_directory
from teamlore.errors import TeamloreError

# A longer log is started afresh.
_LOG_BYTES = 256 * 1024


def problem_log() -> Path:
    return home_directory() / "capture.log"


def log_problem(where: str, error: BaseException) -> None:
    log = problem_log()
    make_private_directory(log.parent)
    is_full = log.exists() and log.stat().st_size > _LOG_BYTES
    log.touch(mode=0o600)
    with log.open("w" if is_full else "a", encoding="utf-8", errors="replace") as file:
        file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {where}: {_describe(error)}\n")


def _describe(error: BaseException) -> str:
    if isinstance(error, TeamloreError):
        return error.message
    # A foreign error's message is left out, since it may quote a conversation.
    kind = type(error).__name__.lstrip("_")
    if isinstance(error, OSError):
        return f"{kind}: {error.strerror} ({error.filename})"
    return kind
