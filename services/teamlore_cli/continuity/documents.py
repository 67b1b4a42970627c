"""Show project facts and decisions as Markdown pages, and save the edits made to a page."""

import re
from abc import ABC, abstractmethod
from typing import NotRequired, Protocol, TypedDict

from teamlore import Client, InvalidRequest
from teamlore.common import sections, task_text
from teamlore.common.text import one_line
from teamlore_cli.paging import every
from teamlore_cli.replies import Memory

_FACT_CATEGORY_BY_HEADING = {"Repo": "repo-fact", "Architecture": "architecture"}
_DECISION_HEADING_LEVELS = (2, 3)
_MAX_TITLE_CHARS = 256
_MAX_QUOTED_HEADING_CHARS = 60

# A line start that Markdown reads as a heading, a code fence, a comment or a heading's underline.
_MARKUP = r" {0,3}(?:#|```|~~~|<!--|---|===)"
_MARKUP_LINE = re.compile(rf"^({_MARKUP})", re.MULTILINE)
# The same after a backslash, such as "\# not a heading".
_ESCAPED_MARKUP_LINE = re.compile(rf"^\\({_MARKUP})", re.MULTILINE)


class Document(Protocol):
    """Something stored that a person can edit as one text."""

    def text(self) -> str: ...

    def save(self, text: str) -> int:
        """Store the edited text, and count the changes that it made."""
        ...


class Entry(TypedDict):
    """One fact or decision, as parsed from a page."""

    category: str
    title: NotRequired[str]
    content: str


class MemoryPage(ABC):
    """A page that lists the repo's memories of some categories. They are fetched once."""

    file_name: str
    title: str
    categories: tuple[str, ...]

    def __init__(self, client: Client, repo: str) -> None:
        self._client = client
        self._repo = repo
        self._memories: list[Memory] = []
        for category in self.categories:
            self._memories.extend(self._editable_memories(category))

    @abstractmethod
    def text(self) -> str:
        """Write the memories as Markdown."""

    def save(self, text: str) -> int:
        """Make the memories match the page. Count those written, removed or proposed."""
        entries = self._parse(text)
        # Memories that no entry has matched yet. Any left at the end were deleted from the page.
        unmatched = {memory["key"]: memory for memory in self._memories}
        written = 0
        for entry in entries:
            memory = self._pop_match(entry, unmatched)
            if memory and _has_same_words(memory, entry):
                continue
            key = self._write(entry, memory)
            # A fact moved to another heading keeps its key, so it must not be deactivated below.
            unmatched.pop(key, None)
            written += 1
        for key in unmatched:
            self._client.call(
                "deactivate_memory", scopeKey=self._repo, key=key, reason="Removed in an editor."
            )
        return written + len(unmatched)

    @abstractmethod
    def _parse(self, text: str) -> list[Entry]:
        """Read the whole page, so that a mistake in it is found before anything is written."""

    @abstractmethod
    def _matches(self, entry: Entry, memory: Memory) -> bool:
        """Tell whether the entry is the page's version of this memory, edited or not."""

    def _editable_memories(self, category: str) -> list[Memory]:
        """Fetch the memories of a category, oldest first."""
        newest_first: list[Memory] = list(
            every(self._client, "list_memories", scopeKey=self._repo, category=category)
        )
        return [memory for memory in reversed(newest_first) if not memory["readOnly"]]

    def _pop_match(self, entry: Entry, unmatched: dict[str, Memory]) -> Memory | None:
        """Remove the entry's memory from `unmatched` and return it, if there is one."""
        for key, memory in unmatched.items():
            if self._matches(entry, memory):
                return unmatched.pop(key)
        return None

    def _write(self, entry: Entry, old: Memory | None) -> str:
        """Correct the old memory, or add a new one, and return its key."""
        operation = "correct_memory" if old else "remember"
        old_key = old["key"] if old else None
        memory: Memory = self._client.call(operation, entry, scopeKey=self._repo, key=old_key)
        return memory["key"]


class Facts(MemoryPage):
    """The project's facts. Each is a list item, and is matched to its memory by its text."""

    file_name = "PROJECT_MEMORY.md"
    title = "Project Memory"
    categories = tuple(_FACT_CATEGORY_BY_HEADING.values())

    def text(self) -> str:
        lines = [f"# {self.title}"]
        for heading, category in _FACT_CATEGORY_BY_HEADING.items():
            lines.append("")
            lines.append(f"## {heading}")
            for memory in self._memories:
                if memory["category"] == category:
                    single_line = " ".join(memory["content"].split())
                    lines.append(f"- {single_line}")
        return "\n".join(lines) + "\n"

    def _parse(self, text: str) -> list[Entry]:
        entries = []
        for heading, items in task_text.parse(text, self.title).items():
            if heading not in _FACT_CATEGORY_BY_HEADING:
                known = " or ".join(_FACT_CATEGORY_BY_HEADING)
                unknown = one_line(heading, _MAX_QUOTED_HEADING_CHARS)
                raise InvalidRequest(f"Facts go under {known}, not {unknown}.")
            for item in items:
                entries.append(Entry(category=_FACT_CATEGORY_BY_HEADING[heading], content=item))
        return entries

    def _matches(self, entry: Entry, memory: Memory) -> bool:
        return memory["category"] == entry["category"] and _has_same_words(memory, entry)


class Decisions(MemoryPage):
    """The project's decisions. Each is a section, and is matched to its memory by its heading."""

    file_name = "DECISIONS.md"
    title = "Decisions"
    categories = ("decision",)

    def text(self) -> str:
        blocks = [f"# {self.title}"]
        for memory in self._memories:
            # Without the backslash, a heading in the content would open another decision.
            body = _MARKUP_LINE.sub(r"\\\1", memory["content"])
            blocks.append(f"### {_heading_of(memory)}\n\n{body}")
        return "\n\n".join(blocks) + "\n"

    def _parse(self, text: str) -> list[Entry]:
        decisions = [
            section for section in sections.parse(text) if section.level in _DECISION_HEADING_LEVELS
        ]
        # A decision ends where the next one starts, and the last one at the end of the text.
        boundaries = [section.start for section in decisions]
        boundaries.append(len(text))
        preamble = text[: boundaries[0]]
        # The parser skips the page's title, so anything that it finds is stray text.
        if task_text.parse(preamble, self.title):
            raise InvalidRequest("Each decision starts with a heading, such as `### Use Postgres`.")

        entries = []
        for section, end in zip(decisions, boundaries[1:], strict=True):
            escaped_body = text[section.heading_end : end]
            body = _ESCAPED_MARKUP_LINE.sub(r"\1", escaped_body)
            entry = Entry(
                category="decision",
                title=section.heading[:_MAX_TITLE_CHARS],
                content=body.strip() or section.heading,
            )
            entries.append(entry)
        return entries

    def _matches(self, entry: Entry, memory: Memory) -> bool:
        return _heading_of(memory) == entry["title"]


def _has_same_words(memory: Memory, entry: Entry) -> bool:
    return memory["content"].split() == entry["content"].split()


def _heading_of(memory: Memory) -> str:
    heading = one_line(memory["title"] or memory["key"], _MAX_TITLE_CHARS)
    # Parsing drops a heading's trailing "#", and the heading would then no longer match.
    return heading.rstrip("# ")
