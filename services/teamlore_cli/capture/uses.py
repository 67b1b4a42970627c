"""What a hook says, and the log of it that goes to the gateway."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from teamlore.common.lessons import Moment
from teamlore_cli.capture.control.marks import session_arguments
from teamlore_cli.capture.formats import RECORD_USES, Note, session_id_of
from teamlore_cli.capture.spool import Spool


class Remark(NamedTuple):
    """A text for the agent's model, and what it draws on."""

    text: str
    repo: str
    moment: Moment
    memory_ids: Sequence[str]
    # For the fix of a failure.
    signature_digest: str | None = None


def log(spool: Spool, note: Note, remark: Remark) -> None:
    """Queue a use for each memory in a remark that has been printed."""
    memory_ids: Sequence[str | None] = remark.memory_ids
    if remark.signature_digest and not memory_ids:
        # The fix has not become a memory.
        memory_ids = [None]
    uses = [
        {
            "id": os.urandom(16).hex(),
            "moment": remark.moment,
            "at": datetime.fromtimestamp(note["at"], UTC).isoformat(),
            "memoryId": memory_id,
            "signatureDigest": remark.signature_digest,
        }
        for memory_id in memory_ids
    ]
    if not uses:
        return
    arguments = session_arguments(remark.repo, session_id_of(note)) | {"uses": uses}
    spool.add_request(RECORD_USES, arguments)
    # The turn may go on for long, and `doctor` takes a request that waits for one that is stuck.
    spool.wake_uploader()
