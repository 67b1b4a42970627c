"""Build a git history by replaying the edits in Claude Code's transcripts.

It reads the transcripts by itself, and asks git who wrote each line. So nothing that `blame` is
judged against comes from teamlore's own reading of edits.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from teamlore_cli.capture.transcripts.lines import open_lines
from tests.support.machine import git, new_checkout

# The subject of a commit that holds a file as the first conversation found it.
NO_CONVERSATION = "found"
_COMMITS_IN_A_SQUASH = 10
_WORKTREE = re.compile(r"^\.worktrees/[^/]+/")


class Edit(NamedTuple):
    time: str
    session: str
    path: str
    arguments: dict[str, Any]
    # The file before the edit, if the transcript shows it.
    original: str | None


class Line(NamedTuple):
    path: str
    number: int
    text: str
    # None if no replayed edit wrote it.
    session: str | None
    last_editor: str


def edits_in(transcript: Path) -> Iterator[Edit]:
    """Yield the edits of the repo's files that succeeded."""
    calls = {}
    root = None
    for record in _records(transcript):
        root = root or record.get("cwd")
        # A subagent's records are wrapped in those of its parent.
        inner = record.get("data", {}).get("message", {}) if "data" in record else record
        content = inner.get("message", {}).get("content") if isinstance(inner, dict) else None
        for block in content if isinstance(content, list) else []:
            if block.get("name") in ("Edit", "MultiEdit", "Write"):
                calls[block["id"]] = block["input"]
            arguments = calls.pop(block.get("tool_use_id"), None)
            if arguments is None or block.get("is_error"):
                continue
            path = _WORKTREE.sub("", arguments["file_path"].removeprefix(f"{root}/"))
            details = inner.get("toolUseResult")
            if not path.startswith(("/", ".git/")):
                session = f"claude_code:{record['sessionId']}"
                original = details.get("originalFile") if isinstance(details, dict) else None
                yield Edit(record["timestamp"], session, path, arguments, original)


def _records(transcript: Path) -> Iterator[dict[str, Any]]:
    with open_lines(transcript) as lines:
        for line in lines:
            try:
                yield json.loads(line.data or b"")
            except ValueError:
                continue


class History:
    def __init__(self, folder: Path, remote: str) -> None:
        self.folder = new_checkout(folder, remote)
        self.applied = 0
        self._texts: dict[str, str] = {}
        self._last_editors: dict[str, str] = {}

    def replay(self, edits: list[Edit]) -> None:
        """Commit the edits in order. One whose old text is missing is left out, as if unmerged."""
        first_texts = _first_texts(edits)
        for session, run in groupby(edits, key=lambda edit: edit.session):
            for edit in run:
                if edit.path not in self._texts and first_texts.get(edit.path):
                    self._write(edit.path, first_texts[edit.path])
                    self._commit(NO_CONVERSATION, edit.path)
                text = _after(edit, self._texts.get(edit.path, ""))
                if text is not None:
                    self._write(edit.path, text)
                    self._last_editors[edit.path] = session
                    self.applied += 1
            self._commit(session, ".")

    def lines(self) -> list[Line]:
        """List the lines that are not blank, each with the writer that `git blame` names."""
        lines = []
        for path, last_editor in sorted(self._last_editors.items()):
            report = git(self.folder, "blame", "-w", "--line-porcelain", "--", path)
            subjects = re.findall(r"^summary (.*)$", report, re.MULTILINE)
            texts = self._texts[path].split("\n")
            for number, (text, subject) in enumerate(zip(texts, subjects, strict=False), start=1):
                session = None if subject == NO_CONVERSATION else subject
                if text.strip():
                    lines.append(Line(path, number, text, session, last_editor))
        return lines

    def disguise(self) -> dict[str, str]:
        """Squash the commits, move half of the files and indent half anew. Return the new paths."""
        commits = git(self.folder, "rev-list", "--reverse", "HEAD").split()
        tip = commits[0]
        for commit in [*commits[_COMMITS_IN_A_SQUASH::_COMMITS_IN_A_SQUASH], commits[-1]]:
            tip = git(self.folder, "commit-tree", f"{commit}^{{tree}}", "-p", tip, "-m", "Squash")
        git(self.folder, "reset", "-q", "--hard", tip)

        new_paths = {}
        for number, (path, text) in enumerate(sorted(self._texts.items())):
            # A quarter move to another folder, and a quarter get another name too.
            file = Path(path)
            places = [path, f"moved/{number}/{file.name}", path, f"renamed/{number}{file.suffix}"]
            new_paths[path] = places[number % len(places)]
            (self.folder / path).unlink()
            is_reformatted = number % 8 < 4
            if is_reformatted:
                text = text.replace("\t", "  ").replace(", ", ",").replace("\n", "\r\n")
            self._write(new_paths[path], text)
        self._commit("Move and format", ".")
        return new_paths

    def _write(self, path: str, text: str) -> None:
        self._texts[path] = text
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8", newline="")

    def _commit(self, subject: str, path: str) -> None:
        git(self.folder, "add", "--force", path)
        git(self.folder, "commit", "-q", "--allow-empty", "-m", subject)


def _first_texts(edits: list[Edit]) -> dict[str, str]:
    """Find each file's text before its first edit.

    A subagent's edit does not show the file. It is undone in the first text that is shown.
    """
    texts = {}
    unshown = defaultdict(list)
    for edit in edits:
        if edit.path in texts:
            continue
        if edit.original is None and "content" not in edit.arguments:
            unshown[edit.path].append(edit)
            continue
        text = edit.original or ""
        for earlier in reversed(unshown[edit.path]):
            for step in reversed(earlier.arguments.get("edits", [earlier.arguments])):
                if step["new_string"]:
                    text = text.replace(step["new_string"], step["old_string"], 1)
        texts[edit.path] = text
    return texts


def _after(edit: Edit, text: str) -> str | None:
    """Apply an edit to a file's text, or return None if it does not apply."""
    if "content" in edit.arguments:
        return str(edit.arguments["content"])
    for step in edit.arguments.get("edits", [edit.arguments]):
        if step["old_string"] not in text:
            return None
        count = -1 if step.get("replace_all") else 1
        text = text.replace(step["old_string"], step["new_string"], count)
    return text
