"""Play operations on files in memory, and note what each relies on."""

from collections.abc import Callable

from pydantic import BaseModel, Field

from teamlore.common import sections
from teamlore.common.scope_paths import slug
from teamlore.common.sections import BOM, Section
from teamlore.common.text import one_line
from teamlore_cli.notes import splices
from teamlore_cli.notes.rejection import Rejection
from teamlore_cli.notes.requests import ARCHIVING, Operation
from teamlore_cli.notes.splices import Splice

SAME_CONTENT, RESOLVABLE = "require_section_content_match", "require_section_resolvable"
ABSENT, PRESENT = "require_file_absent", "require_file_present"
Read = Callable[[str], str | None]


class Target(BaseModel):
    """What must still hold when a staged proposal is applied. With no section, it is the file."""

    path: str
    section_id: str = ""
    policy: str
    hash: str = ""
    # The headings down to a section that has no anchor, whose id another could take over.
    trail: list[str] = Field(default_factory=list)

    def found_in(self, text: str | None) -> str:
        if text is None:
            return "absent"
        if self.section_id:
            held = find_section(text, Operation(section_id=self.section_id))
            if held is None or self.trail not in ([], _trail(text, held)):
                return "absent" if self.policy == ABSENT else "missing"
            return held.hash_in(text) if self.hash else "present"
        return sections.hash_of(text) if self.hash else "present"

    @property
    def expected(self) -> str:
        return "absent" if self.policy == ABSENT else self.hash or "present"


