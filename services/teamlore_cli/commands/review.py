"""`teamlore review`: decide proposals one by one."""

import sys
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from typing import Annotated, NotRequired, TypedDict

import typer

from teamlore import Client, Conflict, InvalidRequest, NotFound
from teamlore.common import review_warnings
from teamlore.common.text import counted, one_line, printable
from teamlore_cli import editor, output, prompts
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson, Repo, chosen_repo
from teamlore_cli.paging import every
from teamlore_cli.replies import Memory, Proposal, Turn
from teamlore_cli.wording import minute_of, quote_turn

_LESSON = "lesson"
_MERGE = "merge_duplicate_memories"
_DEACTIVATE = "deactivate_memory"
_HEADING_BY_ACTION = {
    None: "New memory",
    "correct_memory": "Change",
    "add_corrective_note": "Add a note to",
    _DEACTIVATE: "Deactivate",
    _MERGE: "Merge away",
}
_COLOUR_BY_SIGN = {"+": typer.colors.GREEN, "-": typer.colors.RED}
_MAX_QUOTES = 3
_MAX_HEADING_CHARS = 300
_MAX_AUTHOR_CHARS = 60
_MAX_REASON_CHARS = 500
_MAX_AUDIT_CHARS = 400


class ReviewItem(TypedDict):
    proposal: Proposal
    # `target` is the existing memory that `action` would change. Both are None for a new memory.
    action: str | None
    target: Memory | None
    content: str
    diff: str
    # An older gateway sends neither.
    saidAt: NotRequired[str]
    targetSaidAt: NotRequired[str | None]
    warnings: list[str]
    evidence: list[Turn]


class Outcome(StrEnum):
    APPROVED = "approved"
    REJECTED = "rejected"
    SKIPPED = "skipped"


