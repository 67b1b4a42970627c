"""Apply operations to in-memory copies of the files, and record each one's preconditions."""

from collections.abc import Callable

from teamlore.common import sections
from teamlore.common.scope_paths import slug
from teamlore.common.sections import Section
from teamlore.common.text import one_line
from teamlore_cli.notes import headings, splices
from teamlore_cli.notes.rejection import Rejection
from teamlore_cli.notes.requests import Operation
from teamlore_cli.notes.results import AffectedSection
from teamlore_cli.notes.splices import Splice
from teamlore_cli.notes.targets import (
    REQUIRE_ABSENT,
    REQUIRE_PRESENT,
    REQUIRE_RESOLVABLE,
    REQUIRE_SAME_CONTENT,
    Target,
    section_target,
)

_ARCHIVE_REASON_CHARS = 500
_SHOWN_NAME_CHARS = 80
_SHOWN_IDS_CHARS = 500
# These operations overwrite none of a section's body, so they stay valid if someone edits it.
_NON_DESTRUCTIVE_OPERATIONS = ("append_to_section", "rename_heading")


class Draft:
    """The files as they would be after some operations. It writes nothing.

    `read_stored` gives the text of a file as it is on disk, or None if there is no such file.
    """

    def __init__(self, read_stored: Callable[[str], str | None]) -> None:
        self.read_stored = read_stored
        # The new text of each changed file, by path.
        self.files: dict[str, str] = {}
        # The preconditions: what must still be true on disk when the proposal is approved.
        self.targets: list[Target] = []
        self.affected: list[AffectedSection] = []
        # Copies of the operations, with `section_id` filled in where the section has an anchor,
        # so that a replay finds the same section.
        self.operations: list[Operation] = []

    def play(self, operation: Operation) -> None:
        """Apply an operation to the draft, or raise `Rejection`."""
        operation = operation.model_copy()
        self.operations.append(operation)

        old_text = self._read(operation.path)
        splice = self._splice_for(operation, old_text)
        old_text = old_text or ""
        new_text = splice.applied_to(old_text)
        self.files[operation.path] = new_text

        growth = len(new_text) - len(old_text)
        new_end = splice.end + growth
        for section in sections.parse(new_text):
            if splice.start <= section.start < new_end:
                self._record_affected(operation.path, section)

    def _read(self, path: str) -> str | None:
        if path in self.files:
            return self.files[path]
        return self.read_stored(path)

    def _splice_for(self, operation: Operation, text: str | None) -> Splice:
        path = operation.path
        if operation.operation == "create_file":
            return self._create_file(operation, text)
        if text is None:
            raise Rejection("plan_failed", f"There is no file {path}. create_file makes one.")
        if operation.operation == "append_section":
            return self._append_section(operation, text)
        if section := headings.section_named_by(text, operation):
            return self._edit_section(operation, text, section)
        if operation.operation == "replace_section" and operation.if_missing == "append":
            section_id = operation.section_id or slug(operation.heading) or "section"
            self._rely_on(Target(path=path, section_id=section_id, policy=REQUIRE_ABSENT))
            return self._append_section(operation, text)
        raise _no_such_section(path, operation.target, text)

    def _create_file(self, operation: Operation, text: str | None) -> Splice:
        path = operation.path
        if text is None:
            if operation.if_exists != "append":
                self._rely_on(Target(path=path, policy=REQUIRE_ABSENT))
            return Splice(0, 0, splices.normalised(operation.content) + "\n")
        if operation.if_exists == "reject":
            raise Rejection("plan_failed", f"{path} exists. Set if_exists to append or replace.")
        if operation.if_exists == "append":
            self._rely_on(Target(path=path, policy=REQUIRE_PRESENT))
            return splices.append(text, operation.content)
        self._rely_on_file_content(path)
        return splices.replace_all(text, operation.content)

    def _append_section(self, operation: Operation, text: str) -> Splice:
        path = operation.path
        if not operation.parent_section_id:
            self._rely_on(Target(path=path, policy=REQUIRE_PRESENT))
            return splices.append(text, operation.content)

        parent = headings.section_with_id(text, operation.parent_section_id)
        if parent is None:
            raise _no_such_section(path, operation.parent_section_id, text)
        _require_deeper_headings(parent, operation.content)
        self._rely_on(section_target(path, text, parent, REQUIRE_RESOLVABLE))
        return splices.insert(text, parent.start, parent.own_end, operation.content)

    def _edit_section(self, operation: Operation, text: str, section: Section) -> Splice:
        if section.is_anchored:
            operation.section_id = section.id
        if operation.operation in _NON_DESTRUCTIVE_OPERATIONS:
            self._rely_on(section_target(operation.path, text, section, REQUIRE_RESOLVABLE))
        else:
            self._rely_on_section_content(operation.path, text, section)
        self._record_affected(operation.path, section)
        if operation.is_archiving:
            self._archive(operation, text[section.start : section.end])
        return _section_splice(operation, text, section)

    def _archive(self, operation: Operation, section_text: str) -> None:
        path = operation.archive_path
        if self._read(path) is not None:
            raise Rejection("archive_exists", f"{path} exists, and an archive is written once.")
        self._rely_on(Target(path=path, policy=REQUIRE_ABSENT))
        # Two hyphens could close the comment.
        reason = one_line(operation.reason, _ARCHIVE_REASON_CHARS).replace("--", "–")
        comment = f"<!-- Removed: {reason} -->\n\n" if reason else ""
        self.files[path] = comment + section_text

    def _rely_on_section_content(self, path: str, text: str, section: Section) -> None:
        stored_text = self.read_stored(path)
        if stored_text is None:
            return
        target = section_target(path, text, section, REQUIRE_SAME_CONTENT)
        stored_section = target.section_in(stored_text)
        if stored_section is None:
            # An earlier operation may have renamed the section, so rely on the whole file.
            self._rely_on_file_content(path)
            return
        target.hash = stored_section.hash_in(stored_text)
        self._rely_on(target)

    def _rely_on_file_content(self, path: str) -> None:
        stored_text = self.read_stored(path)
        if stored_text is not None:
            content_hash = sections.hash_of(stored_text)
            self._rely_on(Target(path=path, policy=REQUIRE_SAME_CONTENT, hash=content_hash))

    def _rely_on(self, target: Target) -> None:
        """Record a precondition, if the file on disk satisfies it.

        Otherwise an earlier operation of this draft satisfied it, and will again in a replay.
        """
        drift = target.drift_in(self.read_stored(target.path))
        if drift is None and target not in self.targets:
            self.targets.append(target)

    def _record_affected(self, path: str, section: Section) -> None:
        affected = AffectedSection(file=path, section_id=section.id)
        if affected not in self.affected:
            self.affected.append(affected)


