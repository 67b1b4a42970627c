from typing import Any

from teamlore import Conflict


class Rejection(Conflict):
    """A proposal that is turned down. Its code is the reason, and nothing was written."""

    def __init__(self, reason: str, message: str, **details: Any) -> None:
        super().__init__(message, code=reason)
        self.details = details

    def as_result(self) -> dict[str, Any]:
        return {"status": "rejected", "reason": self.code, "message": self.message, **self.details}
