"""`teamlore resume`."""

from functools import partial
from pathlib import Path
from typing import Annotated, cast

import typer

from teamlore import InvalidRequest
from teamlore.local import checked_briefing, checkout, former_work
from teamlore.local.connection import Connection
from teamlore_cli import output
from teamlore_cli.client import CommandClient
from teamlore_cli.continuity import coverage, reports
from teamlore_cli.continuity.coverage import Briefing, Evaluation, Recommendation
from teamlore_cli.continuity.folder import default_folder, unread_edits
from teamlore_cli.options import (
    DEFAULT_BUDGET_TOKENS,
    HERE,
    AsJson,
    Branch,
    Repo,
    RepoBranch,
    chosen_branch,
)

_EXIT_POOR_COVERAGE = 3


def resume(
    repo: Repo = None,
    branch: Branch = None,
    query: Annotated[str | None, typer.Option(help="Bring forward what matches this.")] = None,
    budget_tokens: Annotated[
        int, typer.Option(min=1, metavar="N", help="At four characters each.")
    ] = DEFAULT_BUDGET_TOKENS,
    trace: Annotated[bool, typer.Option("--trace", help="Say why each line is in or out.")] = False,
    evaluate: Annotated[
        bool, typer.Option("--eval", help="Report coverage; exit 3 if poor.")
    ] = False,
    benchmark: Annotated[bool, typer.Option("--benchmark", help="Recommend a budget.")] = False,
    record_event: Annotated[
        bool, typer.Option("--record-event", help="Log what --benchmark recommends.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Print the briefing that lets the next agent carry on."""
    if [trace, evaluate, benchmark].count(True) > 1:
        raise InvalidRequest("Choose one of --trace, --eval and --benchmark.")
    if record_event and not benchmark:
        raise InvalidRequest("--record-event goes with --benchmark.")
    client = CommandClient()
    repo_branch = _with_former_work(chosen_branch(repo, branch))
    if repo is None and (superproject := _superproject_to_resume(client, repo_branch)):
        repo_branch = chosen_branch(superproject, branch)
        output.warn(f"This submodule has no session. It is part of {repo_branch.repo}.", "note")

    for file in unread_edits(default_folder(repo_branch.repo)):
        output.warn(f"{file} has an edit. `teamlore task files` reads it back.", "note")

    folder = Path(repo) if repo and Path(repo).is_dir() else HERE

    def fetch_briefing(budget: int) -> Briefing:
        ask = partial(
            client.call,
            "get_briefing",
            **repo_branch.as_arguments(),
            query=query,
            traceLines=trace,
            budgetTokens=budget,
        )
        return cast(Briefing, checked_briefing.fetch(ask, repo_branch.root, str(folder.absolute())))

    if benchmark:
        recommendation = coverage.benchmark(fetch_briefing)
        reports.BENCHMARK.write(repo_branch.repo, recommendation)
        if record_event:
            _log_recommendation(client, repo_branch.repo, recommendation)
        output.result(recommendation, _describe_recommendation(recommendation), as_json)
    elif evaluate:
        evaluation = coverage.evaluate(fetch_briefing(budget_tokens), budget_tokens)
        reports.EVALUATION.write(repo_branch.repo, evaluation)
        output.result(evaluation, _describe_evaluation(evaluation), as_json)
        if not evaluation["overallPass"]:
            raise typer.Exit(_EXIT_POOR_COVERAGE)
    else:
        briefing = fetch_briefing(budget_tokens)
        text = briefing["text"]
        if trace:
            reports.TRACE.write(repo_branch.repo, coverage.trace_of(briefing, budget_tokens, query))
            text += "\n\n" + _describe_trace(briefing)
        output.result(briefing, text, as_json)


def _with_former_work(repo_branch: RepoBranch) -> RepoBranch:
    """Tell of work under the checkout's former keys, and resume that if there is no newer."""
    if repo_branch.root is None:
        return repo_branch
    former = former_work.find(Connection(), repo_branch.root, repo_branch.repo)
    for notice in former.notices():
        output.warn(notice, "note")
    return repo_branch._replace(repo=former.key_to_resume)


def _superproject_to_resume(client: CommandClient, repo_branch: RepoBranch) -> str | None:
    """Return the checkout around a submodule that has no session. Its sessions edit both."""
    superproject = checkout.superproject(repo_branch.root) if repo_branch.root else None
    if superproject is None or client.call("list_sessions", scopeKey=repo_branch.repo, limit=1):
        return None
    return superproject


def _log_recommendation(client: CommandClient, repo: str, recommendation: Recommendation) -> None:
    budget = recommendation["recommendedBudgetTokens"]
    summary = f"The recommended budget for a briefing is {budget:,} tokens."
    client.call("record_event", scopeKey=repo, kind="benchmark", summary=summary)


def _describe_evaluation(evaluation: Evaluation) -> str:
    verdict = "Pass" if evaluation["overallPass"] else "Fail"
    if not evaluation["hasContent"]:
        verdict += ": it holds nothing"
    key_paths = evaluation["keyPathCoverage"]
    risks = evaluation["riskCoverage"]
    return (
        f"{verdict}.\n"
        f"Key paths: {key_paths:.0%}, of at least {coverage.MIN_KEY_PATH_SHARE:.0%}.\n"
        f"Open risks: {risks:.0%}, of at least {coverage.MIN_RISK_SHARE:.0%}.\n"
        f"Tokens: {evaluation['tokens']:,} of {evaluation['budgetTokens']:,}."
    )


def _describe_recommendation(recommendation: Recommendation) -> str:
    lines = ["Budget    Used  Score"]
    for run in recommendation["runs"]:
        line = f"{run['budgetTokens']:>6,}  {run['tokens']:>6,}  {run['score']:>5.0f}"
        if not run["overallPass"]:
            line += "  fails"
        lines.append(line)
    lines.append(f"Recommended: --budget-tokens {recommendation['recommendedBudgetTokens']}")
    return "\n".join(lines)


def _describe_trace(briefing: Briefing) -> str:
    lines = ["# Trace", "Lower ranks are fitted first."]
    for section in briefing["trace"]:
        lines.append("")
        lines.append(
            f"{section['section']}: {section['included']:,} in, {section['omitted']:,} out"
        )
        for line in section["lines"]:
            in_or_out = "in" if line["included"] else "out"
            lines.append(f"  {in_or_out:<3} rank {line['rank']:>2}: {line['text']} ({line['why']})")
    return "\n".join(lines)
