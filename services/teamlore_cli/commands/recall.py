"""`teamlore resume` and `teamlore search`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from teamlore import Client, checkout, freshness
from teamlore.text import one_line
from teamlore_cli import output
from teamlore_cli.options import AsJson, Repo, chosen_repo, repo_here


def resume(
    repo: Repo = None,
    branch: Annotated[str | None, typer.Option(help="Default: this checkout's branch.")] = None,
    query: Annotated[str | None, typer.Option(help="Bring forward what matches this.")] = None,
    budget_tokens: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="At four characters each. Default: 1800.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print the briefing that lets the next agent carry on."""
    key = chosen_repo(repo)
    root = checkout.top_level(str(Path.cwd())) if repo is None or key == repo_here() else None
    if branch is None and root:
        branch = checkout.current_branch(root)
    asked = {"scopeKey": key, "branch": branch or None, "query": query, "withMarks": bool(root)}
    answer = Client().call("get_briefing", asked, budgetTokens=budget_tokens)
    briefing = freshness.marked(answer, root)
    if as_json:
        output.print_json(briefing)
    else:
        output.say(briefing["text"])


def search(
    query: Annotated[str, typer.Argument(help="Words, a path, an error or a question.")],
    repo: Repo = None,
    limit: Annotated[int, typer.Option(min=1, max=100)] = 10,
    boolean: Annotated[
        bool, typer.Option("--boolean", help='Need every word; allow "phrase", prefix*, OR, NOT.')
    ] = False,
    why: Annotated[bool, typer.Option("--why", help="Say why each hit ranked.")] = False,
    as_json: AsJson = False,
) -> None:
    """Search a repo's memories, checkpoints, candidates and turns."""
    key = chosen_repo(repo)
    types = ["memory", "checkpoint", "candidate", "evidence"]
    asked = {"scopeKey": key, "query": query, "syntax": "boolean" if boolean else None}
    hits = Client().call("search", asked, limit=limit, types=types)
    if as_json:
        output.print_json(hits)
    elif hits:
        output.say("\n\n".join(_shown(hit, query, why) for hit in hits))
    else:
        output.say(f"Nothing in {key} matches.")


def _shown(hit: dict[str, Any], query: str, why: bool) -> str:
    repeats = f" (and {hit['duplicates']:,} like it)" if hit["duplicates"] else ""
    reasons = f"\n  Why: {'; '.join(hit['why'])}." if why else ""
    return f"{_origin(hit)}{repeats}\n  {_excerpt(hit['snippet'], query)}{reasons}"


def _origin(hit: dict[str, Any]) -> str:
    record = hit[hit["type"]]
    forms = {
        "memory": "memory {key} ({trust})",
        "checkpoint": "checkpoint {sessionId} #{fromSeq}-{throughSeq}",
        "candidate": "candidate {id} (unreviewed)",
        "evidence": "{role} turn {sessionId} #{seq}",
    }
    day = record.get("coversTo") or record.get("updatedAt") or record["createdAt"]
    return one_line(f"{forms[hit['type']].format_map(record)}, {record['author']}, {day[:10]}", 400)


def _excerpt(snippet: str, query: str) -> str:
    """Starts near the query's longest word, which is likely its most telling."""
    places = (snippet.lower().find(word) for word in sorted(query.lower().split(), key=len)[::-1])
    place = next((place for place in places if place >= 0), 0)
    if place < 160:
        return one_line(snippet, 300)
    return "…" + one_line(snippet[place - 80 :].split(None, 1)[-1], 300)
