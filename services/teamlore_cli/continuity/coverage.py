"""Score how well a briefing covers the task, from its trace of included and omitted lines."""

from collections.abc import Callable
from typing import TypedDict

MIN_KEY_PATH_SHARE = 0.8
MIN_RISK_SHARE = 0.75

_TOKEN_BUDGETS_TRIED = (400, 700, 1_000, 1_400, 1_800)
# Including this many open risks counts as full coverage, even if the repo has more.
_MAX_RISKS_COUNTED = 25
# Points for including at least one line of a kind.
_POINTS_FOR_ANY = {
    "objective": 20,
    "acceptance point": 15,
    "constraint": 10,
    "task status": 10,
    "key path": 10,
    "event": 5,
}
# Points for including every line of a kind. Half of the lines earn half of the points.
_POINTS_FOR_ALL = {
    "key path": 20,
    "acceptance point": 10,
    "verification command": 10,
    "open risk": 20,
    "next step": 20,
}
_POINTS_PER_EVENT = 3
_MAX_EVENTS_COUNTED = 3
# A smaller budget is recommended if its score is within this many points of the best.
_SCORE_TOLERANCE = 2


class LineTrace(TypedDict):
    text: str
    rank: int
    included: bool
    why: str


class SectionTrace(TypedDict):
    section: str
    # What one of its lines is, such as "key path".
    kind: str
    included: int
    omitted: int
    # Only if `traceLines` was asked for.
    lines: list[LineTrace]


class Briefing(TypedDict):
    text: str
    tokens: int
    trace: list[SectionTrace]


class Evaluation(TypedDict):
    overallPass: bool
    hasContent: bool
    keyPathCoverage: float
    riskCoverage: float
    tokens: int
    budgetTokens: int


class ScoredEvaluation(Evaluation):
    score: float


class Recommendation(TypedDict):
    recommendedBudgetTokens: int
    runs: list[ScoredEvaluation]


def evaluate(briefing: Briefing, budget: int) -> Evaluation:
    """Check that a briefing fits its budget and includes enough key paths and open risks."""
    key_path_share = _share_included(briefing, "key path")
    risk_share = _share_included(briefing, "open risk")
    has_content = any(section["included"] for section in briefing["trace"])
    passes = (
        has_content
        and briefing["tokens"] <= budget
        and key_path_share >= MIN_KEY_PATH_SHARE
        and risk_share >= MIN_RISK_SHARE
    )
    return Evaluation(
        overallPass=passes,
        hasContent=has_content,
        keyPathCoverage=key_path_share,
        riskCoverage=risk_share,
        tokens=briefing["tokens"],
        budgetTokens=budget,
    )


def trace_of(briefing: Briefing, budget: int, query: str | None) -> dict[str, object]:
    """Return the briefing's trace, with what was asked for."""
    return {"budgetTokens": budget, "query": query, "trace": briefing["trace"]}


def benchmark(fetch_briefing: Callable[[int], Briefing]) -> Recommendation:
    """Try several budgets, and recommend the smallest that does nearly as well as the best."""
    runs: list[ScoredEvaluation] = []
    for budget in _TOKEN_BUDGETS_TRIED:
        briefing = fetch_briefing(budget)
        runs.append({**evaluate(briefing, budget), "score": _score(briefing)})
    passing = [run for run in runs if run["overallPass"]]
    # If no budget passes, choose among them all.
    candidates = passing or runs
    good_enough = max(run["score"] for run in candidates) - _SCORE_TOLERANCE
    smallest = min(run["budgetTokens"] for run in candidates if run["score"] >= good_enough)
    return Recommendation(recommendedBudgetTokens=smallest, runs=runs)


def _score(briefing: Briefing) -> float:
    score: float = 0
    for kind, points in _POINTS_FOR_ANY.items():
        if _count_included(briefing, kind):
            score += points
    event_count = min(_count_included(briefing, "event"), _MAX_EVENTS_COUNTED)
    score += _POINTS_PER_EVENT * event_count
    score += sum(
        points * _share_included(briefing, kind) for kind, points in _POINTS_FOR_ALL.items()
    )
    return round(score, 1)


def _share_included(briefing: Briefing, kind: str) -> float:
    """Return the share of a kind's lines that are included, or 1 if there are no such lines."""
    included = _count_included(briefing, kind)
    wanted = included + _count_omitted(briefing, kind)
    if kind == "open risk":
        wanted = min(wanted, _MAX_RISKS_COUNTED)
    if wanted == 0:
        return 1
    share = min(included / wanted, 1)
    return round(share, 3)


def _count_included(briefing: Briefing, kind: str) -> int:
    return sum(section["included"] for section in briefing["trace"] if section["kind"] == kind)


def _count_omitted(briefing: Briefing, kind: str) -> int:
    return sum(section["omitted"] for section in briefing["trace"] if section["kind"] == kind)
