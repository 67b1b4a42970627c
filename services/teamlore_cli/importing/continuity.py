"""Import the folder that Context Continuity keeps for a repo, or its event log alone."""

import contextlib
import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime
from pathlib import Path

from teamlore import InvalidRequest
from teamlore.common import limits
from teamlore.common.event_log import CONTEXT_OP, CYCLE, LOG_SESSION
from teamlore.common.json_types import JsonObject
from teamlore.common.redaction import redact
from teamlore.common.text import one_line, storable
from teamlore.ids import digest
from teamlore.local import checkout
from teamlore_cli.importing import continuity_pages
from teamlore_cli.importing.continuity_pages import Entry
from teamlore_cli.importing.files import first_objects, json_records, read_blocks
from teamlore_cli.importing.report import CAPSULES, TASKS, Noun, Report, Scope
from teamlore_cli.importing.upload import Record, Upload
from teamlore_cli.options import chosen_repo

_FORMAT = "continuity"
_TASK = "ACTIVE_TASK.md"
_PLAN = "planning/ACTIVE.md"
_FACTS = "PROJECT_MEMORY.md"
_DECISIONS = "DECISIONS.md"
_EVENTS = "events/events.jsonl"
_POINTER = "REPO_POINTER.txt"
_CAPSULES = "task-capsules/"
# What its scripts compute from the other files, and their locks and backups.
_DERIVED = ("rehydrated/", "automation/", "typed-memory.", "context/refs.json", "events/", ".")

_TYPED_FIELDS = "kind status source task paths symbols commands refs payload".split()
_POINTER_LINE = re.compile(r"^repo_(?:identity_)?root: (.+?)\s*$", re.MULTILINE)
_LEADING_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_QUOTED_CHARS = 60


def is_folder(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (_TASK, _FACTS, _DECISIONS, _EVENTS))


def is_event(fields: JsonObject) -> bool:
    return str(fields.get("schema")).startswith("context-continuity-event-")


def import_log(blocks: Iterator[bytes], repo: str | None, *, dry_run: bool) -> Report:
    """Import an event log that was named without its folder."""
    first_block = next(blocks)
    upload, scope = _begin(repo, _roots_in_log(first_block), dry_run)
    _import_events(upload, scope, itertools.chain([first_block], blocks), "line")
    return upload.report


def import_folder(folder: Path, repo: str | None, *, dry_run: bool) -> Report:
    """Import the task, its capsules, the facts, the decisions and the event log."""
    has_log = (folder / _EVENTS).is_file()
    roots = []
    if (folder / _POINTER).is_file():
        pointer = b"".join(read_blocks(folder / _POINTER)).decode("utf-8-sig", errors="replace")
        roots += _POINTER_LINE.findall(pointer)
    if has_log:
        roots += _roots_in_log(next(read_blocks(folder / _EVENTS), b""))
    upload, scope = _begin(repo, roots, dry_run)

    pages = _Pages(folder, upload.report)
    upload.add_memories(scope, pages.task(), TASKS)
    upload.add_memories(scope, pages.capsules(), CAPSULES)
    upload.add_memories(scope, pages.facts())
    upload.add_memories(scope, pages.decisions())
    if has_log:
        _import_events(upload, scope, read_blocks(folder / _EVENTS), f"{_EVENTS}, line")
    pages.count_left_out()
    return upload.report


def _begin(repo: str | None, roots: list[str], dry_run: bool) -> tuple[Upload, Scope]:
    scope = Scope("repo", repo or _repo_at(roots))
    upload = Upload(Report(_FORMAT, dry_run))
    upload.require_access(scope)
    return upload, scope


def _roots_in_log(first_block: bytes) -> list[str]:
    events = first_objects(first_block)
    return [str(event["repo_root"]) for event in events if "repo_root" in event]


def _repo_at(roots: list[str]) -> str:
    """Return the key of the checkout that the source names, or else of the working directory."""
    if not roots:
        return chosen_repo(None)
    for root in roots:
        if os.path.isdir(root):  # noqa: PTH112
            return checkout.repo_key(root)
    raise InvalidRequest(f"It was written for {roots[0]}, which is not here. Give --repo.")


def _import_events(upload: Upload, scope: Scope, blocks: Iterable[bytes], label: str) -> None:
    lines = json_records(blocks, upload.report, label)
    upload.add_events(scope, LOG_SESSION, _event_records(upload.report, lines))


