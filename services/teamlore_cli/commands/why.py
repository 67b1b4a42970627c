"""`teamlore why`."""

import textwrap
from typing import Annotated, TypedDict

import typer

from teamlore import NotFound
from teamlore.common.text import one_line
from teamlore_cli import output
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson, Repo, Shared, chosen_scope
from teamlore_cli.replies import Checkpoint, Memory, Proposal, Turn
from teamlore_cli.wording import minute_of, quote_turn

_MAX_AUTHOR_CHARS = 60
_MAX_REASON_CHARS = 500
_MAX_AUDIT_CHARS = 400


class Version(TypedDict):
    version: int
    content: str
    status: str
    trust: str
    author: str
    reason: str | None
    createdAt: str
    validUntil: str | None
    sourcePurged: bool
    proposal: Proposal | None
    checkpoint: Checkpoint | None
    evidence: list[Turn] | None


class Provenance(TypedDict):
    memory: Memory
    derivedFromKeys: list[str]
    versions: list[Version]


def why(
    key: Annotated[str, typer.Argument(help="The memory's key, as a briefing shows it.")],
    repo: Repo = None,
    shared: Shared = False,
    as_json: AsJson = False,
) -> None:
    """Trace a memory through its versions, reviewer, audit and checkpoint to its turns."""
    scope = chosen_scope(repo, shared)
    try:
        provenance: Provenance = CommandClient().call("get_provenance", scope, key=key)
    except NotFound as error:
        hint = "`teamlore lessons` lists the lessons with their keys."
        raise NotFound(f"{error.message} {hint}", code=error.code) from error
    if as_json:
        output.print_json(provenance)
        return
    memory = provenance["memory"]
    output.say(f"{memory['key']} in {memory['scopeKey']}: {memory['trust']}, {memory['status']}")
    if source_keys := provenance["derivedFromKeys"]:
        output.say(f"Made from: {', '.join(source_keys)}")
    for version in provenance["versions"]:
        output.say("\n" + _describe_version(version))


def _describe_version(version: Version) -> str:
    lines = [_heading(version), textwrap.indent(version["content"], "  | ")]
    proposal = version["proposal"]
    # A proposal's reason is printed with the proposal.
    proposed_reason = proposal["candidate"]["reason"] if proposal else None
    if version["reason"] and version["reason"] != proposed_reason:
        lines.append(f"  Reason: {one_line(version['reason'], _MAX_REASON_CHARS)}")
    if version["sourcePurged"]:
        lines.append("  What it came from was purged.")
    if proposal:
        lines.extend(_proposal_lines(proposal))
    if checkpoint := version["checkpoint"]:
        turns = f"{checkpoint['sessionId']} #{checkpoint['fromSeq']}-{checkpoint['throughSeq']}"
        lines.append(f"  Checkpoint {checkpoint['id']}, of {turns}, by {checkpoint['provider']}")
    for turn in version["evidence"] or []:
        lines.append(quote_turn(turn))
    return "\n".join(lines)


def _heading(version: Version) -> str:
    # The trust levels (reviewed, asserted, derived) double as verbs, as in "reviewed by ana".
    verb = version["trust"] if version["status"] == "active" else "deactivated"
    author = one_line(version["author"], _MAX_AUTHOR_CHARS)
    heading = f"Version {version['version']}: {verb} by {author}, {minute_of(version['createdAt'])}"
    if version["validUntil"]:
        heading += f", held until {minute_of(version['validUntil'])}"
    return heading


def _proposal_lines(proposal: Proposal) -> list[str]:
    origin = f"{proposal['author']}: {proposal['candidate']['reason']}"
    lines = [f"  Proposed from {one_line(origin, _MAX_REASON_CHARS)}"]
    if audit := proposal["reviewMetadata"]["audit"]:
        reason = one_line(audit["reason"], _MAX_AUDIT_CHARS)
        lines.append(f"  Audit by {audit['provider']}: {audit['decision']}. {reason}")
    return lines
