"""How well a briefing covers the task, read from its trace."""

from collections.abc import Callable
from typing import Any

Json = dict[str, Any]

_BUDGETS = (400, 700, 1_000, 1_400, 1_800)
_RISKS_COUNTED = 25
_LEAST = {"keyPathCoverage": 0.8, "riskCoverage": 0.75}
# For having any line of a kind.
_POINTS = {
    "objective": 20,
    "acceptance point": 15,
    "constraint": 10,
    "task status": 10,
    "key path": 10,
    "event": 5,
}
# For the share of a kind's lines that are there.
_SHARE_POINTS = {
    "key path": 20,
    "acceptance point": 10,
    "verification command": 10,
    "open risk": 20,
    "next step": 20,
}
_NEARLY_AS_GOOD = 2


def evaluate(briefing: Json, budget: int) -> Json:
    shares = {
        "keyPathCoverage": _share(briefing, "key path"),
        "riskCoverage": _share(briefing, "open risk"),
    }
    has_content = any(each["included"] for each in briefing["trace"])
    return {
        "overallPass": has_content
        and briefing["tokens"] <= budget
        and all(shares[n] >= _LEAST[n] for n in shares),
        "hasContent": has_content,
        **shares,
        "tokens": briefing["tokens"],
        "budgetTokens": budget,
    }


def evaluation_text(result: Json) -> str:
    return (
        f"{'Pass' if result['overallPass'] else 'Fail'}"
        f"{'' if result['hasContent'] else ': it holds nothing'}.\n"
        f"Key paths: {result['keyPathCoverage']:.0%}, "
        f"of at least {_LEAST['keyPathCoverage']:.0%}.\n"
        f"Open risks: {result['riskCoverage']:.0%}, of at least {_LEAST['riskCoverage']:.0%}.\n"
        f"Tokens: {result['tokens']:,} of {result['budgetTokens']:,}."
    )


def benchmark(brief: Callable[[int], Json]) -> Json:
    briefings = {budget: brief(budget) for budget in _BUDGETS}
    runs = [evaluate(each, budget) | {"score": _score(each)} for budget, each in briefings.items()]
    fit = [each for each in runs if each["overallPass"]] or runs
    best = max(each["score"] for each in fit)
    cheapest = next(each for each in fit if each["score"] >= best - _NEARLY_AS_GOOD)
    return {"recommendedBudgetTokens": cheapest["budgetTokens"], "runs": runs}


def benchmark_text(result: Json) -> str:
    line = "{budgetTokens:>6,}  {tokens:>6,}  {score:>5.0f}"
    rows = (
        line.format_map(each) + "  fails" * (not each["overallPass"]) for each in result["runs"]
    )
    return "\n".join(
        [
            "Budget    Used  Score",
            *rows,
            f"Recommended: --budget-tokens {result['recommendedBudgetTokens']}",
        ]
    )


def trace_text(briefing: Json) -> str:
    lines = ["\n\n# Trace", "Lower ranks are fitted first."]
    for block in briefing["trace"]:
        lines.append(f"\n{block['section']}: {block['included']:,} in, {block['omitted']:,} out")
        lines += (
            f"  {'in ' if each['included'] else 'out'} rank {each['rank']:>2}: "
            f"{each['text']} ({each['why']})"
            for each in block["lines"]
        )
    return "\n".join(lines)


def _counts(briefing: Json, kind: str) -> tuple[int, int]:
    blocks = [each for each in briefing["trace"] if each["kind"] == kind]
    return sum(each["included"] for each in blocks), sum(each["omitted"] for each in blocks)


def _share(briefing: Json, kind: str) -> float:
    included, omitted = _counts(briefing, kind)
    wanted = min(included + omitted, _RISKS_COUNTED) if kind == "open risk" else included + omitted
    return round(min(included / wanted, 1), 3) if wanted else 1


def _score(briefing: Json) -> float:
    points = sum(worth for kind, worth in _POINTS.items() if _counts(briefing, kind)[0])
    points += 3 * min(_counts(briefing, "event")[0], 3)
    return round(
        points + sum(worth * _share(briefing, kind) for kind, worth in _SHARE_POINTS.items()), 1
    )
