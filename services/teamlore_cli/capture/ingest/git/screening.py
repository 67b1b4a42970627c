"""Take out of a checkout's commits and instruction files what must not be sent."""

from collections.abc import Sequence
from dataclasses import replace

from teamlore_cli.capture.control.exclusions import Exclusions
from teamlore_cli.capture.control.periods import Period
from teamlore_cli.capture.ingest.git.history import Commit
from teamlore_cli.capture.ingest.git.instruction_files import Instructions


def commits(found: Sequence[Commit], pauses: list[Period], exclusions: Exclusions) -> list[Commit]:
    """Leave out the commits that were written during a pause, and clean the others."""
    kept = []
    for commit in found:
        # Git rounds a time down to its second.
        written = Period(commit.at.timestamp(), commit.at.timestamp() + 1)
        if written.overlaps(pauses):
            continue
        files = [path for path in commit.files if not exclusions.has_file(path)]
        kept.append(replace(commit, message=exclusions.clean(commit.message), files=files))
    return kept


def instructions(found: Instructions, exclusions: Exclusions) -> Instructions:
    listed = {path for path in found.texts if exclusions.has_file(path)}
    texts = {
        path: exclusions.clean(text) for path, text in found.texts.items() if path not in listed
    }
    # As unread files, they are not reported as removed, which would name them.
    return replace(found, texts=texts, unread=found.unread | listed)
