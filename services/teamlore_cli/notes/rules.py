"""What a proposal must satisfy, and whether it applies at once or waits for a person."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from datetime import date
from pathlib import Path

from teamlore.common import sections
from teamlore.common.text import one_line
from teamlore_cli.notes import splices
from teamlore_cli.notes.edits import Draft
from teamlore_cli.notes.folder import DURABLE, SHARED_NOTES, Folder, category_of
from teamlore_cli.notes.manifest import Manifest, Route
from teamlore_cli.notes.rejection import Rejection
from teamlore_cli.notes.requests import (
    ARCHIVING,
    CONFIDENCES,
    INTENTS,
    OPERATIONS,
    SOURCE_TYPES,
    Operation,
    Proposal,
)

_FIRST_HAND = ("file", "test", "user")
_ROUTES: tuple[Route, ...] = ("apply", "stage", "server_only")
_DECISION_FIELDS = {
    "Status": ("active", "superseded", "deprecated", "proposed"),
    "Confidence": CONFIDENCES[:3],
}
_DERIVED = re.compile(r"staging(?:/.*)?|meta/(?:lock|index\.sqlite.*|journal\.json)")


def check_fields(proposal: Proposal) -> None:
    if proposal.intent not in INTENTS:
        raise Rejection("invalid_intent", f"The intent is one of {', '.join(INTENTS)}.")
    if not proposal.operations:
        raise Rejection("no_operations", "Give at least one operation.")
    if any(each.operation not in OPERATIONS for each in proposal.operations):
        raise Rejection("invalid_operation", f"An operation is one of {', '.join(OPERATIONS)}.")
    for each in proposal.operations:
        if fault := _fault(each):
            raise Rejection("validation_failed", f"{each.operation} {fault}.")


def _fault(operation: Operation) -> str | None:
    kind, content = operation.operation, splices.block(operation.content)
    for name in OPERATIONS[kind]:
        if not (value := getattr(operation, name)) or not str(value).strip():
            return f"needs {'section_id or heading' if name == 'target' else name}"
    first = next((each for each in sections.parse(content) if each.start == 0), None)
    if kind in ("append_section", "replace_section") and first is None:
        return "needs content that opens with the section's heading"
    if kind == "append_section" and first and first.level != operation.heading_level:
        return f"has heading_level {operation.heading_level}, but its content's is {first.level}"
    if kind == "replace_section_content" and content.startswith("#"):
        return "keeps the heading, so its content may not open with #"
    if not operation.new_heading.strip().isprintable():
        return "needs a new_heading of one line"
    if kind in ARCHIVING and not operation.archive_path.startswith("archive/"):
        return "needs an archive_path inside archive/"
    return None


def check_paths(folder: Folder, proposal: Proposal) -> None:
    own = INTENTS[proposal.intent]
    for operation in proposal.operations:
        category, archives = _category(folder, operation.path), operation.operation in ARCHIVING
        if archives:
            _category(folder, operation.archive_path)
        is_new = operation.operation == "create_file" and folder.read(operation.path) is None
        if category == "archive" and not (is_new and _is_touched_once(proposal, operation.path)):
            raise Rejection(
                "write_once_violation", f"{operation.path} is an archive, written once."
            )
        if category != own and not (own == "archive" and archives):
            fitting = " or ".join(name for name in INTENTS if INTENTS[name] == category)
            raise Rejection(
                "validation_failed",
                f"{proposal.intent} may touch only the category {own}. "
                f"For {operation.path}, use {fitting}.",
            )


def _is_touched_once(proposal: Proposal, path: str) -> bool:
    return sum(path in (each.path, each.archive_path) for each in proposal.operations) == 1


def _category(folder: Folder, path: str) -> str:
    folder.locate(path)
    if _DERIVED.fullmatch(path):
        raise Rejection("invalid_path", f"{path} is teamlore's own.")
    if (category := category_of(path)) is None:
        raise Rejection(
            "unknown_category",
            f"{path} is none of conventions.md, decisions.md, pitfalls.md, modules/NAME.md, "
            "archive/NAME.md, local/current.BRANCH.md and sessions/DAY.md.",
        )
    if category == "index":
        raise Rejection("server_managed_category", "index.md is written from the other files.")
    return category


def check_result(draft: Draft) -> None:
    stubs = "\n".join(splices.block(each.replacement) for each in draft.operations)
    for path, text in draft.files.items():
        before = draft.read_stored(path) or ""
        if category_of(path) == "decisions" and (
            faults := [*_decision_faults(before, text, stubs)]
        ):
            raise Rejection("validation_failed", " ".join(faults[:3]), violations=faults)
        if category_of(path) in DURABLE and (twice := _repeats(text) - _repeats(before)):
            raise Rejection(
                "invalid_markdown", f"{path} would have two sections with the id {min(twice)!r}."
            )


def _repeats(text: str) -> Counter[str]:
    ids = [each.id for each in sections.parse(text)]
    return Counter(ids) - Counter(set(ids))


def _decisions(text: str) -> Iterator[tuple[str, str]]:
    """Each one's id and body. The file's title is none, and deeper headings are parts of one."""
    reached = 0
    for place, section in enumerate(sections.parse(text)):
        if section.start >= reached and (place or section.level > 1):
            yield section.id, splices.block(text[section.body_start : section.end])
            reached = section.end


def _decision_faults(before: str, after: str, stubs: str) -> Iterator[str]:
    known = {body for _, body in _decisions(before)}
    for name, body in _decisions(after):
        if body in known or (stubs.strip() and body in stubs):
            continue
        if not _is_a_day(sections.field(body, "Date") or ""):
            yield f"The decision {name!r} needs a line `Date: YYYY-MM-DD`."
        for label, values in _DECISION_FIELDS.items():
            if sections.field(body, label) not in values:
                yield f"The decision {name!r} needs a line `{label}:` with {' or '.join(values)}."


def _is_a_day(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def check_provenance(folder: Folder, proposal: Proposal) -> None:
    if faults := list(dict.fromkeys(_provenance_faults(folder, proposal))):
        raise Rejection("provenance_violation", " ".join(faults[:3]), provenance_violations=faults)


def _provenance_faults(folder: Folder, proposal: Proposal) -> Iterator[str]:
    if proposal.confidence not in CONFIDENCES:
        yield f"confidence is one of {', '.join(CONFIDENCES)}."
    for source in proposal.sources:
        names_a_file = source.type == "file" or (
            source.type == "test" and re.match(r"[\w.-]*/[\w./-]*\.\w+(?:$|[:#])", source.ref)
        )
        if source.type not in SOURCE_TYPES:
            yield f"A source's type is one of {', '.join(SOURCE_TYPES)}."
        elif names_a_file and not _exists(folder.root, source.ref):
            yield f"The source {one_line(source.ref, 120)!r} is no file of this repo."
    for operation in proposal.operations:
        category = category_of(operation.path)
        is_new = (
            operation.operation in ("create_file", "append_section")
            or operation.if_missing == "append"
        )
        if not proposal.sources and (
            category in ("decisions", "modules") or (category in DURABLE and is_new)
        ):
            yield f"This change to {operation.path} needs sources."
        if category in ("decisions", "conventions") and any(
            s.type not in _FIRST_HAND for s in proposal.sources
        ):
            yield f"A source for {operation.path} is a file, a test or the user."


def _exists(root: Path, ref: str) -> bool:
    """A line, a fragment or a test's name may follow the path."""
    files = (
        Path(os.path.realpath(root / name)) for name in {ref, re.split("[:#]", ref)[0]} if name
    )
    return any(root in file.parents and os.path.lexists(file) for file in files)


def route(manifest: Manifest, draft: Draft) -> Route:
    """The strictest operation decides."""
    strictest = max((_route(manifest, each, draft) for each in draft.operations), key=_ROUTES.index)
    if strictest == "server_only":
        raise Rejection("server_only_category", "The manifest lets no agent change this category.")
    return strictest


def _route(manifest: Manifest, operation: Operation, draft: Draft) -> Route:
    name = category = category_of(operation.path) or ""
    if category == "pitfalls":
        only_adds = operation.operation == "append_to_section" and not sections.parse(
            operation.content
        )
        name = "pitfalls_append" if only_adds else "pitfalls_replace"
    elif operation.path == SHARED_NOTES:
        name = "current_shared"
    is_light = category in ("current", "sessions") or name == "pitfalls_append"
    chosen = manifest.approval.get(name) or ("apply" if is_light else "stage")
    overwrites = (
        category in DURABLE
        and operation.if_exists == "replace"
        and draft.read_stored(operation.path)
    )
    return (
        "stage"
        if chosen == "apply" and (overwrites or operation.operation in ARCHIVING)
        else chosen
    )