def review(
    repo: Repo = None,
    everywhere: Annotated[
        bool, typer.Option("--all", help="Every repo that you may read.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Approve, edit, reject or skip proposals, best first. With --json, only list it."""
    client = CommandClient()
    repo_key = None if everywhere else chosen_repo(repo)
    # Fetched one at a time, because a decision can change the items after it.
    queue: Iterator[ReviewItem] = every(client, "list_review_queue", scopeKey=repo_key, limit=1)
    if as_json:
        output.print_json(list(queue))
        return

    outcomes: Counter[Outcome] = Counter()
    queue_is_empty = True
    for item in queue:
        queue_is_empty = False
        outcome = _review_item(client, item)
        if outcome is None:
            break
        outcomes[outcome] += 1

    if queue_is_empty:
        output.say("Nothing waits for review. `teamlore lessons` lists what is in use.")
    elif outcomes:
        summary = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
        output.say(f"\n{summary}.")


def _review_item(client: Client, item: ReviewItem) -> Outcome | None:
    """Show a proposal and ask for a decision. Return None if the reviewer quits."""
    _show(item)
    try:
        return _decide(client, item)
    except (Conflict, NotFound) as refusal:
        output.warn(refusal.message, label="refused")
        return Outcome.SKIPPED


def _show(item: ReviewItem) -> None:
    typer.secho("\n" + one_line(_heading(item), _MAX_HEADING_CHARS), bold=True)
    output.say(_origin(item["proposal"]))
    if item["proposal"]["scopeType"] == "private":
        output.say("It is private. Approving it does not share it with the team.")
    # Without a diff, show the content. The leading space is a diff's sign for "unchanged".
    diff = item["diff"] or f" {item['content']}"
    for line in printable(diff).splitlines():
        sign = line[:1]
        typer.secho(f"  {sign} {line[1:]}", fg=_COLOUR_BY_SIGN.get(sign))
    if times := _times_said(item):
        output.say(times)
    _show_sources(item["evidence"])
    if audit := item["proposal"]["reviewMetadata"]["audit"]:
        output.say(f"Audit: {audit['decision']}. {one_line(audit['reason'], _MAX_AUDIT_CHARS)}")
    for sentence in review_warnings.of_item(item).values():
        output.say(f"Warning: {sentence}")


def _show_sources(turns: list[Turn]) -> None:
    """Quote a few turns, from as many conversations as there are, and name the others."""
    first_by_session: dict[str, Turn] = {}
    for turn in turns:
        first_by_session.setdefault(turn["sessionId"], turn)
    first_turns = list(first_by_session.values())
    ordered = first_turns + [turn for turn in turns if turn not in first_turns]
    for turn in ordered[:_MAX_QUOTES]:
        output.say(quote_turn(turn))
    if others := [f"{turn['sessionId']} #{turn['seq']}" for turn in ordered[_MAX_QUOTES:]]:
        output.say(f"  Also in {one_line(', '.join(others), _MAX_REASON_CHARS)}")


def _heading(item: ReviewItem) -> str:
    proposed = item["proposal"]["candidate"]
    if proposed["candidateType"] == _LESSON and item["action"] is None:
        labels = f"{proposed['category']}, confidence {proposed['confidence']:.2f}"
        return f"New lesson ({labels}) in {item['proposal']['scopeKey']}"
    if target := item["target"]:
        subject = f"{target['key']} ({target['trust']})"
    else:
        subject = f"({proposed['category']})"
    if item["action"] == _MERGE:
        subject += f" into {proposed['key']}"
    return f"{_HEADING_BY_ACTION[item['action']]} {subject} in {item['proposal']['scopeKey']}"


def _origin(proposal: Proposal) -> str:
    source = one_line(proposal["author"], _MAX_AUTHOR_CHARS)
    if package := proposal["candidate"].get("package"):
        source += f" in {one_line(str(package), _MAX_HEADING_CHARS)}"
    if proposal["occurrences"] > 1:
        source += f", said in {counted(proposal['occurrences'], 'session')}"
    return f"From {source}. {one_line(proposal['candidate']['reason'], _MAX_REASON_CHARS)}"


def _times_said(item: ReviewItem) -> str | None:
    """Say when the memory and the text that would replace it were each said."""
    old_time = item.get("targetSaidAt")
    if not old_time or not item["diff"] or item["action"] == _DEACTIVATE:
        return None
    new_time = item["saidAt"]
    return f"The memory (-) is from {minute_of(old_time)}, this (+) from {minute_of(new_time)}."


def _decide(client: Client, item: ReviewItem) -> Outcome | None:
    """Ask for a choice and carry it out. Return None on "quit" or at the end of the input."""
    choice, new_content = _ask_for_choice(item)
    proposal_id = item["proposal"]["id"]
    if choice in ("quit", None):
        return None
    if choice == "skip":
        return Outcome.SKIPPED
    if choice == "reject":
        reason = prompts.read_line("Why? ") or "Rejected in review."
        client.call("reject_memory_candidate", candidateId=proposal_id, reason=reason)
        return Outcome.REJECTED
    if item["target"] and choice != "keep both":
        return _apply_update(client, proposal_id, item["target"], new_content)
    # The reviewer has seen the warnings, so they do not block the approval.
    client.call(
        "promote_memory_candidate", candidateId=proposal_id, content=new_content, allowWarnings=True
    )
    return Outcome.APPROVED


def _ask_for_choice(item: ReviewItem) -> tuple[str | None, str | None]:
    """Return the reviewer's choice, and the new text if the choice is "edit"."""
    while True:
        choice = prompts.choose(_choices(item))
        if choice != "edit":
            return choice, None
        if new_content := _ask_for_content(item["content"]):
            return choice, new_content
        output.say("Nothing was written.")


def _choices(item: ReviewItem) -> list[str]:
    choices = ["approve"]
    if item["action"] not in (_DEACTIVATE, _MERGE):
        choices.append("edit")
    can_be_new_memory = item["proposal"]["candidate"]["candidateType"] != "update"
    if item["target"] and can_be_new_memory:
        choices.append("keep both")
    return [*choices, "reject", "skip", "quit"]


def _ask_for_content(content: str) -> str | None:
    if not editor.configured_command() or not sys.stdin.isatty():
        return prompts.read_line("New text: ")
    try:
        return editor.edit(content).strip()
    except InvalidRequest as error:
        output.warn(error.message)
        return None


def _apply_update(
    client: Client, proposal_id: str, target: Memory, new_content: str | None
) -> Outcome:
    """Change the target. If it has changed since the proposal was made, ask first."""
    arguments = {"candidateId": proposal_id, "content": new_content}
    try:
        client.call("apply_memory_update_candidate", arguments)
    except Conflict as refusal:
        if refusal.code != "base_version_moved":
            raise
        output.warn(refusal.message, label="refused")
        if prompts.choose(["overwrite that", "skip"]) != "overwrite that":
            return Outcome.SKIPPED
        client.call("apply_memory_update_candidate", arguments, baseVersion=target["version"])
    return Outcome.APPROVED
