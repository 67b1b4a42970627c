"""What a client and a gateway agree on over HTTP, beside the operations themselves."""

from teamlore.common import limits
from teamlore.errors import LimitExceeded

# A request with this header is treated as an agent's, without the capabilities meant for people.
AS_AGENT_HEADER = "Teamlore-As-Agent"


def body_too_large() -> LimitExceeded:
    """Make the error for a request that is past the size limit."""
    megabytes = limits.BODY_BYTES // (1024 * 1024)
    return LimitExceeded(f"The request body is over the limit of {megabytes} MB.")
