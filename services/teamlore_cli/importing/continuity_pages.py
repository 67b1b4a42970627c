"""Read the Markdown pages of a Context Continuity folder, without what its templates put there."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markdown_it import MarkdownIt

from teamlore.common import sections, task_text
from teamlore.common.sections import Section

_PARSER = MarkdownIt("commonmark").disable("inline")
_CATEGORY_BY_HEADING = {
    "repo": "repo-fact",
    "architecture": "architecture",
    "conventions": "convention",
    "canonical commands": "runbook",
}
_DEEPEST_DECISION_LEVEL = 3
_LIST_TOKENS = ("bullet_list_open", "ordered_list_open")

_TEMPLATE_LABELS = (
    "Purpose|Primary packages/apps|Data flow|Key services|Invariants|Naming|Testing|Tooling"
    "|Next step|Blockers|Notes|Context|Decision|Alternatives|Consequences"
)
# Each matches a whole line of a template that nobody has filled in.
_TEMPLATE_LINES = (
    # A list item of dots, or a label with nothing after it or indented under it.
    rf"- (?:\[ \] )?(?:\.\.\.|(?:{_TEMPLATE_LABELS}):)(?![ \n]*\n[ \t]+\S)",
    r"- Capsule: task-capsules/YYYY-MM-DD--slug\.md",
    r"## Template",
    r"### YYYY-MM-DD: <Title>",
    # The prompts in its code blocks, and the line of advice that opens each page.
    r"# (?:Fill in: dev/|Exact commands \+).*",
    r"Keep this small(?: and stable\. Facts|\. Execution) .*",
    r"(?:This is the fastest rehydration|Each entry: date,) .*",
)
_TEMPLATE_LINE = re.compile(rf"^(?:{'|'.join(_TEMPLATE_LINES)}) *$", re.MULTILINE)
_EMPTY_CODE_BLOCK = re.compile(r"^```\w+\s+```$", re.MULTILINE)


class Entry(NamedTuple):
    """A fact or a decision."""

    category: str
    title: str | None
    content: str


def task(task_page: str, plan_page: str) -> str | None:
    """Write the task and its plan as teamlore stores them. Return None if the task is blank."""
    parts = task_text.parse(_filled_in(task_page))
    if not parts:
        return None
    for steps in task_text.parse(_filled_in(plan_page), title="Active Plan").values():
        parts.setdefault(task_text.HEADINGS["plan"], []).extend(steps)
    return task_text.render(parts)


def facts(page: str) -> Iterator[Entry]:
    """Yield each list item, paragraph and code block as a fact."""
    text = _filled_in(page)
    page_sections = sections.parse(text)
    opening = text[: page_sections[0].start] if page_sections else text
    for block in _blocks(opening):
        yield Entry("repo-fact", None, block)
    for section in page_sections:
        category = _CATEGORY_BY_HEADING.get(section.heading.casefold())
        # A heading may be all that says what its facts are about.
        title: str | None = section.heading
        if _is_page_title(section, page_sections) or category in ("repo-fact", "architecture"):
            title = None
        for block in _blocks(text[section.heading_end : section.own_end]):
            yield Entry(category or "repo-fact", title, block)


def decisions(page: str) -> Iterator[Entry]:
    """Yield each section as a decision, and each block that comes before the first."""
    text = _filled_in(page)
    page_sections = sections.parse(text)
    headed = [
        section
        for section in page_sections
        if section.level <= _DEEPEST_DECISION_LEVEL and not _is_page_title(section, page_sections)
    ]
    boundaries = [section.start for section in headed] + [len(text)]
    for block in _blocks(text[: boundaries[0]]):
        yield Entry("decision", None, block)
    for section, end in zip(headed, boundaries[1:], strict=True):
        body = text[section.heading_end : end].strip()
        only_groups_others = not body and section.end > end
        if not only_groups_others:
            yield Entry("decision", section.heading, body or section.heading)


def _is_page_title(section: Section, page_sections: Sequence[Section]) -> bool:
    return section is page_sections[0] and section.level == 1


def _filled_in(page: str) -> str:
    text = _TEMPLATE_LINE.sub("", sections.LINE_END.sub("\n", page))
    return _EMPTY_CODE_BLOCK.sub("", text)


def _blocks(text: str) -> Iterator[str]:
    """Yield the outermost list items and the other blocks, apart from headings and rules."""
    lines = text.split("\n")
    for token in _PARSER.parse(text):
        if token.map is None or token.type in (*_LIST_TOKENS, "heading_open", "hr"):
            continue
        first_line, line_after = token.map
        block = textwrap.dedent("\n".join(lines[first_line:line_after])).strip()
        if token.type == "list_item_open" and token.level == 1:
            if block != token.markup:
                yield task_text.without_marker(block)
        elif token.level == 0:
            yield block
