"""`teamlore budget` and `teamlore usage`."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

import typer

from teamlore import Client, InvalidRequest
from teamlore.common.money import dollars
from teamlore_cli import output
from teamlore_cli.options import AsJson, OneRepo, optional_repo, parse_usd


class Grouping(StrEnum):
    DAY = "day"
    REPO = "repo"
    PERSON = "person"
    MODEL = "model"
    KIND = "kind"


def budget(
    per_day: Annotated[str | None, typer.Option(metavar="USD", help="A cap, or none.")] = None,
    per_month: Annotated[str | None, typer.Option(metavar="USD", help="A cap, or none.")] = None,
    job_tokens: Annotated[int | None, typer.Option(min=1, help="The most for one job.")] = None,
    repo: OneRepo = None,
    as_json: AsJson = False,
) -> None:
    """Show the spending caps, or change them. A change applies at once."""
    given = {"usdPerDay": per_day, "usdPerMonth": per_month}
    unset = [name for name, text in given.items() if text and text.lower() == "none"]
    caps = {
        name: parse_usd(text)
        for name, text in given.items()
        if text is not None and name not in unset
    }
    if caps or unset or job_tokens:
        result = Client().call(
            "set_budgets", caps, unset=unset, jobTokens=job_tokens, scopeKey=optional_repo(repo)
        )
    elif repo:
        raise InvalidRequest("With --repo, give --per-day or --per-month.")
    else:
        result = Client().call("get_budgets")
    if as_json:
        output.print_json(result)
        return
    rows = [_allowance("Today", result["day"]), _allowance("This month", result["month"])]
    rows += (
        _allowance(f"{scope['scopeKey']}, {label}", scope[period])
        for scope in result["scopes"]
        for period, label in (("day", "today"), ("month", "this month"))
        if scope[period]["capUsd"] is not None
    )
    output.table(
        ("Budget", "Spent", "Cap"), [*rows, ("One job", "", f"{result['jobTokens']:,} tokens")]
    )


def _allowance(label: str, allowance: dict[str, Any]) -> tuple[str, str, str]:
    cap = "none" if allowance["capUsd"] is None else dollars(allowance["capUsd"])
    note = " (default; batches are apart)" if allowance["isDefault"] else ""
    return label, dollars(allowance["spentUsd"]), cap + note


def usage(
    by: Annotated[Grouping, typer.Option(help="What to sum by.")] = Grouping.DAY,
    since: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], metavar="DAY", help="In UTC.")
    ] = None,
    repo: OneRepo = None,
    as_json: AsJson = False,
) -> None:
    """Show what was spent on model providers."""
    day = since.date().isoformat() if since else None
    rollup = Client().call("llm_usage_rollup", groupBy=by, since=day, scopeKey=optional_repo(repo))
    if as_json:
        output.print_json(rollup)
        return
    if not rollup["groups"]:
        output.say("No provider has been called.")
        return
    output.table(
        (by.capitalize(), "Calls", "Tokens in", "Tokens out", "Cost"),
        [
            (
                group["key"] or "(workers)",
                *(f"{group[name]:,}" for name in ("calls", "inputTokens", "outputTokens")),
                dollars(group["costUsd"]),
            )
            for group in [*rollup["groups"], {"key": "Total", **rollup["totals"]}]
        ],
    )
    if assumed := rollup["totals"]["assumedUsd"]:
        output.say(
            f"{dollars(assumed)} of that is a worst case, for calls in flight or without usage."
        )
