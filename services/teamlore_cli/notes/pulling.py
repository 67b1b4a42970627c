"""Stage the team's reviewed decisions and pitfalls as sections."""

import re
from collections.abc import Iterator
from typing import Any

from teamlore import Client
from teamlore.common import sections
from teamlore.common.memory_kinds import kind_of
from teamlore.common.scope_paths import slug
from teamlore.common.text import one_line
from teamlore.local import checkout
from teamlore_cli.notes import proposing, reviewing, staging
from teamlore_cli.notes.folder import Folder
from teamlore_cli.notes.mirror import FROM_THE_TEAM
from teamlore_cli.notes.rejection import Rejection
from teamlore_cli.notes.requests import Operation, Proposal, Source
from teamlore_cli.paging import every

_PLACES = {
    "decision": ("record_decision", "decisions.md"),
    "lesson": ("add_pitfall", "pitfalls.md"),
}


def pull(folder: Folder, client: Client) -> list[dict[str, Any]]:
    """A version that is in the file, staged or turned down is not offered again."""
    waiting = [reviewing.summary(folder, name).get("rationale") for name in staging.ids(folder)]
    log = (folder.read(reviewing.REJECTIONS) or "").splitlines()
    offered = "\n".join(
        [*filter(None, waiting), *(line for line in log if "user_rejected" in line)]
    )
    results = []
    for memory in _reviewed(client, checkout.repo_key(str(folder.root))):
        intent, path = _PLACES[kind_of(memory["category"])]
        text, version = folder.read(path) or "", f"{memory['id']} v{memory['version']} "
        if version in text or version in offered:
            continue
        proposal = Proposal(
            intent=intent,
            operations=[_operation(memory, path, text, version)],
            rationale=f"{one_line(memory['key'], 80)}, from memory {version}of the team",
            sources=[Source(type="user", ref=f"reviewed by {memory['author']}")],
            confidence="confirmed",
        )
        try:
            results.append(
                proposing.propose(folder, proposal, always_stage=True) | {"key": memory["key"]}
            )
        except Rejection as rejection:
            results.append(rejection.as_result() | {"key": memory["key"]})
    return results


def _reviewed(client: Client, repo: str) -> Iterator[dict[str, Any]]:
    held = every(client, "list_memories", scopeKey=repo)
    return (
        each
        for each in held
        if each["trust"] == "reviewed" and kind_of(each["category"]) in _PLACES
    )


def _operation(memory: dict[str, Any], path: str, text: str, version: str) -> Operation:
    held = sections.parse(text)
    own = next(
        (e.id for e in held if f"{FROM_THE_TEAM}{memory['id']} " in text[e.start : e.own_end]), None
    )
    name = own or sections.free_name(
        slug(memory["key"]) or memory["id"], [each.id for each in held]
    )
    heading = one_line(
        memory["title"] or re.split(r"(?<=[.!?])\s", memory["content"])[0], 80
    ).rstrip(".")
    lines = [f"## {heading}", f"<!-- @id: {name} -->", f"{FROM_THE_TEAM}{version}-->", ""]
    if path == "decisions.md":
        lines += [
            f"**Date:** {memory['updatedAt'][:10]}",
            "**Status:** active",
            "**Confidence:** confirmed",
            "",
        ]
    # Its own headings would open sections.
    body = (
        re.sub("(?m)^", "> ", memory["content"])
        if sections.parse(memory["content"])
        else memory["content"]
    )
    shared = {"path": path, "content": "\n".join([*lines, body])}
    if own:
        return Operation(operation="replace_section", section_id=own, **shared)
    return Operation(operation="append_section", heading=heading, heading_level=2, **shared)
