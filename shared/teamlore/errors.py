"""Errors with a stable code, the same in the gateway and in the client."""

_MAX_FIRST_LINE_CHARS = 300


class TeamloreError(Exception):
    """The root of every teamlore error. Match on `code`; `message` is for people."""

    code = "internal_error"
    status = 500

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        if code is not None:
            self.code = code


class InvalidRequest(TeamloreError):
    """The request is malformed. Nothing was written."""

    code = "invalid_request"
    status = 400


class Unauthorized(TeamloreError):
    """The bearer token is missing or unknown."""

    code = "unauthorized"
    status = 401


class Forbidden(TeamloreError):
    """The token lacks the capability or the scope."""

    code = "forbidden"
    status = 403


class NotFound(TeamloreError):
    """The operation, or the thing that it names, does not exist."""

    code = "not_found"
    status = 404


class Conflict(TeamloreError):
    """The request contradicts what is stored."""

    code = "conflict"
    status = 409


class LimitExceeded(TeamloreError):
    """The request is past a size limit, which the message names."""

    code = "limit_exceeded"
    status = 413


class RateLimited(TeamloreError):
    """The token or the gateway has too many requests. This one changed nothing."""

    code = "rate_limited"
    status = 429

    def __init__(self, message: str, *, code: str | None = None, retry_after: float = 1) -> None:
        super().__init__(message, code=code)
        self.retry_after = retry_after


class Unavailable(TeamloreError):
    """The gateway, or something that it needs, cannot be reached. Trying again may work."""

    code = "unavailable"
    status = 503


_CLASS_BY_STATUS = {
    error_class.status: error_class
    for error_class in (
        InvalidRequest,
        Unauthorized,
        Forbidden,
        NotFound,
        Conflict,
        LimitExceeded,
        RateLimited,
        Unavailable,
    )
}


def from_status(status: int, code: str, message: str) -> TeamloreError:
    """Rebuild the error that a gateway answered with."""
    error_class = _CLASS_BY_STATUS.get(status, TeamloreError)
    return error_class(message, code=code)


def database_unavailable() -> Unavailable:
    """Make the error for a database that cannot be reached."""
    return Unavailable("The database is not answering. Try again.")


def as_body(error: TeamloreError) -> dict[str, dict[str, str]]:
    """Return the JSON body of a reply that reports the error."""
    return {"error": {"code": error.code, "message": error.message}}


def first_line(error: BaseException) -> str:
    """Describe a library's error by its type and the first line of its message.

    The later lines are dropped, because those of a database error can quote stored text.
    """
    name = type(error).__name__
    lines = str(error).strip().splitlines()
    if not lines:
        return name
    return f"{name}: {lines[0][:_MAX_FIRST_LINE_CHARS]}"
