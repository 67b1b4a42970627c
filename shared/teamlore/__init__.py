"""Shared memory for a team's coding agents.

The public Python interface is `Client` and its errors. Every other module is internal.
"""

from teamlore.client import Client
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