def _section_splice(operation: Operation, text: str, section: Section) -> Splice:
    """Return the splice of an operation on a section that exists."""
    match operation.operation:
        case "rename_heading":
            level = operation.new_heading_level or section.level
            if abs(level - section.level) > 1:
                raise Rejection("plan_failed", "A heading moves by one level at most.")
            return splices.rename(text, section, operation.new_heading.strip(), level)
        case "replace_section":
            return _replace_section(text, section, operation.content)
        case "archive_section":
            return _replace_section(text, section, operation.replacement)
        case "remove_section":
            return _replace_section(text, section, "")
        case "append_to_section":
            _require_deeper_headings(section, operation.content)
            return splices.insert(text, section.start, section.own_end, operation.content)
        case _:  # replace_section_content
            _require_deeper_headings(section, operation.content)
            return splices.replace_body(text, section, operation.content)


def _replace_section(text: str, section: Section, content: str) -> Splice:
    """Replace a whole section. It keeps its anchor unless the new text gives another."""
    content = splices.normalised(content) + "\n"
    new_section = headings.opening_section(content)
    if section.is_anchored and new_section and not new_section.is_anchored:
        heading = content[: new_section.heading_end]
        body = content[new_section.heading_end :]
        content = f"{heading}<!-- @id: {section.id} -->\n{body}"
    return splices.replace(text, section.start, section.end, content)


def _require_deeper_headings(parent: Section, content: str) -> None:
    if any(section.level <= parent.level for section in sections.parse(content)):
        raise Rejection(
            "validation_failed",
            f"A heading in the content would end {parent.id!r}. Use a deeper one.",
        )


def _no_such_section(path: str, name: str, text: str) -> Rejection:
    ids = ", ".join(section.id for section in sections.parse(text))
    shown_ids = one_line(ids, _SHOWN_IDS_CHARS) or "none"
    shown_name = one_line(name, _SHOWN_NAME_CHARS)
    message = f"{path} has no section {shown_name!r}. Its ids are: {shown_ids}."
    return Rejection("plan_failed", message)
