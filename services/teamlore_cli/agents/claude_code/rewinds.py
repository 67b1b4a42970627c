"""Notice when the person rewinds a conversation, or edits an earlier prompt.

The abandoned records stay in the file. The only sign is that the new request names as its parent a
record that an earlier request followed.
"""

from teamlore_cli.agents.claude_code.state import BranchPoint, ClaudeCodeState
from teamlore_cli.capture.transcripts.records import Record, as_id
from teamlore_cli.capture.transcripts.state import remember

_MAX_TRAILING_RECORDS = 5
# Stands for the parent of a conversation's first record.
_START = "start"


def note_record(state: ClaudeCodeState, record: Record) -> None:
    """Remember a record of the conversation as one that the next request may follow."""
    record_id = as_id(record.get("uuid"))
    if not record_id:
        return
    if record.get("parentUuid"):
        state.has_parents = True
    if record.get("type") == "assistant":
        state.trailing_ids = []
    if len(state.trailing_ids) < _MAX_TRAILING_RECORDS:
        state.trailing_ids.append(record_id)


def note_request(state: ClaudeCodeState, record: Record) -> int:
    """Count a request, and return how many earlier requests it takes back."""
    request_id = as_id(record.get("uuid"))
    parent_id = as_id(record.get("parentUuid")) or _START
    point = state.branch_points.get(parent_id) if state.has_parents else None

    withdrawn = 0
    # A resumed conversation can write its records again, with the same ids.
    if point and point.request_id != request_id:
        withdrawn = max(state.request_count - point.earlier_requests, 0)
        state.request_count -= withdrawn
        # These lie in the abandoned part.
        state.trailing_ids = []

    new_point = BranchPoint(request_id=request_id, earlier_requests=state.request_count)
    for record_id in [*state.trailing_ids, parent_id]:
        remember(state.branch_points, record_id, new_point)
    state.trailing_ids = []
    state.request_count += 1
    return withdrawn
