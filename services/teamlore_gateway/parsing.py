"""Turn a caller's arguments into an operation's request, or say what is wrong with them."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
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


def parse_request(operation: Operation, arguments: Mapping[str, Any]) -> BaseModel:
    """Check the limits, and only then redact, which costs far more than reading a text does."""
    _check_limits(operation, arguments)
    try:
        return operation.request_type.model_validate(sanitize(arguments))
    except ValidationError as error:
        raise _refusal(operation, _problems_in(error)) from None


def warning_about_ignored(
    operation: Operation, request: BaseModel, arguments: Mapping[str, Any]
) -> str | None:
    """Name the unknown arguments of a write that may not refuse them, such as `cx_update`."""
    if not operation.writes:
        return None
    sentences = []
    for path, hint in islice(_ignored_arguments(request, arguments), _MAX_PROBLEMS_SHOWN):
        argument = one_line(path, _MAX_PATH_CHARS)
        sentences.append(f"{argument} was ignored: {operation.name} has no such argument.{hint}")
    return " ".join(sentences) or None


def _ignored_arguments(
    request: BaseModel, arguments: Mapping[str, Any], prefix: str = ""
) -> Iterator[tuple[str, str]]:
    """Yield the path of each argument that was dropped, with a hint at what was meant."""
    if request.model_config.get("extra") != "ignore":
        return
    known = type(request).model_fields
    for name, value in arguments.items():
        if value is None:
            continue
        if name not in known:
            yield prefix + name, did_you_mean(name, known)
            continue
        parsed = getattr(request, name)
        if isinstance(parsed, BaseModel):
            yield from _ignored_arguments(parsed, value, f"{prefix}{name}.")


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


def _refusal(operation: Operation, problems: list[ErrorDetails]) -> TeamloreError:
    message = " ".join(_explain(operation, problem) for problem in problems[:_MAX_PROBLEMS_SHOWN])
    if any(map(_is_over_limit, problems)):
        return LimitExceeded(message)
    return InvalidRequest(message)


def _explain(operation: Operation, problem: ErrorDetails) -> str:
    """Put one of pydantic's problems into a sentence that names the argument."""
    # Such as "events.0.role".
    path = ".".join(str(part) for part in problem["loc"])
    argument = one_line(path, _MAX_PATH_CHARS)
    if problem["type"] == "extra_forbidden":
        fields = operation.request_type.model_fields
        known = [field.alias or name for name, field in fields.items()]
        hint = did_you_mean(argument, known)
        return f"{argument}: {operation.name} has no such argument.{hint}"
    message = problem["msg"].removeprefix("Value error, ")
    return f"{argument}: {message}." if argument else f"{message}."


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Suggest the known name that a misspelt one is closest to, if any is close."""
    close = difflib.get_close_matches(name[:_MAX_NAME_CHARS], list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""
