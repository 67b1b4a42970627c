"""Infer the scope from a caller's working directory. The gateway never opens that directory."""

import re
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from teamlore.common import scope_paths
from teamlore.common.scope_selectors import INFERRED

# Context Matters' points for each signal that a folder belongs to a scope. The highest sum wins.
_REPO_POINTS = 200
_SPECIFICITY_POINTS = 30
_PROJECT_POINTS = 10
_PROJECT_IS_THE_FOLDER_POINTS = 100
# One point is taken off for each level between the project's folder and the working directory.
_PROJECT_IS_ABOVE_POINTS = 102

_MIN_HIGH_CONFIDENCE_SCORE = 200
_MIN_MEDIUM_CONFIDENCE_SCORE = 100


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


def resolve_by_repo_key(path: str, key: str) -> Resolution:
    """Resolve a folder when the client has already sent its repo's key, which it got from git."""
    score = _REPO_POINTS + _SPECIFICITY_POINTS
    candidate = Candidate(scope=path, score=score, matched=["repo", "specificity"])
    return _resolution([candidate], f"The checkout is {key}.")


def resolve_by_folder_names(known_paths: Sequence[str], cwd: str) -> Resolution:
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
    if best.score >= _MIN_HIGH_CONFIDENCE_SCORE and not is_tied:
        confidence = "high"
    elif best.score >= _MIN_MEDIUM_CONFIDENCE_SCORE:
        confidence = "medium"
    elif best.score > 0:
        confidence = "low"
    else:
        confidence = "very_low"
    return Resolution(
        resolved_scope=best.scope, confidence=confidence, candidates=candidates, signals=[signal]
    )


def _points(path: str, folders: list[str]) -> dict[str, int]:
    """Return a scope's points for a folder, by signal. The result is empty if nothing matches."""
    level, name = scope_paths.leaf(path)
    project_points = _project_points(path, folders)
    if level == "repo" and folders and folders[-1] == name:
        return {"repo": _REPO_POINTS, **project_points, "specificity": _SPECIFICITY_POINTS}
    if level == "project" and project_points:
        return {**project_points, "project": _PROJECT_POINTS}
    return {}


def _project_points(path: str, folders: list[str]) -> dict[str, int]:
    """Give points if the scope's project names are consecutive folders in the working directory.

    For example, `global/project:acme/project:web` matches `/src/acme/web` and `/src/acme/web/api`.
    """
    projects = re.findall("/project:([^/]+)", path)
    if not projects:
        return {}
    nesting_points = len(projects) - 1
    for levels_up in range(len(folders)):
        ancestor = folders[: len(folders) - levels_up]
        ends_with_projects = ancestor[-len(projects) :] == projects
        if not ends_with_projects:
            continue
        if levels_up == 0:
            return {"project_cwd": _PROJECT_IS_THE_FOLDER_POINTS + nesting_points}
        signal = "project_parent" if levels_up == 1 else "project_ancestor"
        return {signal: _PROJECT_IS_ABOVE_POINTS - levels_up + nesting_points}
    return {}
