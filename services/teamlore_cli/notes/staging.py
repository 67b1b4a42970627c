"""Proposals that wait in `staging/`, in the original tool's format."""

import json
from datetime import UTC, datetime
from typing import Any

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from teamlore.common import sections
from teamlore.common.scope_paths import slug
from teamlore.common.text import one_line
from teamlore_cli.notes.edits import Draft, Target
from teamlore_cli.notes.folder import Folder
from teamlore_cli.notes.rejection import Rejection
from teamlore_cli.notes.requests import Proposal, explained

_PROPOSAL, _TARGETS = "proposal.json", "target-checksums.json"


class Staged(BaseModel):
    staging_id: str
    staged_at: AwareDatetime
    request: Proposal
    routing: Any = None
    files: list[str] = Field(default_factory=list)
    targets: list[Target] = Field(default_factory=list, exclude=True)

    @property
    def age_seconds(self) -> int:
        return max(int((datetime.now(UTC) - self.staged_at).total_seconds()), 0)

    def drift(self, folder: Folder) -> list[dict[str, str]]:
        return [
            each.model_dump(exclude={"hash"}) | {"expected": each.expected, "found": found}
            for each in self.targets
            if (found := each.found_in(folder.read(each.path))) != each.expected
        ]


def stamp(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def add(folder: Folder, proposal: Proposal, draft: Draft, now: datetime) -> Staged:
    about = slug(f"{proposal.intent} {proposal.rationale}")[:40].rstrip("-")
    name = sections.free_name(f"{now:%Y%m%dT%H%M%S}-{about}", ids(folder))
    return save(folder, Staged(staging_id=name, staged_at=now, request=proposal), draft)


def save(folder: Folder, staged: Staged, draft: Draft) -> Staged:
    staged.request.operations, staged.files = draft.operations, sorted(draft.files)
    staged.routing, staged.targets = {"mode": "stage"}, draft.targets
    files = {
        **{f"files/{path}": text for path, text in draft.files.items()},
        _TARGETS: json.dumps([each.model_dump(exclude_defaults=True) for each in draft.targets]),
        _PROPOSAL: staged.model_dump_json(indent=2, exclude_defaults=True),
    }
    folder.write({f"staging/{staged.staging_id}/{path}": text for path, text in files.items()})
    return staged


def ids(folder: Folder) -> list[str]:
    """Oldest first."""
    found = folder.locate("staging").glob(f"*/{_PROPOSAL}")
    return [
        each.parent.name
        for each in sorted(found, key=lambda f: (f.parent.name[:15], f.lstat().st_mtime_ns))
    ]


def resolve(folder: Folder, prefix: str | None) -> str:
    """None stands for the latest."""
    known = ids(folder)
    found = (
        [prefix] if prefix in known else [each for each in known if each.startswith(prefix or "")]
    )
    if not found or (len(found) > 1 and prefix is not None):
        why = "starts several ids" if found else "is not staged"
        message = f"{one_line(prefix, 80)!r} {why}." if prefix is not None else "Nothing is staged."
        raise Rejection("staging_not_found", message)
    return found[-1]


def load(folder: Folder, name: str) -> Staged:
    try:
        fields, targets = (
            json.loads(folder.read(f"staging/{name}/{each}") or "")
            for each in (_PROPOSAL, _TARGETS)
        )
        return Staged.model_validate(fields | {"staging_id": name, "targets": targets or []})
    except (ValueError, TypeError, RecursionError) as error:
        cause = (
            explained(error)
            if isinstance(error, ValidationError)
            else "A file of it is missing or not JSON."
        )
        raise Rejection("read_error", f"The proposal {name} is damaged. {cause}") from None


def removal(name: str) -> dict[str, str | None]:
    """The change after which it is no longer staged."""
    return {f"staging/{name}/{_PROPOSAL}": None}
