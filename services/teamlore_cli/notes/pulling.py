"""Stage the team's reviewed decisions and pitfalls as sections."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from teamlore import Client
from teamlore.common import sections
from teamlore.common.memory_kinds import kind_of
from teamlore.common.scope_paths import slug
from teamlore.common.sections import Section
from teamlore.common.text import one_line
from teamlore.local import checkout
from teamlore_cli.notes import proposing, reviewing
from teamlore_cli.notes.folder import Folder
from teamlore_cli.notes.mirror import FROM_THE_TEAM
from teamlore_cli.notes.paths import DECISIONS, PITFALLS
from teamlore_cli.notes.rejection import Rejection
from teamlore_cli.notes.requests import Operation, Proposal, Source
from teamlore_cli.notes.results import PulledMemory, RejectedMemory
from teamlore_cli.paging import every
from teamlore_cli.replies import Memory

_HEADING_CHARS = 80
_SHOWN_KEY_CHARS = 80
_DATE_CHARS = len("2026-05-27")
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s")
_LINE_START = re.compile("^", re.MULTILINE)


class _Destination(NamedTuple):
    intent: str
    path: str


# By the kind of memory.
_DESTINATIONS = {
    "decision": _Destination("record_decision", DECISIONS),
    "lesson": _Destination("add_pitfall", PITFALLS),
}


def pull(folder: Folder, client: Client) -> list[PulledMemory | RejectedMemory]:
    """Stage a proposal for each reviewed memory of the repo.

    A version that is in the file, staged or rejected is not offered again.
    """
    earlier_offers = _earlier_offers(folder)
    results: list[PulledMemory | RejectedMemory] = []
    for memory in _reviewed_memories(client, checkout.repo_key(str(folder.root))):
        destination = _DESTINATIONS[kind_of(memory["category"])]
        text = folder.read(destination.path) or ""
        tag = _version_tag(memory)
        if tag in text or tag in earlier_offers:
            continue
        proposal = Proposal(
            intent=destination.intent,
            operations=[_operation(memory, destination.path, text)],
            # The tag ends in a space.
            rationale=f"{one_line(memory['key'], _SHOWN_KEY_CHARS)}, from memory {tag}of the team",
            sources=[Source(type="user", ref=f"reviewed by {memory['author']}")],
            confidence="confirmed",
        )
        results.append(_offer(folder, proposal, memory["key"]))
    return results


def _version_tag(memory: Memory) -> str:
    """Return a tag such as "ID v1 ". The trailing space stops v1 from matching v10."""
    return f"{memory['id']} v{memory['version']} "


def _earlier_offers(folder: Folder) -> str:
    """Join the rationales of staged and user-rejected proposals, to search for version tags."""
    rationales = [summary.get("rationale", "") for summary in reviewing.summaries(folder)]
    log = folder.read(reviewing.REJECTION_LOG) or ""
    rejections = [line for line in log.splitlines() if reviewing.USER_REJECTED in line]
    return "\n".join(rationales + rejections)


def _reviewed_memories(client: Client, repo_key: str) -> Iterator[Memory]:
    for memory in every(client, "list_memories", scopeKey=repo_key):
        if memory["trust"] == "reviewed" and kind_of(memory["category"]) in _DESTINATIONS:
            yield memory


def _offer(folder: Folder, proposal: Proposal, key: str) -> PulledMemory | RejectedMemory:
    try:
        staged = proposing.propose_for_review(folder, proposal)
    except Rejection as rejection:
        return RejectedMemory(**rejection.as_result(), key=key)
    return PulledMemory(**staged, key=key)


def _operation(memory: Memory, path: str, text: str) -> Operation:
    """Return the operation that replaces the memory's section of a file, or else adds one."""
    if earlier_copy := _earlier_copy(memory, text):
        return Operation(
            operation="replace_section",
            path=path,
            section_id=earlier_copy.id,
            content=_section_text(memory, path, earlier_copy.id),
        )
    used_ids = [section.id for section in sections.parse(text)]
    section_id = sections.free_name(slug(memory["key"]) or memory["id"], used_ids)
    return Operation(
        operation="append_section",
        path=path,
        heading=_heading(memory),
        heading_level=2,
        content=_section_text(memory, path, section_id),
    )


def _earlier_copy(memory: Memory, text: str) -> Section | None:
    """Return the section that holds another version of the memory, if there is one."""
    marker = f"{FROM_THE_TEAM}{memory['id']} "
    for section in sections.parse(text):
        if marker in text[section.start : section.own_end]:
            return section
    return None


def _heading(memory: Memory) -> str:
    first_sentence = _SENTENCE_BREAK.split(memory["content"])[0]
    return one_line(memory["title"] or first_sentence, _HEADING_CHARS).rstrip(".")


def _section_text(memory: Memory, path: str, section_id: str) -> str:
    lines = [
        f"## {_heading(memory)}",
        f"<!-- @id: {section_id} -->",
        f"{FROM_THE_TEAM}{_version_tag(memory)}-->",
        "",
    ]
    if path == DECISIONS:
        lines += [
            f"**Date:** {memory['updatedAt'][:_DATE_CHARS]}",
            "**Status:** active",
            "**Confidence:** confirmed",
            "",
        ]
    body = memory["content"]
    if sections.parse(body):
        # Make the body a block quote, so that its headings do not start new sections.
        body = _LINE_START.sub("> ", body)
    lines.append(body)
    return "\n".join(lines)
