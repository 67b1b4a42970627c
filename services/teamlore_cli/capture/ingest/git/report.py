"""What `ingest --git` reports."""

from pydantic import Field

from teamlore.common.shapes import Shape
from teamlore.common.text import counted
from teamlore_cli.capture.ingest.git.history import MAX_COMMITS


class GitReport(Shape):
    repo: str
    # How many were added.
    commits: int
    instruction_files: int
    # The commits that were stored before.
    duplicates: int
    # The commits that are left out, or were erased, because a later one reverts them.
    reverted: int
    is_past_limit: bool
    warnings: list[str] = Field(exclude=True)

    def summary(self) -> list[str]:
        line = f"{self.repo}: {counted(self.commits, 'new commit')}"
        if self.duplicates:
            line += f" ({self.duplicates:,} already stored)"
        line += f" and {counted(self.instruction_files, 'new or changed instruction file')}"
        lines = [line]
        if self.reverted:
            lines.append(f"Left out {counted(self.reverted, 'reverted commit')}.")
        if self.is_past_limit:
            lines.append(f"Read only the newest {MAX_COMMITS:,} commits, which is the limit.")
        return lines
