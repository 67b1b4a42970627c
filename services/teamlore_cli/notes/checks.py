"""Check a proposal's fields, its paths, and the files as they would be after it."""

import re
from collections import Counter

from teamlore.common import sections
from teamlore_cli.notes import decisions, headings, splices
from teamlore_cli.notes.edits import Draft
from teamlore_cli.notes.folder import Folder
from teamlore_cli.notes.paths import DURABLE, Category, category_of
from teamlore_cli.notes.rejection import Rejection, summarise
from teamlore_cli.notes.requests import INTENTS, OPERATIONS, Operation, Proposal

# Internal files of teamlore or agent-memory, which no proposal may write.
_RESERVED_PATH = re.compile(r"staging(?:/.*)?|meta/(?:lock|index\.sqlite.*|journal\.json)")


def check_fields(proposal: Proposal) -> None:
    """Reject a proposal with missing or invalid fields. No file is read."""
    if proposal.intent not in INTENTS:
        raise Rejection("invalid_intent", f"The intent is one of {', '.join(INTENTS)}.")
    if not proposal.operations:
        raise Rejection("no_operations", "Give at least one operation.")
    if any(operation.operation not in OPERATIONS for operation in proposal.operations):
        raise Rejection("invalid_operation", f"An operation is one of {', '.join(OPERATIONS)}.")
    for operation in proposal.operations:
        if problem := _problem_with(operation):
            raise Rejection("validation_failed", f"{operation.operation} {problem}.")


def _problem_with(operation: Operation) -> str | None:
    """Say what is wrong with an operation, as the rest of a sentence that starts with its name."""
    kind = operation.operation
    for field in OPERATIONS[kind]:
        value = getattr(operation, field)
        is_blank = not value or str(value).isspace()
        # `target` is not an argument. It stands for either of these two.
        if is_blank and field == "target":
            return "needs section_id or heading"
        if is_blank:
            return f"needs {field}"

    content = splices.normalised(operation.content)
    section = headings.opening_section(content)
    if kind in ("append_section", "replace_section") and section is None:
        return "needs content that opens with the section's heading"
    if kind == "append_section" and section and section.level != operation.heading_level:
        return f"has heading_level {operation.heading_level}, but its content's is {section.level}"
    if kind == "replace_section_content" and content.startswith("#"):
        return "keeps the heading, so its content may not open with #"
    if not operation.new_heading.strip().isprintable():
        return "needs a new_heading of one line"
    if operation.is_archiving and not operation.archive_path.startswith("archive/"):
        return "needs an archive_path inside archive/"
    return None


def check_paths(folder: Folder, proposal: Proposal) -> None:
    """Reject a proposal that touches a file that its intent does not cover."""
    allowed_category = INTENTS[proposal.intent]
    for operation in proposal.operations:
        path = operation.path
        _require_writable(folder, path)
        if operation.is_archiving:
            _require_writable(folder, operation.archive_path)

        category = category_of(path)
        is_new_file = operation.operation == "create_file" and folder.read(path) is None
        is_only_write = is_new_file and _is_touched_once(proposal, path)
        if category is Category.ARCHIVE and not is_only_write:
            raise Rejection("write_once_violation", f"{path} is an archive, written once.")

        # `archive_stale` may take a section out of any file.
        if allowed_category is Category.ARCHIVE and operation.is_archiving:
            continue
        if category is not allowed_category:
            fitting_intents = [intent for intent in INTENTS if INTENTS[intent] is category]
            raise Rejection(
                "validation_failed",
                f"{proposal.intent} may touch only the category {allowed_category}. "
                f"For {path}, use {' or '.join(fitting_intents)}.",
            )


def _require_writable(folder: Folder, path: str) -> None:
    """Reject a path that no agent may write."""
    # `locate` raises if the path could lead out of the folder.
    folder.locate(path)
    if _RESERVED_PATH.fullmatch(path):
        raise Rejection("invalid_path", f"{path} is teamlore's own.")
    category = category_of(path)
    if category is None:
        raise Rejection(
            "unknown_category",
            f"{path} is none of conventions.md, decisions.md, pitfalls.md, modules/NAME.md, "
            "archive/NAME.md, local/current.BRANCH.md and sessions/DAY.md.",
        )
    if category is Category.INDEX:
        raise Rejection("server_managed_category", "index.md is written from the other files.")


def _is_touched_once(proposal: Proposal, path: str) -> bool:
    touching = [
        operation
        for operation in proposal.operations
        if path in (operation.path, operation.archive_path)
    ]
    return len(touching) == 1


def check_result(draft: Draft) -> None:
    """Reject a draft that adds a malformed decision or repeats an id. Old errors are ignored."""
    # The text that `archive_section` leaves in place of each archived section.
    placeholders = "\n".join(
        splices.normalised(operation.replacement) for operation in draft.operations
    )
    for path, after in draft.files.items():
        before = draft.read_stored(path) or ""
        category = category_of(path)
        if category is Category.DECISIONS:
            violations = decisions.new_violations(before, after, placeholders)
            if violations:
                raise Rejection("validation_failed", summarise(violations), violations=violations)
        if category in DURABLE:
            newly_repeated = _repeated_ids(after) - _repeated_ids(before)
            if newly_repeated:
                message = f"{path} would have two sections with the id {min(newly_repeated)!r}."
                raise Rejection("invalid_markdown", message)


def _repeated_ids(text: str) -> Counter[str]:
    """Count how many times each section id occurs after its first."""
    counts = Counter(section.id for section in sections.parse(text))
    return Counter({section_id: count - 1 for section_id, count in counts.items() if count > 1})
