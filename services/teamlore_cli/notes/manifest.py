"""Read the folder's settings from `meta/manifest.yaml`."""

from typing import Literal

import yaml
from pydantic import AliasPath, BaseModel, Field, ValidationError

from teamlore.errors import first_line
from teamlore_cli.notes.folder import Folder
from teamlore_cli.notes.rejection import Rejection
from teamlore_cli.notes.requests import explain
from teamlore_cli.notes.results import Route

PATH = "meta/manifest.yaml"
_WEEK_SECONDS = 7 * 86_400


class Manifest(BaseModel):
    """The settings that teamlore uses. agent-memory's other settings are ignored."""

    version: str | float = "1"
    # The route for each kind of change, such as `decisions: stage`. An empty one means the default.
    approval: dict[str, Route | Literal[""] | None] = Field(
        {}, validation_alias=AliasPath("updates", "approval")
    )
    ttl_seconds: int = Field(_WEEK_SECONDS, validation_alias=AliasPath("staging", "ttl_seconds"))
    budget: int = Field(24_000, validation_alias=AliasPath("budgets", "fetch_context_chars"))
    scans_email: bool = Field(False, validation_alias=AliasPath("security", "pii_scan_email"))
    track_local: bool = Field(False, validation_alias=AliasPath("git", "track_local"))
    track_sessions: bool = Field(False, validation_alias=AliasPath("git", "track_sessions"))


def read(folder: Folder) -> Manifest:
    """Read the manifest. A missing or empty one gives the defaults."""
    text = folder.read(PATH) or ""
    try:
        settings = yaml.safe_load(text) or {}
        return Manifest.model_validate(settings)
    except ValidationError as error:
        raise Rejection("read_error", f"{PATH} is not valid. {explain(error)}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise Rejection("read_error", f"{PATH} is not YAML ({first_line(error)}).") from None
