"""`teamlore search`."""

import sys
from pathlib import Path
from typing import Annotated, TypedDict

import typer

from teamlore.common import recalling, snippets
from teamlore.common.text import one_line, printable
from teamlore.local import former_work
from teamlore.local.connection import Connection
from teamlore_cli import options, output, terminal
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson, Repo, chosen_repo
from teamlore_cli.replies import Checkpoint, Memory, Proposal, Turn
from teamlore_cli.wording import day_of, git_source

_SEARCHED_TYPES = ("memory", "checkpoint", "candidate", "evidence")
_HANGING_INDENT = "    "
_MAX_HEADING_CHARS = 400


class _Scope(TypedDict):
    scopeType: str


class Hit(TypedDict):
    """A search result. Of the last four keys, only the one that `type` names holds a record."""

    type: str
    snippet: str
    why: list[str]
    duplicates: int
    source: _Scope
    memory: Memory
    checkpoint: Checkpoint
    candidate: Proposal
    evidence: Turn


def search(
    context: typer.Context,
    query: Annotated[str, typer.Argument(help="A question, an error, a path or some words.")],
    repo: Repo = None,
    person: options.Person = None,
    file: options.EditedFile = None,
    branch: options.OnBranch = None,
    since: options.Since = None,
    until: options.Until = None,
    budget_tokens: Annotated[
        int, typer.Option(min=recalling.MIN_TOKENS, max=recalling.MAX_TOKENS, help="For passages.")
    ] = recalling.DEFAULT_TOKENS,
    limit: Annotated[
        int, typer.Option(min=1, max=100, help="List this many hits, and not passages.")
    ] = 10,
    boolean: Annotated[
        bool, typer.Option("--boolean", help='Need every word; allow "phrase", prefix*, OR, NOT.')
    ] = False,
    why: Annotated[bool, typer.Option("--why", help="Say why each hit ranked.")] = False,
    as_json: AsJson = False,
) -> None:
    """Ask a repo's history, and get the cited passages that answer.

    With --limit, --boolean, --why or --json, it lists the hits of a search instead.
    """
    repo_key = chosen_repo(repo)
    filters = options.history_filters(person, file, branch, since, until)
    request = {"scopeKey": repo_key, "query": query, **filters}
    within = " within these filters" if filters else ""
    limit_source = context.get_parameter_source("limit")
    is_limit_given = limit_source is not None and limit_source.name != "DEFAULT"
    if is_limit_given or boolean or why or as_json:
        hits: list[Hit] = CommandClient().call(
            "search",
            **request,
            syntax="boolean" if boolean else None,
            limit=limit,
            types=_SEARCHED_TYPES,
        )
        if as_json:
            output.print_json(hits)
            return
        if hits:
            output.say("\n\n".join(_describe_hit(hit, query, why) for hit in hits))
            return
        output.say(
            f"Nothing in {repo_key} matches{within}. `teamlore sessions` lists what is stored."
        )
    else:
        text = CommandClient().call("recall", **request, budgetTokens=budget_tokens)["text"]
        if not text.startswith(recalling.NOTHING):
            _print_passages(text)
            return
        output.say(
            f"Nothing in {repo_key} answers that{within}. --limit 10 lists the nearest hits."
        )

    if repo is None:
        for notice in former_work.find(Connection(), str(Path.cwd()), repo_key).notices():
            output.warn(notice, "note")


def _print_passages(text: str) -> None:
    """Wrap a reply of `recall`. Each of its paragraphs is a heading, and a line for each quote."""
    if not sys.stdout.isatty():
        output.say(text)
        return
    lines = []
    for paragraph in text.split("\n\n"):
        heading, *quotes = printable(paragraph).split("\n")
        lines.append(typer.style(heading, bold=True))
        for quote in quotes:
            first, *rest = terminal.wrap(quote, _HANGING_INDENT)
            lines += ["  " + first.lstrip(), *rest]
        lines.append("")
    terminal.page([*lines, "`teamlore show REFERENCE` opens a quoted turn or memory."])


def _describe_hit(hit: Hit, query: str, with_reasons: bool) -> str:
    heading = one_line(_origin(hit), _MAX_HEADING_CHARS)
    if hit["source"]["scopeType"] == "private":
        heading += " (private)"
    if hit["duplicates"]:
        heading += f" (and {hit['duplicates']:,} like it)"
    lines = [heading, f"  {snippets.around_match(hit['snippet'], query)}"]
    if with_reasons:
        lines.append(f"  Why: {'; '.join(hit['why'])}.")
    return "\n".join(lines)


def _origin(hit: Hit) -> str:
    """Describe the hit's record, author and date."""
    if hit["type"] == "memory":
        memory = hit["memory"]
        name = f"memory {memory['key']} ({memory['trust']})"
        if package := memory.get("package"):
            name += f" in {package}"
        return f"{name}, {memory['author']}, {day_of(memory['updatedAt'])}"
    if hit["type"] == "checkpoint":
        checkpoint = hit["checkpoint"]
        turns = f"#{checkpoint['fromSeq']}-{checkpoint['throughSeq']}"
        name = f"checkpoint {checkpoint['sessionId']} {turns}"
        return f"{name}, {checkpoint['author']}, {day_of(checkpoint['coversTo'])}"
    if hit["type"] == "candidate":
        proposal = hit["candidate"]
        name = f"candidate {proposal['id']} (unreviewed)"
        return f"{name}, {proposal['author']}, {day_of(proposal['createdAt'])}"
    return _origin_of_turn(hit["evidence"])


def _origin_of_turn(turn: Turn) -> str:
    # Imported here, because it loads pydantic, which slows the start of every command.
    from teamlore.common.facts import is_persons_turn

    if source := git_source(turn):
        return source
    role = "user" if is_persons_turn(turn["role"], turn["metadata"]) else turn["role"]
    name = f"{role} turn {turn['sessionId']} #{turn['seq']}"
    return f"{name}, {turn['author']}, {day_of(turn['createdAt'])}"
