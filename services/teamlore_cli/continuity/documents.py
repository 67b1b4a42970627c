"""Project facts and decisions as Markdown pages, and the changes that an edited page asks for."""

import re
from collections.abc import Iterator
from typing import Any

from teamlore import Client, InvalidRequest
from teamlore.common import sections, task_text
from teamlore.common.text import one_line
from teamlore_cli.paging import every

Json = dict[str, Any]
_MARKUP = "(?= {0,3}(?:#|```|~~~|<!--|---|===))"
_FACTS = {"Repo": "repo-fact", "Architecture": "architecture"}


class Facts:
    """Each is one item of a list."""

    name, title = "PROJECT_MEMORY.md", "Project Memory"
    categories: tuple[str, ...] = tuple(_FACTS.values())

    def __init__(self, client: Client, repo: str) -> None:
        self._client, self._repo = client, {"scopeKey": repo}
        lists = (
            every(client, "list_memories", scopeKey=repo, category=each) for each in self.categories
        )
        self._held = [
            each for found in lists for each in reversed(list(found)) if not each["readOnly"]
        ]

    def text(self) -> str:
        lines = [f"# {self.title}"]
        for heading, category in _FACTS.items():
            own = (each for each in self._held if each["category"] == category)
            lines += [
                "",
                f"## {heading}",
                *(f"- {' '.join(each['content'].split())}" for each in own),
            ]
        return "\n".join(lines) + "\n"

    def save(self, text: str) -> int:
        """Returns how many memories were written, removed or proposed."""
        wanted, left, count = list(self._read(text)), list(self._held), 0
        for entry in wanted:
            old = next((each for each in left if self._is_the_same(each, entry)), None)
            left = [each for each in left if each is not old]
            if not old or old["content"].split() != entry["content"].split():
                name = "correct_memory" if old else "remember"
                key = self._client.call(name, self._repo | entry, key=old and old["key"])["key"]
                # The same words under another heading get the same key.
                left = [each for each in left if each["key"] != key]
                count += 1
        for memory in left:
            self._client.call(
                "deactivate_memory", self._repo, key=memory["key"], reason="Removed in an editor."
            )
        return count + len(left)

    def _read(self, text: str) -> Iterator[Json]:
        for heading, lines in task_text.parse(text, self.title).items():
            if heading not in _FACTS:
                raise InvalidRequest(
                    f"Facts go under {' or '.join(_FACTS)}, not {one_line(heading, 60)}."
                )
            yield from ({"category": _FACTS[heading], "content": line} for line in lines)

    def _is_the_same(self, memory: Json, entry: Json) -> bool:
        return (memory["category"], memory["content"].split()) == (
            entry["category"],
            entry["content"].split(),
        )


class Decisions(Facts):
    """Each is a section, known by its heading."""

    name, title = "DECISIONS.md", "Decisions"
    categories = ("decision",)

    def text(self) -> str:
        # A heading of its own would open another decision.
        bodies = (re.sub(f"(?m)^{_MARKUP}", "\\\\", each["content"]) for each in self._held)
        blocks = (
            f"### {_title(each)}\n\n{body}" for each, body in zip(self._held, bodies, strict=True)
        )
        return "\n\n".join([f"# {self.title}", *blocks]) + "\n"

    def _read(self, text: str) -> Iterator[Json]:
        found = [each for each in sections.parse(text) if each.level in (2, 3)]
        opening = text[: found[0].start if found else None]
        if task_text.parse(opening, self.title):
            raise InvalidRequest("Each decision starts with a heading, such as `### Use Postgres`.")
        for each, end in zip(found, [*(each.start for each in found[1:]), len(text)], strict=False):
            body = re.sub(rf"(?m)^\\{_MARKUP}", "", text[each.heading_end : end])
            yield {
                "category": "decision",
                "title": each.heading[:256],
                "content": body.strip() or each.heading,
            }

    def _is_the_same(self, memory: Json, entry: Json) -> bool:
        return bool(_title(memory) == entry["title"])


def _title(memory: Json) -> str:
    return one_line(memory["title"] or memory["key"], 256).rstrip("# ")
