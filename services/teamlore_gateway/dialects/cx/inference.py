"""Say which scope a folder stands for. The gateway reads a path's names, and never opens it."""

import re
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from teamlore.common import scope_paths
from teamlore.common.scope_selectors import INFERRED

_CONFIDENCES = ((200, "high"), (100, "medium"), (1, "low"), (0, "very_low"))


class Candidate(BaseModel):
    scope: str
    score: int
    matched: list[str]


class Resolution(BaseModel):
    requested_scope: str = INFERRED
    resolved_scope: str
    scope_mode: Literal["resolved"] = "resolved"
    confidence: str
    candidates: list[Candidate]
    signals: list[str]


def by_key(path: str, key: str) -> Resolution:
    return _resolved(
        [Candidate(scope=path, score=230, matched=["repo", "specificity"])],
        f"The checkout is {key}.",
    )


def by_folder_names(known: Sequence[str], cwd: str) -> Resolution:
    folders = [scope_paths.slug(name) for name in re.split(r"[/\\]", cwd) if name]
    found = [each for path in known if (each := _scored(path, folders))]
    found.sort(key=lambda each: (-each.score, -each.scope.count("/"), each.scope))
    fallback = Candidate(scope=scope_paths.ROOT, score=0, matched=["fallback"])
    return _resolved([*found, fallback], "Only the names in cwd were compared.")


def _resolved(candidates: list[Candidate], signal: str) -> Resolution:
    best = candidates[0]
    is_tied = any(each.score == best.score for each in candidates[1:])
    score = min(best.score, 100) if is_tied else best.score
    confidence = next(name for least, name in _CONFIDENCES if score >= least)
    return Resolution(
        resolved_scope=best.scope, confidence=confidence, candidates=candidates, signals=[signal]
    )


def _scored(path: str, folders: list[str]) -> Candidate | None:
    level, name = scope_paths.leaf(path)
    if level == "repo" and folders[-1:] == [name]:
        points = {"repo": 200, **_project_points(path, folders), "specificity": 30}
    elif level == "project" and (points := _project_points(path, folders)):
        points["project"] = 10
    else:
        return None
    return Candidate(scope=path, score=sum(points.values()), matched=list(points))


def _project_points(path: str, folders: list[str]) -> dict[str, int]:
    projects = re.findall("/project:([^/]+)", path)
    for above in range(len(folders) if projects else 0):
        if folders[: len(folders) - above][-len(projects) :] == projects:
            signal = ("project_cwd", "project_parent", "project_ancestor")[min(above, 2)]
            return {signal: (102 - above if above else 100) + len(projects) - 1}
    return {}
