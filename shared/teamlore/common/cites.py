"""The files that a memory or a handoff is about. `teamlore.local.freshness` checks them."""

from typing import Annotated

from pydantic import Field

from teamlore.common.cited_files import MAX_FILES, OBJECT_ID
from teamlore.common.shapes import Shape

ObjectId = Annotated[str, Field(pattern=f"^{OBJECT_ID}$")]
RepoPath = Annotated[str, Field(min_length=1, max_length=500)]


class Cites(Shape):
    commit: ObjectId | None = None
    # Each path's git blob id, if it is known.
    files: Annotated[dict[RepoPath, ObjectId | None], Field(max_length=MAX_FILES)]
