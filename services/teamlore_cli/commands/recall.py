"""`teamlore resume` and `teamlore search`."""

from typing import Annotated, Any

import typer

from teamlore import Client, InvalidRequest
from teamlore.common.text import one_line
from teamlore.local import freshness
from teamlore_cli import output
from teamlore_cli.continuity import coverage
from teamlore_cli.options import AsJson, Branch, Repo, chosen_repo, on_branch


def resume(
    repo: Repo = None,
    branch: Branch = None,
    query: Annotated[str | None, typer.Option(help="Bring forward what matches this.")] = None,
    budget_tokens: Annotated[
        int, typer.Option(min=1, metavar="N", help="At four characters each.")
    ] = 1_800,
    trace: Annotated[bool, typer.Option("--trace", help="Say why each line is in or out.")] = False,
    evaluate: Annotated[
        bool, typer.Option("--eval", help="Report coverage; exit 3 if poor.")
    ] = False,
    benchmark: Annotated[bool, typer.Option("--benchmark", help="Recommend a budget.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the briefing that lets the next agent carry on."""
    if trace + evaluate + benchmark > 1:
        raise InvalidRequest("Choose one of --trace, --eval and --benchmark.")
    (place, root), client = on_branch(repo, branch), Client()

    def brief(budget: int) -> dict[str, Any]:
        asked = {"query": query, "withMarks": bool(root), "traceLines": trace or None}
        return freshness.marked(
            client.call("get_briefing", place | asked, budgetTokens=budget), root
        )

    if benchmark:
        result = coverage.benchmark(brief)
        output.result(result, coverage.benchmark_text(result), as_json)
    elif evaluate:
        result = coverage.evaluate(brief(budget_tokens), budget_tokens)
        output.result(result, coverage.evaluation_text(result), as_json)
        raise typer.Exit(0 if result["overallPass"] else 3)
    else:
        result = brief(budget_tokens)
        output.result(
            result, result["text"] + (coverage.trace_text(result) if trace else ""), as_json
        )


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
