"""Structured logs on standard error. They carry ids and never anyone's words."""

import faulthandler
import logging
import sys
import traceback

import structlog

log: structlog.stdlib.BoundLogger = structlog.get_logger()


def configure_logging() -> None:
    faulthandler.enable()
    renderer: structlog.typing.Processor = (
        structlog.dev.ConsoleRenderer()
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    stamping: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    libraries = logging.StreamHandler()
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*stamping, structlog.stdlib.add_logger_name, _without_traceback],
            processor=renderer,
        )
    )
    logging.basicConfig(level=logging.WARNING, handlers=[libraries])
    logging.captureWarnings(True)
    structlog.configure(
        processors=[*stamping, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )


def _without_traceback(
    _: object, __: str, line: structlog.typing.EventDict
) -> structlog.typing.EventDict:
    """A library's exception may quote stored text, so only its type is logged."""
    if raised := line.pop("exc_info", None):
        line["error"] = type(raised[1]).__name__
    return line


def log_crash(event: str, error: BaseException) -> None:
    """Log where an unexpected error arose. Its message is left out: it may quote stored text."""
    frames = traceback.extract_tb(error.__traceback__)
    log.error(
        event,
        error=type(error).__name__,
        frames=[f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames[-12:]],
    )
