"""Send the default branch's notes to the gateway, so that search and briefings have them."""

import re
from collections.abc import Iterator
from typing import Any

from teamlore.common import sections
from teamlore.common.sanitize import sanitize
from teamlore.local import checkout
from teamlore.local.connection import Connection
from teamlore_cli.notes.folder import DURABLE, NAME, category_of

# Marks a section that is itself a copy of the team's memory.
FROM_THE_TEAM = "<!-- @teamlore: "
_DEFAULTS = (
    *(f"refs/remotes/origin/{name}" for name in ("HEAD", "main", "master")),
    *(f"refs/heads/{name}" for name in ("main", "master", "trunk")),
)
_COMMENT = re.compile(r"(^(```|~~~).*?^\2)|^<!--(?:(?!-->).)*-->", re.DOTALL | re.MULTILINE)
_LABEL = re.compile(r"(?i)[*_ -]*(?:Date|Status|Confidence)[*_]*:")


def last_change(root: str) -> str | None:
    """The default branch's last commit to the notes. What is not pushed is not the team's yet."""
    known = (checkout.git(root, "for-each-ref", "--format=%(refname)", *_DEFAULTS) or "").split()
    branch = next((each for each in _DEFAULTS if each in known), None)
    return branch and checkout.git(
        root, "log", "-1", "--first-parent", "--format=%H", branch, "--", NAME
    )


def send(root: str, commit: str, connection: Connection) -> Any:
    about = {
        "scopeKey": checkout.repo_key(root),
        "commit": commit,
        "committedAt": checkout.required_git(root, "show", "-s", "--format=%cI", commit),
        "depth": int(checkout.required_git(root, "rev-list", "--count", commit)),
    }
    body = about | sanitize({"sections": list(_sections(root, commit))})
    return connection.post("/v1/mirror_notes", body)["result"]


def _sections(root: str, commit: str) -> Iterator[dict[str, str]]:
    for entry in checkout.required_git(root, "ls-tree", "-r", "-z", commit, "--", f"{NAME}/").split(
        "\0"
    ):
        about, _, name = entry.partition("\t")
        path, taken = name.removeprefix(f"{NAME}/"), set[str]()
        if not (about.startswith("100") and (category := category_of(path)) in DURABLE):
            continue
        text = sections.LINE_END.sub(
            "\n", checkout.required_git(root, "cat-file", "blob", about.split()[2])
        )
        over = _superseded(text) if category == "decisions" else []
        for passage in sections.passages("" if "\0" in text else text):
            is_over = any(each.start <= passage.start < each.end for each in over)
            if (body := _statement_first(passage.body)) and not (
                is_over or FROM_THE_TEAM in passage.body
            ):
                taken.add(own := sections.free_name(passage.id[:100], taken))
                where = {"path": path, "id": own, "category": category.removesuffix("s")}
                yield where | {"title": passage.heading[:200] or path, "content": body}


def _superseded(text: str) -> list[sections.Section]:
    return [
        each
        for each in sections.parse(text)
        if sections.field(text[each.start : each.own_end], "Status") in ("superseded", "deprecated")
    ]


def _statement_first(body: str) -> str:
    """A briefing shows only the start."""
    lines = _COMMENT.sub(lambda found: found[1] or "", body).strip().split("\n")
    labels = next((n for n, line in enumerate(lines) if not _LABEL.match(line)), 0)
    return "\n".join([*lines[labels:], "", *lines[:labels]]).strip()
