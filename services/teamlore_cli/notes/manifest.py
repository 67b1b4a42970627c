"""The settings of `meta/manifest.yaml` that teamlore reads. It passes over the others."""

from typing import Literal

import yaml
from pydantic import AliasPath, BaseModel, Field, ValidationError

from teamlore.errors import first_line
from teamlore_cli.notes.folder import Folder
from teamlore_cli.notes.rejection import Rejection
from teamlore_cli.notes.requests import explained

PATH = "meta/manifest.yaml"
Route = Literal["apply", "stage", "server_only"]


class Manifest(BaseModel):
    version: str | float = "1"
    approval: dict[str, Route | Literal[""] | None] = Field(
        {}, validation_alias=AliasPath("updates", "approval")
    )
    ttl_seconds: int = Field(604_800, validation_alias=AliasPath("staging", "ttl_seconds"))
    budget: int = Field(24_000, validation_alias=AliasPath("budgets", "fetch_context_chars"))
    scans_email: bool = Field(False, validation_alias=AliasPath("security", "pii_scan_email"))
    track_local: bool = Field(False, validation_alias=AliasPath("git", "track_local"))
    track_sessions: bool = Field(False, validation_alias=AliasPath("git", "track_sessions"))


def read(folder: Folder) -> Manifest:
    try:
        return Manifest.model_validate(yaml.safe_load(folder.read(PATH) or "") or {})
    except ValidationError as error:
        raise Rejection("read_error", f"{PATH} is not valid. {explained(error)}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise Rejection("read_error", f"{PATH} is not YAML ({first_line(error)}).") from None
