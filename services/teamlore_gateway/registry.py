"""Operations are declared once, here. REST, OpenAPI, MCP and `teamlore call` derive from that."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, get_type_hints

from pydantic import BaseModel, TypeAdapter

from teamlore.access.principal import Capability
from teamlore.common.profiles import Profile

Handler = TypeVar("Handler", bound=Callable[..., Any])

# The profiles that list an operation as a tool. Each set is named for the first role that needs it.
ONLY_IN_ALL = frozenset({Profile.ALL})
FOR_OPERATORS = ONLY_IN_ALL | {Profile.OPERATOR}
FOR_REVIEWERS = FOR_OPERATORS | {Profile.REVIEW}
FOR_AGENTS = FOR_REVIEWERS | {Profile.AGENT_CORE}
FOR_ADMINS = ONLY_IN_ALL | {Profile.WORKSPACE_ADMIN}
FOR_EVERYONE = FOR_AGENTS | FOR_ADMINS
# Use it alone, or add it, as in `FOR_AGENTS | IN_ESSENTIAL`. That profile replies in plain text:
# the result's `text`, or else what the operation's `as_text` makes of the result.
IN_ESSENTIAL = ONLY_IN_ALL | {Profile.ESSENTIAL}


@dataclass(frozen=True)
class Operation:
    name: str
    description: str
    # None if any valid token will do.
    capability: Capability | None
    profiles: Collection[Profile]
    request_type: type[BaseModel]
    result_type: Any
    handler: Callable[..., Any]
    # True for an operation that needs only `read`, but can write for a caller who has more.
    may_write: bool = False
    # Words the handler's result for the profile `essential`. A result with `text` needs none.
    as_text: Callable[[Any], str] | None = None

    @property
    def writes(self) -> bool:
        """Whether a call of this operation starts in a write transaction."""
        return self.capability not in (None, Capability.READ)

    @property
    def only_reads(self) -> bool:
        """Whether no caller and no argument can make it write."""
        # Reranking asks a model, which is charged and journalled.
        may_rerank = "rerank" in self.request_type.model_fields
        return not (self.writes or self.may_write or may_rerank)

    @cached_property
    def result_adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.result_type)

    def text_of(self, result: Any) -> str:
        """Turn a result, as JSON values, into the reply of the profile `essential`."""
        if self.as_text is None:
            return str(result["text"])
        return self.as_text(self.result_adapter.validate_python(result))


OPERATIONS: dict[str, Operation] = {}


def operation(
    capability: Capability | None,
    profiles: Collection[Profile],
    *,
    may_write: bool = False,
    as_text: Callable[[Any], str] | None = None,
) -> Callable[[Handler], Handler]:
    """Register `name(call, request) -> result`. Its docstring tells an agent when to use it."""

    def register(handler: Handler) -> Handler:
        name = handler.__name__
        if name in OPERATIONS:
            first = OPERATIONS[name].handler.__module__
            raise ValueError(f"The operation {name} is in both {first} and {handler.__module__}.")
        hints = get_type_hints(handler)
        docstring = inspect.getdoc(handler) or ""
        OPERATIONS[name] = Operation(
            name=name,
            description=" ".join(docstring.split()),
            capability=capability,
            profiles=profiles,
            request_type=hints["request"],
            result_type=hints["return"],
            handler=handler,
            may_write=may_write,
            as_text=as_text,
        )
        return handler

    return register
