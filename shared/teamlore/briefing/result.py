"""A finished briefing, as callers receive it."""

from datetime import datetime

from pydantic import Field

from teamlore.common.cites import Cites
from teamlore.common.shapes import Shape


class LineTrace(Shape):
    text: str
    rank: int
    included: bool
    why: str


class SectionTrace(Shape):
    section: str
    # What one of its lines is, such as "key path".
    kind: str
    included: int
    omitted: int
    lines: list[LineTrace] | None = Field(None, exclude_if=lambda lines: lines is None)


class Mark(Shape):
    """Room that is left in the text for a client to say how a checkout compares."""

    # The position in the text, and how many characters may be inserted there.
    at: int
    room: int
    cites: Cites
    # True for the summary under the heading, and false for the mark after one entry.
    summary: bool = False


class Commit(Shape):
    hash: str
    subject: str


class BranchWork(Shape):
    """What is recorded of a branch's work, for a client to check against git."""

    branch: str
    # True if the briefing gives its handoff. Any other branch has one line.
    leads: bool
    # The time of its last turn, and the last commit that a checkout was seen at.
    at: datetime
    commit: str | None
    # What its conversations made. People also commit by hand.
    commits: list[Commit]
    pull_request: str | None
    # The blob id of each changed file, if a hook saw it.
    files: dict[str, str | None]
    uncommitted_files: list[str]
    # The printed lines that hold only until the branch is merged or deleted.
    open_lines: list[str] = Field(default_factory=list)
    # The printed lines that hold only until `uncommitted_files` are committed.
    uncommitted_lines: list[str] = Field(default_factory=list)


class PrintedSection(Shape):
    """One block of the text. The opening and the closing block have an empty title."""

    name: str
    title: str
    lines: list[str]


class Briefing(Shape):
    text: str
    tokens: int
    trace: list[SectionTrace]
    marks: list[Mark] | None = Field(None, exclude_if=lambda marks: marks is None)
    # The memories in the text, so that hooks do not say them again. It comes with the marks.
    printed_ids: list[str] | None = Field(None, exclude_if=lambda ids: ids is None)
    work: list[BranchWork] | None = Field(None, exclude_if=lambda work: work is None)
    sections: list[PrintedSection] | None = Field(
        None, exclude_if=lambda sections: sections is None
    )
