"""`teamlore budget` and `teamlore usage`."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, NotRequired, TypedDict

import typer

from teamlore import InvalidRequest
from teamlore.common.money import dollars
from teamlore_cli import output
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson, OneRepo, optional_repo, parse_usd
from teamlore_cli.spend_notes import notes_on


class Grouping(StrEnum):
    DAY = "day"
    REPO = "repo"
    PERSON = "person"
    MODEL = "model"
    KIND = "kind"


class Allowance(TypedDict):
    capUsd: float | None
    spentUsd: float
    isDefault: bool
    # An older gateway sends none of the fields that are not required.
    batchUsd: NotRequired[float]
    reservedUsd: NotRequired[float]


class ScopeBudget(TypedDict):
    scopeKey: str
    day: Allowance
    month: Allowance


class Budgets(TypedDict):
    day: Allowance
    month: Allowance
    isPartial: NotRequired[bool]
    scopes: list[ScopeBudget]
    # The maximum tokens that one job may use.
    jobTokens: int


class Usage(TypedDict):
    calls: int
    inputTokens: int
    outputTokens: int
    costUsd: float
    # The part of `costUsd` that is a worst-case estimate.
    assumedUsd: float
    batchUsd: NotRequired[float]
    reservedUsd: NotRequired[float]


class GroupUsage(Usage):
    # The value that was grouped by, such as a day. None is shown as "(workers)".
    key: str | None


class UsageRollup(TypedDict):
    groups: list[GroupUsage]
    totals: Usage
    isPartial: NotRequired[bool]


def budget(
    per_day: Annotated[str | None, typer.Option(metavar="USD", help="A cap, or none.")] = None,
    per_month: Annotated[str | None, typer.Option(metavar="USD", help="A cap, or none.")] = None,
    job_tokens: Annotated[int | None, typer.Option(min=1, help="The most for one job.")] = None,
    repo: OneRepo = None,
    as_json: AsJson = False,
) -> None:
    """Show the spending caps, or change them. A change applies at once."""
    caps, removed_caps = _parse_caps({"usdPerDay": per_day, "usdPerMonth": per_month})
    if caps or removed_caps or job_tokens:
        budgets: Budgets = CommandClient().call(
            "set_budgets",
            caps,
            unset=removed_caps,
            jobTokens=job_tokens,
            scopeKey=optional_repo(repo),
        )
    elif repo:
        raise InvalidRequest("With --repo, give --per-day or --per-month.")
    else:
        budgets = CommandClient().call("get_budgets")
    if as_json:
        output.print_json(budgets)
    else:
        output.table(("Budget", "Spent", "Cap", ""), _budget_rows(budgets))


def usage(
    by: Annotated[Grouping, typer.Option(help="What to sum by.")] = Grouping.DAY,
    since: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], metavar="DAY", help="In UTC.")
    ] = None,
    repo: OneRepo = None,
    as_json: AsJson = False,
) -> None:
    """Show what was spent on model providers."""
    first_day = since.date().isoformat() if since else None
    rollup: UsageRollup = CommandClient().call(
        "llm_usage_rollup", groupBy=by, since=first_day, scopeKey=optional_repo(repo)
    )
    if as_json:
        output.print_json(rollup)
    elif rollup["groups"]:
        _show_usage(rollup, by)
    elif rollup.get("isPartial"):
        output.say("No provider has been called for this token's repos.")
    else:
        output.say("No provider has been called. To use a model, set TEAMLORE_MODEL.")


def _parse_caps(options: dict[str, str | None]) -> tuple[dict[str, float], list[str]]:
    """Return the caps to set, and the names of those to remove."""
    caps = {}
    removed = []
    for name, text in options.items():
        if text is None:
            continue
        if text.lower() == "none":
            removed.append(name)
        else:
            caps[name] = parse_usd(text)
    return caps, removed


def _budget_rows(budgets: Budgets) -> list[list[str]]:
    is_partial = budgets.get("isPartial", False)
    rows = [
        _allowance_row("Today", budgets["day"], is_partial=is_partial),
        _allowance_row("This month", budgets["month"], is_partial=is_partial),
    ]
    for scope in budgets["scopes"]:
        if scope["day"]["capUsd"] is not None:
            rows.append(_allowance_row(f"{scope['scopeKey']}, today", scope["day"]))
        if scope["month"]["capUsd"] is not None:
            rows.append(_allowance_row(f"{scope['scopeKey']}, this month", scope["month"]))
    rows.append(["One job", "", f"{budgets['jobTokens']:,} tokens", ""])
    return rows


def _allowance_row(label: str, allowance: Allowance, *, is_partial: bool = False) -> list[str]:
    cap = "none" if allowance["capUsd"] is None else dollars(allowance["capUsd"])
    if allowance["isDefault"]:
        cap += " (default; batches are apart)"
    notes = notes_on(allowance.get("batchUsd"), allowance.get("reservedUsd"), is_partial)
    return [label, dollars(allowance["spentUsd"]), cap, notes]


def _show_usage(rollup: UsageRollup, grouping: Grouping) -> None:
    rows = [_usage_row(group["key"] or "(workers)", group) for group in rollup["groups"]]
    rows.append(_usage_row("Total", rollup["totals"]))
    output.table((grouping.capitalize(), "Calls", "Tokens in", "Tokens out", "Cost"), rows)
    totals = rollup["totals"]
    notes = notes_on(totals.get("batchUsd"), totals.get("reservedUsd"), rollup.get("isPartial"))
    if notes:
        output.say(f"The total is {dollars(totals['costUsd'])} ({notes}).")
    if assumed := totals["assumedUsd"]:
        output.say(
            f"{dollars(assumed)} of that is a worst case, for calls with no report of usage."
        )


def _usage_row(label: str, used: Usage) -> list[str]:
    return [
        label,
        f"{used['calls']:,}",
        f"{used['inputTokens']:,}",
        f"{used['outputTokens']:,}",
        dollars(used["costUsd"]),
    ]
