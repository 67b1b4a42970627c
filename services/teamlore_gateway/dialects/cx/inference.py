"""Say which scope a folder stands for. The gateway reads a path's names, and never opens it."""

import re
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from teamlore.common import scope_paths
from teamlore.common.scope_selectors import INFERRED

# The original's points for each signal that a folder stands for a scope.
_REPO_POINTS = 200
_SPECIFICITY_POINTS = 30
_PROJECT_POINTS = 10
_PROJECT_IS_THE_FOLDER_POINTS = 100
# Less one for each level that the project's folder is above the given one.
_PROJECT_IS_ABOVE_POINTS = 102

_LEAST_HIGH_SCORE = 200
_LEAST_MEDIUM_SCORE = 100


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
    """Resolve a folder whose repo the client has asked git for."""
    score = _REPO_POINTS + _SPECIFICITY_POINTS
    candidate = Candidate(scope=path, score=score, matched=["repo", "specificity"])
    return _resolution([candidate], f"The checkout is {key}.")


def by_folder_names(known_paths: Sequence[str], cwd: str) -> Resolution:
    """Resolve a folder by comparing the names in its path with those of the known scopes."""
    folders = [scope_paths.slug(name) for name in re.split(r"[/\\]", cwd) if name]
    candidates = []
    for path in known_paths:
        if points := _points(path, folders):
            score = sum(points.values())
            candidates.append(Candidate(scope=path, score=score, matched=list(points)))
    candidates.sort(key=_best_and_deepest_first)
    candidates.append(Candidate(scope=scope_paths.ROOT, score=0, matched=["fallback"]))
    return _resolution(candidates, "Only the names in cwd were compared.")


def _best_and_deepest_first(candidate: Candidate) -> tuple[int, int, str]:
    return -candidate.score, -candidate.scope.count("/"), candidate.scope


def _resolution(candidates: list[Candidate], signal: str) -> Resolution:
    best, *others = candidates
    is_tied = any(other.score == best.score for other in others)
    if best.score >= _LEAST_HIGH_SCORE and not is_tied:
        confidence = "high"
    elif best.score >= _LEAST_MEDIUM_SCORE:
        confidence = "medium"
    elif best.score > 0:
        confidence = "low"
    else:
        confidence = "very_low"
    return Resolution(
        resolved_scope=best.scope, confidence=confidence, candidates=candidates, signals=[signal]
    )


def _points(path: str, folders: list[str]) -> dict[str, int]:
    """Give a scope's points for a folder, by signal. They are empty if it is no candidate."""
    level, name = scope_paths.leaf(path)
    project_points = _project_points(path, folders)
    if level == "repo" and folders and folders[-1] == name:
        return {"repo": _REPO_POINTS, **project_points, "specificity": _SPECIFICITY_POINTS}
    if level == "project" and project_points:
        return {**project_points, "project": _PROJECT_POINTS}
    return {}


def _project_points(path: str, folders: list[str]) -> dict[str, int]:
    """Give points if the scope's projects are named, in order, by the folder or one above it."""
    projects = re.findall("/project:([^/]+)", path)
    if not projects:
        return {}
    nesting_points = len(projects) - 1
    for levels_up in range(len(folders)):
        enclosing = folders[: len(folders) - levels_up]
        if enclosing[-len(projects) :] != projects:
            continue
        if levels_up == 0:
            return {"project_cwd": _PROJECT_IS_THE_FOLDER_POINTS + nesting_points}
        signal = "project_parent" if levels_up == 1 else "project_ancestor"
        return {signal: _PROJECT_IS_ABOVE_POINTS - levels_up + nesting_points}
    return {}