class Draft:
    def __init__(self, read: Read) -> None:
        self.read_stored = read
        self.files: dict[str, str] = {}
        self.targets: list[Target] = []
        self.affected: list[dict[str, str]] = []
        # With each target named by its anchor, if it has one, so that a replay finds the same.
        self.operations: list[Operation] = []

    def play(self, given: Operation) -> None:
        self.operations.append(operation := given.model_copy())
        text = self._read(path := operation.path)
        if operation.operation == "create_file":
            splice = self._create(operation, text)
        elif text is None:
            raise Rejection("plan_failed", f"There is no file {path}. create_file makes one.")
        elif operation.operation == "append_section":
            splice = self._append(operation, text)
        elif section := find_section(text, operation):
            splice = self._edit(operation, text, section)
        elif operation.operation == "replace_section" and operation.if_missing == "append":
            name = operation.section_id or slug(operation.heading) or "section"
            self._require(Target(path=path, section_id=name, policy=ABSENT))
            splice = self._append(operation, text)
        else:
            raise _no_section(path, operation.target, text)
        self.files[path] = result = splice.applied_to(text or "")
        inside = range(splice.start, splice.end + len(result) - len(text or ""))
        for section in sections.parse(result):
            if section.start in inside:
                self._affect(path, section)

    def _read(self, path: str) -> str | None:
        return self.files[path] if path in self.files else self.read_stored(path)

    def _create(self, operation: Operation, text: str | None) -> Splice:
        if text is None:
            if operation.if_exists != "append":
                self._rely(operation.path, ABSENT)
            return Splice(0, 0, splices.block(operation.content) + "\n")
        if operation.if_exists == "reject":
            raise Rejection(
                "plan_failed", f"{operation.path} exists. Set if_exists to append or replace."
            )
        if operation.if_exists == "append":
            self._rely(operation.path, PRESENT)
            return splices.appending(text, operation.content)
        self._rely(operation.path, SAME_CONTENT)
        return splices.replacing(
            text, len(BOM) * text.startswith(BOM), len(text), operation.content
        )

    def _append(self, operation: Operation, text: str) -> Splice:
        if not (parent_id := operation.parent_section_id):
            self._rely(operation.path, PRESENT)
            return splices.appending(text, operation.content)
        if (parent := find_section(text, Operation(section_id=parent_id))) is None:
            raise _no_section(operation.path, parent_id, text)
        _require_children(parent, operation.content)
        self._rely(operation.path, RESOLVABLE, parent)
        return splices.inserting(text, parent.start, parent.own_end, operation.content)

    def _edit(self, operation: Operation, text: str, section: Section) -> Splice:
        kind, content = operation.operation, operation.content
        if section.is_anchored:
            operation.section_id = section.id
        is_additive = kind in ("append_to_section", "rename_heading")
        self._rely(operation.path, RESOLVABLE if is_additive else SAME_CONTENT, section)
        self._affect(operation.path, section)
        if kind == "rename_heading":
            level = operation.new_heading_level or section.level
            if abs(level - section.level) > 1:
                raise Rejection("plan_failed", "A heading moves by one level at most.")
            return splices.renaming(text, section, operation.new_heading.strip(), level)
        if kind in ARCHIVING:
            self._archive(operation, text[section.start : section.end])
            content = operation.replacement if kind == "archive_section" else ""
        if kind in ("replace_section", *ARCHIVING):
            return splices.replacing(text, section.start, section.end, _anchored(content, section))
        _require_children(section, content)
        if kind == "append_to_section":
            return splices.inserting(text, section.start, section.own_end, content)
        return splices.replacing(text, section.body_start, section.end, content, is_a_body=True)

    def _archive(self, operation: Operation, copy: str) -> None:
        if self._read(path := operation.archive_path) is not None:
            raise Rejection("archive_exists", f"{path} exists, and an archive is written once.")
        reason = one_line(operation.reason, 500).replace("--", "–")
        self._rely(path, ABSENT)
        self.files[path] = f"<!-- Removed: {reason} -->\n\n" * bool(reason) + copy

    def _rely(self, path: str, policy: str, section: Section | None = None) -> None:
        """On the stored file. What an earlier operation made, a replay makes again."""
        target = Target(path=path, policy=policy, hash="?" * (policy == SAME_CONTENT))
        if section:
            target.section_id = section.id
            target.trail = [] if section.is_anchored else _trail(self._read(path) or "", section)
        if target.hash:
            stored = self.read_stored(path)
            if target.found_in(stored) == "missing":
                # An earlier operation may have renamed it, so its text could be anywhere.
                target = Target(path=path, policy=policy, hash="?")
            target.hash = target.found_in(stored) if stored is not None else "?"
        self._require(target)

    def _require(self, target: Target) -> None:
        if (
            target.found_in(self.read_stored(target.path)) == target.expected
            and target not in self.targets
        ):
            self.targets.append(target)

    def _affect(self, path: str, section: Section) -> None:
        if (entry := {"file": path, "section_id": section.id}) not in self.affected:
            self.affected.append(entry)


def find_section(text: str, operation: Operation) -> Section | None:
    held = sections.parse(text)
    if operation.section_id:
        return next((each for each in held if each.id == operation.section_id), None)
    heading = " ".join(operation.heading.split())
    named = [
        each
        for each in held
        if each.heading == heading and operation.heading_level in (0, each.level)
    ]
    return next(iter(named[max(operation.occurrence, 1) - 1 :]), None)


def _trail(text: str, section: Section) -> list[str]:
    return [each.heading for each in sections.parse(text) if each.start <= section.start < each.end]


def _anchored(content: str, old: Section) -> str:
    """A section keeps its anchor unless the new text gives another."""
    content = splices.block(content) + "\n"
    first = next(iter(sections.parse(content)), None)
    if not (old.is_anchored and first and first.start == 0) or first.is_anchored:
        return content
    return f"{content[: first.heading_end]}<!-- @id: {old.id} -->\n{content[first.heading_end :]}"


def _require_children(section: Section, content: str) -> None:
    if any(each.level <= section.level for each in sections.parse(content)):
        raise Rejection(
            "validation_failed",
            f"A heading in the content would end {section.id!r}. Use a deeper one.",
        )


def _no_section(path: str, name: str, text: str) -> Rejection:
    known = one_line(", ".join(each.id for each in sections.parse(text)), 500) or "none"
    return Rejection(
        "plan_failed", f"{path} has no section {one_line(name, 80)!r}. Its ids are: {known}."
    )
