"""Structured logs on standard error. They contain ids, but never users' text."""

import contextlib
import faulthandler
import logging
import sys
import traceback
from typing import TextIO, cast

import structlog

log: structlog.stdlib.BoundLogger = structlog.get_logger()

_MAX_LOGGED_FRAMES = 12


class _LossyStream:
    """Drops what it cannot write, so that a full disk or a closed pipe fails no request or job."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> None:
        with contextlib.suppress(OSError):
            self._stream.write(text)

    def flush(self) -> None:
        with contextlib.suppress(OSError):
            self._stream.flush()


def configure_logging() -> None:
    """Log readable lines to a terminal, and JSON to anything else."""
    # Print a traceback if native code crashes the process.
    faulthandler.enable()
    stream = cast(TextIO, _LossyStream(sys.stderr))
    renderer: structlog.typing.Processor
    if sys.stderr.isatty():
        renderer = structlog.dev.ConsoleRenderer()
    else:
        renderer = structlog.processors.JSONRenderer()
    common_processors: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]

    # Libraries use the standard `logging` module. Their warnings get the same format as our logs.
    library_handler = logging.StreamHandler(stream)
    library_handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[
                *common_processors,
                structlog.stdlib.add_logger_name,
                _without_traceback,
            ],
            processor=renderer,
        )
    )
    logging.basicConfig(level=logging.WARNING, handlers=[library_handler])
    logging.captureWarnings(True)

    structlog.configure(
        processors=[*common_processors, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=structlog.WriteLoggerFactory(stream),
        cache_logger_on_first_use=True,
    )


def _without_traceback(
    _logger: object, _method_name: str, line: structlog.typing.EventDict
) -> structlog.typing.EventDict:
    """Replace a library's traceback by the exception's type: its message may quote stored text."""
    if exc_info := line.pop("exc_info", None):
        # It is a tuple of the class, the exception and the traceback.
        exception = exc_info[1]
        line["error"] = type(exception).__name__
    return line


def log_crash(event: str, error: BaseException) -> None:
    """Log where an unexpected error arose. Its message is left out: it may quote stored text."""
    frames = traceback.extract_tb(error.__traceback__)
    innermost_frames = frames[-_MAX_LOGGED_FRAMES:]
    log.error(
        event,
        error=type(error).__name__,
        frames=[f"{frame.filename}:{frame.lineno} {frame.name}" for frame in innermost_frames],
    )
