"""Shared memory for a team's coding agents.

The public Python interface is `Client` and its errors. Every other module is internal.
"""

from teamlore.errors import (
    Conflict,
    Forbidden,
    InvalidRequest,
    LimitExceeded,
    NotFound,
    RateLimited,
    TeamloreError,
    Unauthorized,
    Unavailable,
)
from teamlore.version import __version__

# Hooks import this package, and have no time to import `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from teamlore.client import Client

__all__ = [
    "Client",
    "Conflict",
    "Forbidden",
    "InvalidRequest",
    "LimitExceeded",
    "NotFound",
    "RateLimited",
    "TeamloreError",
    "Unauthorized",
    "Unavailable",
    "__version__",
]


def __getattr__(name: str) -> "type[Client]":
    # `Client` is imported on first use. Hooks import this package too, and must start fast.
    if name != "Client":
        raise AttributeError(f"module 'teamlore' has no attribute {name!r}")
    from teamlore.client import Client

    return Client
