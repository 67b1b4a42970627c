"""Pack the notes that an agent should read into a budget of characters. It needs no gateway."""

from collections.abc import Mapping
from typing import Annotated, NamedTuple

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from teamlore.common import limits, sections
from teamlore.common.inert import no_effect
from teamlore.common.text import storable
from teamlore_cli.notes import manifest, ranking
from teamlore_cli.notes.folder import Folder
from teamlore_cli.notes.paths import (
    CONVENTIONS,
    INDEX,
    SHARED_NOTES,
    Category,
    category_of,
    notes_of_branch,
)
from teamlore_cli.notes.requests import Arguments
from teamlore_cli.notes.results import IncludedFile, OmittedFile, Pack, PackMetadata


# The arguments of `memory_fetch_context`. A docstring would appear in the tool's schema.
class Fetch(Arguments):
    query: str = Field("", max_length=limits.QUERY_CHARS)
    scope: list[str] = Field(
        default_factory=list, description="Favour paths that hold one of these."
    )
    budget: int = Field(0, ge=0, description="In characters. Default: 24000.")
    exclude_archive: bool = False
    include: Annotated[
        SkipJsonSchema[list[str] | None], no_effect("agent-memory ignores it too.")
    ] = None


class _Excerpt(NamedTuple):
    """A whole file or one of its sections, which goes into the pack if it fits."""

    path: str
    reason: str
    text: str
    section_count: int
    # Printed after the path in the header, such as " @id: setup score: 1.2500".
    label: str = ""

    def with_header(self) -> str:
        text = self.text.lstrip(sections.BOM).rstrip()
        return f"<!-- @file: {self.path}{self.label} -->\n{text}\n"


def fetch(folder: Folder, request: Fetch) -> Pack:
    """Pack the working notes, and the sections that match the query.

    Without a query, the conventions and the index take the place of the matches.
    """
    texts, read_errors = folder.read_notes()
    branch = folder.branch()

    # The files to include whole, each with the reason that the result gives for it.
    reasons = {
        notes_of_branch(branch): "this branch's notes",
        SHARED_NOTES: "notes for every branch",
    }
    if request.query.strip():
        matches = _matching_sections(folder, texts, request, branch)
    else:
        matches = []
        reasons[CONVENTIONS] = "conventions"
        reasons[INDEX] = "the index"

    excerpts = _whole_files(texts, reasons) + matches
    budget = request.budget or manifest.read(folder).budget
    return _pack(excerpts, budget, read_errors, branch)


def _whole_files(texts: Mapping[str, str], reasons: Mapping[str, str]) -> list[_Excerpt]:
    """Return the files that `reasons` names, except those that are missing or blank."""
    excerpts = []
    for path, reason in reasons.items():
        text = texts.get(path, "")
        if text.strip():
            excerpts.append(_Excerpt(path, reason, text, section_count=len(sections.parse(text))))
    return excerpts


def _matching_sections(
    folder: Folder, texts: Mapping[str, str], request: Fetch, branch: str | None
) -> list[_Excerpt]:
    skipped = {Category.INDEX, Category.CURRENT}
    if request.exclude_archive:
        skipped.add(Category.ARCHIVE)
    searched = {path: text for path, text in texts.items() if category_of(path) not in skipped}
    focus = ranking.Focus(
        path_parts=request.scope, branch=branch, changed_files=ranking.changed_files(folder.root)
    )
    return [
        _Excerpt(
            path=match.path,
            reason="matches the query",
            text=match.passage.text,
            section_count=1,
            label=f" @id: {match.passage.id} score: {match.score:.4f}",
        )
        for match in ranking.best_matches(searched, request.query, focus)
    ]


def _pack(
    excerpts: list[_Excerpt], budget: int, read_errors: Mapping[str, str], branch: str | None
) -> Pack:
    """Take the excerpts in order. One that does not fit is left out, and a later one may fit."""
    context = ""
    included: dict[str, IncludedFile] = {}
    omitted = [OmittedFile(path=path, reason=error) for path, error in read_errors.items()]
    for excerpt in excerpts:
        path = excerpt.path
        separator = "\n" if context else ""
        addition = separator + excerpt.with_header()
        if len(context) + len(addition) > budget:
            omission = OmittedFile(path=path, reason="budget exhausted")
            if omission not in omitted:
                omitted.append(omission)
            continue
        context += addition
        if path not in included:
            included[path] = IncludedFile(path=path, reason=excerpt.reason, section_count=0)
        included[path]["section_count"] += excerpt.section_count

    return Pack(
        context=storable(context),
        included_files=list(included.values()),
        omitted=omitted,
        suggested_next_queries=[],
        context_metadata=PackMetadata(
            active_branch=branch or "",
            budget_used=len(context),
            budget_remaining=budget - len(context),
        ),
    )