def _event_records(report: Report, lines: Iterable[Record]) -> Iterator[Record]:
    for where, event in lines:
        if not event.get("event_id") or not event.get("summary"):
            report.add_problem(where, "It has no event_id or no summary.")
        elif event.get("source") == CYCLE or event.get("kind") == CONTEXT_OP:
            why = "It only records a cycle or a context commit."
            report.leave_out(Noun("routine event", "routine events"), why)
        else:
            typed = {name: event[name] for name in _TYPED_FIELDS if event.get(name)}
            fields = {
                "id": event["event_id"],
                "role": "tool",
                "content": event["summary"],
                "createdAt": event.get("timestamp"),
                "metadata": {"event": typed},
            }
            yield Record(where, fields)


class _Pages:
    """Turns a folder's Markdown files into records for `import_memories`."""

    def __init__(self, folder: Path, report: Report) -> None:
        self._folder = folder
        self._report = report
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        self._names = [file.relative_to(folder).as_posix() for file in files]

    def task(self) -> Iterator[Record]:
        content = continuity_pages.task(self._read(_TASK), self._read(_PLAN))
        if content:
            yield Record(_TASK, self._fields(_TASK, _TASK, content) | {"kind": "task"})

    def capsules(self) -> Iterator[Record]:
        for name in filter(_is_capsule, self._names):
            content = self._read(name)
            if content.strip():
                key = name.removeprefix(_CAPSULES).removesuffix(".md")
                fields = self._fields(name, name, content) | {"kind": "capsule", "key": key}
                yield Record(name, fields)

    def facts(self) -> Iterator[Record]:
        for entry in continuity_pages.facts(self._read(_FACTS)):
            yield self._entry_record(_FACTS, entry, identity=f"{entry.title}\n{entry.content}")

    def decisions(self) -> Iterator[Record]:
        times_seen: Counter[str] = Counter()
        for entry in continuity_pages.decisions(self._read(_DECISIONS)):
            # It is known by its heading, so that a reworded one is not added beside the old.
            name = entry.title or entry.content
            times_seen[name] += 1
            record = self._entry_record(_DECISIONS, entry, identity=f"{name}\n{times_seen[name]}")
            if day := _day_in(name):
                record.fields["updatedAt"] = day
            yield record

    def count_left_out(self) -> None:
        for name in self._names:
            is_read = name in (_TASK, _PLAN, _FACTS, _DECISIONS, _POINTER) or _is_capsule(name)
            if is_read or name.startswith(_DERIVED):
                continue
            if name.startswith("snapshots/"):
                why = "It describes a checkout as it once was."
                self._report.leave_out(Noun("snapshot", "snapshots"), why)
            elif name.startswith("context/commits/"):
                why = "It holds digests of the files, and none of their text."
                self._report.leave_out(Noun("context commit", "context commits"), why)
            else:
                self._report.add_problem(name, "teamlore does not read this file.")

    def _entry_record(self, name: str, entry: Entry, identity: str) -> Record:
        fields = self._fields(name, identity, entry.content)
        fields["category"] = entry.category
        if entry.title:
            fields["title"] = one_line(entry.title, limits.IDENTIFIER_CHARS)
        quote = one_line(redact(entry.title or entry.content), _QUOTED_CHARS)
        return Record(f'{name}, "{quote}"', fields)

    def _fields(self, name: str, identity: str, content: str) -> JsonObject:
        changed_at = datetime.fromtimestamp((self._folder / name).stat().st_mtime, UTC)
        # Spacing is ignored, so that a file that was saved again holds the same records.
        words = " ".join(identity.split())
        return {
            "id": digest(storable(f"{_FORMAT}\n{name}\n{words}")),
            "content": content,
            "updatedAt": changed_at.isoformat(),
        }

    def _read(self, name: str) -> str:
        """Return a page's text, or nothing if it is missing or cannot be read."""
        if name not in self._names:
            return ""
        data = b""
        for block in read_blocks(self._folder / name):
            data += block
            if len(data) > limits.TEXT_BYTES:
                self._report.add_problem(name, "It is over the limit of 1 MiB for one text.")
                return ""
        with contextlib.suppress(UnicodeDecodeError):
            if b"\0" not in data:
                return data.decode("utf-8-sig")
        self._report.add_problem(name, "It is not text in UTF-8.")
        return ""


def _is_capsule(name: str) -> bool:
    return name.startswith(_CAPSULES) and name.endswith(".md")


def _day_in(heading: str) -> str | None:
    """Return noon of the day that a heading starts with, which is that day in most time zones."""
    if day := _LEADING_DAY.match(heading):
        with contextlib.suppress(ValueError):
            return f"{date.fromisoformat(day[0])}T12:00:00Z"
    return None
