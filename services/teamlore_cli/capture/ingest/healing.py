"""Compare a stored session with its transcript, and correct what an earlier reading got wrong."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from teamlore.common import facts
from teamlore.common.early_turns import early_id
from teamlore.common.json_types import JsonObject
from teamlore.common.sanitize import sanitize
from teamlore.common.shell import checks_in
from teamlore.local import erased_texts
from teamlore_cli.capture.transcripts.batching import batches, event_of
from teamlore_cli.capture.transcripts.transcript import Transcript
from teamlore_cli.capture.transcripts.turns import Skip, Turn

# With any of these, a turn may be missing from a reading though it was stored rightly.
_GAPS = (
    Skip.DAMAGED_LINE,
    Skip.OVERSIZED_LINE,
    Skip.UNFINISHED_LINE,
    Skip.UNKNOWN_RECORD,
    Skip.PAUSED_TURN,
    Skip.EXCLUDED_FACT,
)
# A hook may have seen a later commit, and a checkout's manifests come and go.
_UNSTABLE = ("commit", "package")


@dataclass
class _Differences:
    # The turns that are stored differently, and the lost ones.
    turns: list[Turn] = field(default_factory=list)
    # For the id of each lost turn, the id of the next turn that is stored.
    places: dict[str, str] = field(default_factory=dict)
    # The stored turns that the transcript holds.
    matched_ids: set[str] = field(default_factory=set)


def corrections(
    transcript: Transcript, turns: Sequence[Turn], stored: Sequence[JsonObject]
) -> Iterator[JsonObject]:
    """Yield the arguments of the `correct_events` calls that make the stored turns match these.

    `turns` are one session's, from a finished reading of the whole transcript. Those after the last
    stored turn are left for `append_events`.
    """
    differences = _compare(turns, {event["id"]: event for event in stored})
    unmatched = [event for event in stored if event["id"] not in differences.matched_ids]
    misread_ids = _misread_ids(transcript, unmatched)

    # Without branches, so that one request is enough. A lost turn takes the branch of its place.
    for batch in batches([replace(turn, branch=None) for turn in differences.turns], Counter()):
        ids = {event["id"] for event in batch.events}
        places = {lost: next_id for lost, next_id in differences.places.items() if lost in ids}
        yield {"events": batch.events, "before": places, "remove": misread_ids}
        misread_ids = []
    if misread_ids:
        yield {"remove": misread_ids}


def _compare(turns: Iterable[Turn], stored_by_id: dict[str, JsonObject]) -> _Differences:
    differences = _Differences()
    unplaced: list[Turn] = []
    erased = erased_texts.load()
    for turn in turns:
        as_read = sanitize(event_of(turn, Counter()))
        event = erased_texts.erase_from_arguments(as_read, erased) if erased else as_read
        if turn.id in stored_by_id:
            stored_id = turn.id
        else:
            # A hook may have stored it before the transcript had it.
            stored_id = early_id(turn.role, event["content"])
            if stored_id not in stored_by_id:
                # That may have been before a string was erased from it.
                stored_id = early_id(turn.role, as_read["content"])
            if stored_id not in stored_by_id or stored_id in differences.matched_ids:
                unplaced.append(turn)
                continue
        if stored_id in differences.matched_ids:
            continue
        differences.matched_ids.add(stored_id)

        for lost in unplaced:
            differences.turns.append(lost)
            differences.places.setdefault(lost.id, stored_id)
        unplaced = []
        if stored_id == turn.id and not _is_stored_as(event, stored_by_id[stored_id]):
            differences.turns.append(turn)
    return differences


def _is_stored_as(event: JsonObject, stored: JsonObject) -> bool:
    metadata = {key: value for key, value in event["metadata"].items() if key not in _UNSTABLE}
    if not _is_check(event):
        # Only a check is misread without its folder. A correction distills the session again.
        metadata.pop("folder", None)
    # A hook adds metadata of its own.
    has_metadata = all(stored["metadata"].get(key) == value for key, value in metadata.items())
    return has_metadata and event["content"] == stored["content"]


def _is_check(event: JsonObject) -> bool:
    fact = facts.fact_in(event["metadata"])
    return isinstance(fact, facts.CommandRun) and bool(checks_in(fact.command))


def _misread_ids(transcript: Transcript, unmatched: Iterable[JsonObject]) -> list[str]:
    """Pick the stored turns that came from a record which, it turns out, holds no such turn.

    The record is known by its time. Any other turn came from elsewhere, and stays.
    """
    assert transcript.reader, "only a recognised transcript has turns"
    if any(transcript.skipped[gap] for gap in _GAPS):
        return []
    return [
        event["id"]
        for event in unmatched
        if datetime.fromisoformat(event["createdAt"]) in transcript.reader.times
        and not _is_rewind(event)
    ]


def _is_rewind(event: JsonObject) -> bool:
    """Say whether a turn reports a rewind, which a copy of the transcript may have no trace of."""
    fact = facts.fact_in(event["metadata"])
    return isinstance(fact, facts.Stopped) and fact.withdrawn_requests > 0
