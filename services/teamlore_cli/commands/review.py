"""`teamlore review`: decide proposals one by one."""

import sys
import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from teamlore import Client, Conflict, InvalidRequest, NotFound
from teamlore.common.text import counted, one_line, printable
from teamlore_cli import editor, output
from teamlore_cli.options import AsJson, Repo, chosen_repo
from teamlore_cli.paging import every

Item = dict[str, Any]
_HEADINGS = {
    None: "New memory",
    "correct_memory": "Change",
    "add_corrective_note": "Add a note to",
    "deactivate_memory": "Deactivate",
    "merge_duplicate_memories": "Merge away",
}
_COLOURS = {"+": typer.colors.GREEN, "-": typer.colors.RED}
_QUOTES_SHOWN = 3


def review(
    repo: Repo = None,
    everywhere: Annotated[
        bool, typer.Option("--all", help="Every repo that you may read.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Approve, edit, reject or skip what waits for review. With --json, only list it."""
    client, tally = Client(), Counter[str]()
    queue = _queue(client, None if everywhere else chosen_repo(repo))
    if as_json:
        output.print_json(list(queue))
        return
    for item in queue:
        _show(item)
        try:
            outcome = _decide(client, item)
        except (Conflict, NotFound) as refusal:
            output.warn(refusal.message, "refused")
            outcome = "skipped"
        if outcome is None:
            break
        tally[outcome] += 1
    else:
        if not tally:
            output.say("Nothing waits for review.")
    if tally:
        output.say("\n" + ", ".join(f"{count} {name}" for name, count in tally.items()) + ".")


def _queue(client: Client, repo: str | None) -> Iterator[Item]:
    """One at a time, so that each is shown as it stands after the decisions before it."""
    return every(client, "list_review_queue", scopeKey=repo, limit=1)


def _show(item: Item) -> None:
    proposal, target = item["proposal"], item["target"]
    fact = proposal["candidate"]
    subject = f"{target['key']} ({target['trust']})" if target else f"({fact['category']})"
    into = f" into {fact['key']}" if item["action"] == "merge_duplicate_memories" else ""
    heading = f"{_HEADINGS[item['action']]} {subject}{into} in {proposal['scopeKey']}"
    typer.secho(f"\n{one_line(heading, 300)}", bold=True)
    seen = proposal["occurrences"]
    repeats = f", said in {counted(seen, 'session')}" if seen > 1 else ""
    output.say(f"From {one_line(proposal['author'], 60)}{repeats}. {one_line(fact['reason'], 500)}")
    for line in printable(item["diff"] or f" {item['content']}").splitlines():
        typer.secho(f"  {line[:1]} {line[1:]}", fg=_COLOURS.get(line[:1]))
    for turn in item["evidence"][:_QUOTES_SHOWN]:
        output.say(quoted(turn))
    if audit := proposal["reviewMetadata"]["audit"]:
        output.say(f"Audit: {audit['decision']}. {one_line(audit['reason'], 400)}")
    if warnings := [
        code for code in item["warnings"] if not (target and "requires_update" in code)
    ]:
        output.say(f"Warnings: {', '.join(code.replace('_', ' ') for code in warnings)}.")


def quoted(turn: Item) -> str:
    who = turn["author"] if turn["role"] == "user" else f"{turn['author']}'s {turn['role']}"
    where = one_line(f"{who}, {turn['createdAt'][:10]}, {turn['sessionId']} #{turn['seq']}", 300)
    return f"  {where}:\n" + textwrap.indent(
        textwrap.fill(one_line(turn["content"], 600), 90), "  > "
    )


def _decide(client: Client, item: Item) -> str | None:
    """What became of it, or None to stop."""
    named = {"candidateId": item["proposal"]["id"]}
    is_fact = item["proposal"]["candidate"]["candidateType"] != "update"
    choices = ["approve", "edit", "keep both", "reject", "skip", "quit"]
    if not (item["target"] and is_fact):
        choices.remove("keep both")
    if item["action"] in ("deactivate_memory", "merge_duplicate_memories"):
        choices.remove("edit")
    content = None
    while (choice := _choose(choices)) == "edit" and not (content := _edited(item["content"])):
        output.say("Nothing was written.")
    if choice in ("skip", "quit"):
        return "skipped" if choice == "skip" else None
    if choice == "reject":
        reason = _line("Why? ") or "Rejected in review."
        client.call("reject_memory_candidate", named, reason=reason)
        return "rejected"
    if item["target"] and choice != "keep both":
        return _apply(client, item, named | {"content": content})
    # The warnings were on the screen.
    client.call("promote_memory_candidate", named, content=content, allowWarnings=True)
    return "approved"


def _apply(client: Client, item: Item, arguments: Item) -> str:
    try:
        client.call("apply_memory_update_candidate", arguments)
    except Conflict as refusal:
        if refusal.code != "base_version_moved":
            raise
        output.warn(refusal.message, "refused")
        if _choose(["overwrite that", "skip"]) != "overwrite that":
            return "skipped"
        seen = item["target"]["version"]
        client.call("apply_memory_update_candidate", arguments, baseVersion=seen)
    return "approved"


def _choose(choices: list[str]) -> str:
    """One key in a terminal, and a line otherwise."""
    prompt = " ".join(f"[{choice[0]}]{choice[1:]}" for choice in choices) + ": "
    while True:
        if sys.stdin.isatty():
            print(prompt, end="", flush=True)
            print(printable(key := typer.getchar()))
        elif (key := _line(prompt)) is None:
            return "quit"
        for choice in choices:
            if key and choice.startswith(key.lower()):
                return choice


def _line(prompt: str) -> Any:
    try:
        return input(prompt).strip()
    except EOFError:
        return None


def _edited(text: str) -> str | None:
    if not (editor.command() and sys.stdin.isatty()):
        return _line("New text: ") or None
    try:
        return editor.edited(text).strip()
    except InvalidRequest as error:
        output.warn(error.message)
        return None
