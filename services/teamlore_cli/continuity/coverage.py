"""Judge how well a briefing covers the task, from the trace of what it holds and leaves out."""

from collections.abc import Callable
from typing import TypedDict

LEAST_KEY_PATH_SHARE = 0.8
LEAST_RISK_SHARE = 0.75

_BUDGETS_TRIED = (400, 700, 1_000, 1_400, 1_800)
# A briefing with this many open risks covers them fully, however many there are.
_RISKS_COUNTED = 25
# Points for holding any line of a kind.
_POINTS_FOR_ANY = {
    "objective": 20,
    "acceptance point": 15,
    "constraint": 10,
    "task status": 10,
    "key path": 10,
    "event": 5,
}
# Points for holding every line of a kind. A share of the lines earns that share of them.
_POINTS_FOR_ALL = {
    "key path": 20,
    "acceptance point": 10,
    "verification command": 10,
    "open risk": 20,
    "next step": 20,
}
_POINTS_PER_EVENT = 3
_EVENTS_COUNTED = 3
# A smaller budget is recommended if its score is within this many points of the best.
_NEARLY_AS_GOOD = 2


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
    """Pass a briefing that fits its budget and holds enough of the key paths and open risks."""
    key_path_share = _share_included(briefing, "key path")
    risk_share = _share_included(briefing, "open risk")
    has_content = any(section["included"] for section in briefing["trace"])
    passes = (
        has_content
        and briefing["tokens"] <= budget
        and key_path_share >= LEAST_KEY_PATH_SHARE
        and risk_share >= LEAST_RISK_SHARE
    )
    return Evaluation(
        overallPass=passes,
        hasContent=has_content,
        keyPathCoverage=key_path_share,
        riskCoverage=risk_share,
        tokens=briefing["tokens"],
        budgetTokens=budget,
    )


def benchmark(fetch_briefing: Callable[[int], Briefing]) -> Recommendation:
    """Try several budgets, and recommend the smallest that does nearly as well as the best."""
    runs: list[ScoredEvaluation] = []
    for budget in _BUDGETS_TRIED:
        briefing = fetch_briefing(budget)
        runs.append({**evaluate(briefing, budget), "score": _score(briefing)})
    passing = [run for run in runs if run["overallPass"]]
    candidates = passing or runs
    good_enough = max(run["score"] for run in candidates) - _NEARLY_AS_GOOD
    smallest = min(run["budgetTokens"] for run in candidates if run["score"] >= good_enough)
    return Recommendation(recommendedBudgetTokens=smallest, runs=runs)


def _score(briefing: Briefing) -> float:
    for_any = sum(points for kind, points in _POINTS_FOR_ANY.items() if _included(briefing, kind))
    for_events = _POINTS_PER_EVENT * min(_included(briefing, "event"), _EVENTS_COUNTED)
    for_shares = sum(
        points * _share_included(briefing, kind) for kind, points in _POINTS_FOR_ALL.items()
    )
    return round(for_any + for_events + for_shares, 1)


def _share_included(briefing: Briefing, kind: str) -> float:
    """Return the share of a kind's lines that the briefing holds, which is 1 if there are none."""
    included = _included(briefing, kind)
    wanted = included + _omitted(briefing, kind)
    if kind == "open risk":
        wanted = min(wanted, _RISKS_COUNTED)
    if wanted == 0:
        return 1
    return round(min(included / wanted, 1), 3)


def _included(briefing: Briefing, kind: str) -> int:
    return sum(section["included"] for section in briefing["trace"] if section["kind"] == kind)


def _omitted(briefing: Briefing, kind: str) -> int:
    return sum(section["omitted"] for section in briefing["trace"] if section["kind"] == kind)
