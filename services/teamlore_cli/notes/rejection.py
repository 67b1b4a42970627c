"""The error raised when a proposal or a file access is refused."""

from typing import Unpack

from teamlore import Conflict
from teamlore_cli.notes.results import Rejected, RejectionDetails

_VIOLATIONS_IN_A_MESSAGE = 3


class Rejection(Conflict):
    """A refusal. `code` holds the reason, such as `invalid_path`. Nothing was written."""

    def __init__(self, reason: str, message: str, **details: Unpack[RejectionDetails]) -> None:
        super().__init__(message, code=reason)
        self.details = details

    def as_result(self) -> Rejected:
        return {"status": "rejected", "reason": self.code, "message": self.message, **self.details}


def summarise(violations: list[str]) -> str:
    """Join the first few violations into a message. A rejection's details list them all."""
    return " ".join(violations[:_VIOLATIONS_IN_A_MESSAGE])
