"""Turn a caller's arguments into an operation's request, or say what is wrong with them."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from teamlore.common.sanitize import sanitize
from teamlore.common.text import one_line
from teamlore.errors import InvalidRequest, LimitExceeded
from teamlore_gateway.arguments import OVER_LIMIT
from teamlore_gateway.registry import Operation

_LIMIT_ERROR_TYPES = frozenset({OVER_LIMIT, "too_long", "string_too_long"})
_MAX_PROBLEMS_SHOWN = 5
_MAX_NAME_CHARS = 80
_MAX_PATH_CHARS = 120


def parse_request(operation: Operation, arguments: Mapping[str, Any]) -> BaseModel:
    try:
        return operation.request_type.model_validate(sanitize(arguments))
    except ValidationError as error:
        problems = error.errors(include_input=False)
    message = " ".join(_explain(operation, problem) for problem in problems[:_MAX_PROBLEMS_SHOWN])
    if any(problem["type"] in _LIMIT_ERROR_TYPES for problem in problems):
        raise LimitExceeded(message)
    raise InvalidRequest(message)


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
