"""Store the proposals that wait for review, in agent-memory's format.

Each has a directory, `staging/ID/`. It holds the request, the targets that the request relies on,
and under `files/` a copy of each file as it would have been when the proposal was staged.
"""

import json
import shutil
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from teamlore.common import sections
from teamlore.common.scope_paths import slug
from teamlore.common.text import one_line
from teamlore_cli.notes.edits import Draft
from teamlore_cli.notes.folder import Changes, Folder
from teamlore_cli.notes.rejection import Rejection
from teamlore_cli.notes.requests import Proposal, explain
from teamlore_cli.notes.results import Drift, Routing
from teamlore_cli.notes.targets import Target

_PROPOSAL_FILE = "proposal.json"
_TARGETS_FILE = "target-checksums.json"

# An id is a time and a topic, such as 20260527T143012-record-decision-use-postgres.
_ID_TIME_CHARS = len("20260527T143012")
_ID_TOPIC_CHARS = 40
_SHOWN_ID_CHARS = 80


class Staged(BaseModel):
    """A staged proposal, as `proposal.json` holds it."""

    staging_id: str
    staged_at: AwareDatetime
    request: Proposal
    # teamlore does not validate this, since agent-memory may have written any value.
    routing: Any = None
    files: list[str] = Field(default_factory=list)
    # Stored separately, in `target-checksums.json`.
    targets: list[Target] = Field(default_factory=list, exclude=True)

    @property
    def age_seconds(self) -> int:
        age = datetime.now(UTC) - self.staged_at
        return max(int(age.total_seconds()), 0)

    def drift(self, folder: Folder) -> list[Drift]:
        """List the targets that have changed since it was staged."""
        drifts = []
        for target in self.targets:
            if drift := target.drift_in(folder.read(target.path)):
                drifts.append(drift)
        return drifts


def timestamp(moment: datetime) -> str:
    """Format a time in UTC for a result or a log."""
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def add(folder: Folder, proposal: Proposal, draft: Draft, now: datetime) -> Staged:
    """Stage a proposal under a new id. The caller holds the lock."""
    topic = slug(f"{proposal.intent} {proposal.rationale}")[:_ID_TOPIC_CHARS].rstrip("-")
    staging_id = sections.free_name(f"{now:%Y%m%dT%H%M%S}-{topic}", ids(folder))
    staged = Staged(staging_id=staging_id, staged_at=now, request=proposal)
    save(folder, staged, draft)
    return staged


def save(folder: Folder, staged: Staged, draft: Draft) -> None:
    """Update a staged proposal from its draft, and write it. The caller holds the lock."""
    staged.request.operations = draft.operations
    staged.routing = Routing(mode="stage")
    staged.files = sorted(draft.files)
    staged.targets = draft.targets

    directory = f"staging/{staged.staging_id}"
    targets = [target.model_dump(exclude_defaults=True) for target in draft.targets]
    changes = {f"{directory}/files/{path}": text for path, text in draft.files.items()}
    changes[f"{directory}/{_TARGETS_FILE}"] = json.dumps(targets)
    changes[f"{directory}/{_PROPOSAL_FILE}"] = staged.model_dump_json(
        indent=2, exclude_defaults=True
    )
    folder.write(changes)


def ids(folder: Folder) -> list[str]:
    """List the ids of the staged proposals, oldest first."""
    files = folder.locate("staging").glob(f"*/{_PROPOSAL_FILE}")
    return [file.parent.name for file in sorted(files, key=_staging_order)]


def _staging_order(proposal_file: Path) -> tuple[str, int]:
    """Order by the time in the id, and within one second by the time of the file."""
    staging_id = proposal_file.parent.name
    return staging_id[:_ID_TIME_CHARS], proposal_file.lstat().st_mtime_ns


def resolve(folder: Folder, prefix: str | None) -> str:
    """Return the one id that starts with a prefix. None stands for the latest."""
    staging_ids = ids(folder)
    if prefix is None:
        if not staging_ids:
            raise Rejection("staging_not_found", "Nothing is staged.")
        return staging_ids[-1]

    if prefix in staging_ids:
        return prefix
    matches = [staging_id for staging_id in staging_ids if staging_id.startswith(prefix)]
    shown = one_line(prefix, _SHOWN_ID_CHARS)
    if not matches:
        raise Rejection("staging_not_found", f"{shown!r} is not staged.")
    if len(matches) > 1:
        raise Rejection("staging_not_found", f"{shown!r} starts several ids.")
    return matches[0]


def load(folder: Folder, staging_id: str) -> Staged:
    """Read a staged proposal, and reject one that is damaged."""
    directory = f"staging/{staging_id}"
    try:
        # A missing file becomes "", which fails to parse and so counts as damage.
        fields = json.loads(folder.read(f"{directory}/{_PROPOSAL_FILE}") or "")
        targets = json.loads(folder.read(f"{directory}/{_TARGETS_FILE}") or "")
        fields = fields | {"staging_id": staging_id, "targets": targets or []}
        return Staged.model_validate(fields)
    except ValidationError as error:
        cause = explain(error)
    except (ValueError, TypeError, RecursionError):
        cause = "A file of it is missing or not JSON."
    raise Rejection("read_error", f"The proposal {staging_id} is damaged. {cause}")


def directory_age_seconds(folder: Folder, staging_id: str) -> int:
    """Return the age of a proposal's directory, which even a damaged proposal has."""
    directory = folder.locate("staging") / staging_id
    return int(time.time() - directory.lstat().st_mtime)


def removal(staging_id: str) -> Changes:
    """Return the change that unstages a proposal, by deleting its `proposal.json`."""
    return {f"staging/{staging_id}/{_PROPOSAL_FILE}": None}


def delete_leftovers(folder: Folder, staging_id: str) -> None:
    """Delete what remains of a proposal's directory once its `removal` is written."""
    shutil.rmtree(folder.locate(f"staging/{staging_id}"), ignore_errors=True)
