"""Turn a caller's arguments into an operation's request, or say what is wrong with them."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from teamlore.common.sanitize import sanitize, too_deep
from teamlore.common.sizes import check_sizes
from teamlore.common.text import one_line
from teamlore.errors import InvalidRequest, LimitExceeded, TeamloreError
from teamlore_gateway.arguments import OVER_LIMIT
from teamlore_gateway.registry import Operation

_LIMIT_ERROR_TYPES = frozenset({OVER_LIMIT, "too_long", "string_too_long"})
_MAX_PROBLEMS_SHOWN = 5
# A list of more would take many times the memory of the request.
_MAX_PROBLEMS_READ = 20_000
_MAX_NAME_CHARS = 80
_MAX_PATH_CHARS = 120
_IGNORED = "The call was made without its unknown arguments."


def parse_request(operation: Operation, arguments: Mapping[str, Any]) -> BaseModel:
    """Check the limits, and only then redact, which costs far more than reading a text does."""
    _check_limits(operation, arguments)
    try:
        return operation.request_type.model_validate(sanitize(arguments))
    except ValidationError as error:
        raise _refusal(operation, _problems_in(error)) from None


def warning_about_ignored(operation: Operation, arguments: Mapping[str, Any]) -> str | None:
    """Name the unknown arguments of a write that may not refuse them, such as `cx_update`."""
    request_type = operation.request_type
    if not operation.writes or request_type.model_config.get("extra") != "ignore":
        return None
    try:
        request_type.model_validate(arguments, extra="forbid")
    except ValidationError as error:
        if error.error_count() > _MAX_PROBLEMS_READ:
            return f"{_IGNORED} There are {error.error_count():,}."
        unknown = [problem for problem in _problems_in(error) if _is_unknown_argument(problem)]
        if unknown:
            return f"{_IGNORED} {_explain_first(operation, unknown)}"
    return None


def _check_limits(operation: Operation, arguments: Mapping[str, Any]) -> None:
    try:
        operation.request_type.model_validate(arguments)
    except RecursionError:
        raise too_deep() from None
    except ValidationError as error:
        # Other problems wait, since cleaning may mend them, and their messages may quote a secret.
        over_limit = [problem for problem in _problems_in(error) if _is_over_limit(problem)]
        if over_limit:
            raise _refusal(operation, over_limit) from None
    # This also covers the texts that the request's type does not know, or could not read.
    check_sizes(arguments)


def _problems_in(error: ValidationError) -> list[ErrorDetails]:
    if error.error_count() > _MAX_PROBLEMS_READ:
        raise InvalidRequest(f"{error.error_count():,} arguments are unknown or not valid.")
    return error.errors(include_input=False, include_url=False)


def _is_over_limit(problem: ErrorDetails) -> bool:
    return problem["type"] in _LIMIT_ERROR_TYPES


def _is_unknown_argument(problem: ErrorDetails) -> bool:
    return problem["type"] == "extra_forbidden"


def _refusal(operation: Operation, problems: list[ErrorDetails]) -> TeamloreError:
    message = _explain_first(operation, problems)
    if any(map(_is_over_limit, problems)):
        return LimitExceeded(message)
    return InvalidRequest(message)


def _explain_first(operation: Operation, problems: list[ErrorDetails]) -> str:
    return " ".join(_explain(operation, problem) for problem in problems[:_MAX_PROBLEMS_SHOWN])


def _explain(operation: Operation, problem: ErrorDetails) -> str:
    """Put one of pydantic's problems into a sentence that names the argument."""
    # Such as "events.0.role".
    path = ".".join(str(part) for part in problem["loc"])
    argument = one_line(path, _MAX_PATH_CHARS)
    if _is_unknown_argument(problem):
        fields = operation.request_type.model_fields
        known = [field.alias or name for name, field in fields.items()]
        is_nested = len(problem["loc"]) > 1
        hint = "" if is_nested else did_you_mean(argument, known)
        return f"{argument}: {operation.name} has no such argument.{hint}"
    message = problem["msg"].removeprefix("Value error, ")
    return f"{argument}: {message}." if argument else f"{message}."


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Suggest the known name that a misspelt one is closest to, if any is close."""
    close = difflib.get_close_matches(name[:_MAX_NAME_CHARS], list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""
