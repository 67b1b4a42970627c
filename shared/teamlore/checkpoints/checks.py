"""Work out which runs of tests, builds and linters still say something about the code."""

import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from teamlore.checkpoints.handoff import Check
from teamlore.common.shell import CheckCall, checks_in

Kind = Literal["test", "lint", "build", "everything"]

_BUILDS = re.compile(r"build|tsc|typecheck|cargo check")
_CHECKS_EVERYTHING = re.compile(r" (?:ci|check|verify)(?:[:-]all)?$")
# A task runner may run any tool. A package manager runs only those of its own language.
_TASK_RUNNER = re.compile(r"(?:make|just|mise|task|bazel|pre-commit)\b|\S+\.sh$")
_JAVASCRIPT = re.compile(
    r"(?:npm|pnpm|yarn|bun|turbo|nx|tsc|jest|vitest|mocha|eslint|biome|playwright|next|node)\b"
)
_LANGUAGES = (
    _JAVASCRIPT,
    re.compile(r"(?:pytest|unittest|tox|nox|manage\.py)\b"),
    re.compile(r"(?:go|golangci-lint)\b"),
    re.compile(r"(?:rake|rails|rspec|rubocop)\b"),
)
# Tests that a plain run usually leaves out, and a run that usually has them.
_SEPARATE_SUITE = re.compile(r"integration|e2e|playwright|--?(?:tags|features)[= ]")
_EVERY_SUITE = re.compile(r"[ :_-](?:ci|all)$")
# Such a flag narrows a run, as in `-run=TestCart` and `--filter=web`.
_NARROWING_FLAG = re.compile(r"\s--?(?:run|k|t|filter|grep|workspace|package|project)=")


class Run(NamedTuple):
    """One test, build or lint of a command, and the folder that it ran in."""

    call: CheckCall
    # From the repo's root, which is "". Of an absolute path only the end is known, as in "…/web".
    folder: str

    @property
    def kind(self) -> Kind:
        runner = self.call.runner
        if self.call.runs_tests:
            return "test"
        if _BUILDS.search(runner):
            return "build"
        if _is_task(runner) and _CHECKS_EVERYTHING.search(runner):
            return "everything"
        return "lint"


def runs_in(command: str, start_folder: str = "") -> list[Run]:
    """List the checks that a line of shell runs, if it starts in that folder of the repo."""
    return [Run(call, _folder_of(call, start_folder)) for call in checks_in(command)]


def command_for(runs: Sequence[Run]) -> str:
    """Write a command that runs these checks, and nothing else."""
    commands = [run.call.command for run in runs]
    if folder := runs[0].folder:
        commands.insert(0, f'cd "{folder}"' if " " in folder else f"cd {folder}")
    return " && ".join(commands)


def standing(oldest_first: Sequence[Check]) -> list[Check]:
    """Leave out each check that was run again, or that a later and wider run has passed."""
    kept = []
    for position, check in enumerate(oldest_first):
        later_checks = oldest_first[position + 1 :]
        runs = runs_of(check)
        open_runs = [run for run in runs if not _is_replaced(run, later_checks)]
        if len(open_runs) == len(runs):
            kept.append(check)
        elif open_runs:
            # If the line failed, the part that has run again may have been the cause.
            outcome = "unknown" if check.outcome == "failed" else check.outcome
            kept.append(Check(command=command_for(open_runs), outcome=outcome, seq=check.seq))
    return kept


def runs_of(check: Check) -> tuple[Run, ...]:
    return _stored_runs(check.command)


def may_share_a_folder(one: Run, other: Run) -> bool:
    return _includes_folder(one.folder, other.folder) or _includes_folder(other.folder, one.folder)


@lru_cache(maxsize=1_024)
def _stored_runs(command: str) -> tuple[Run, ...]:
    return tuple(runs_in(command))


def _folder_of(call: CheckCall, start_folder: str) -> str:
    path = posixpath.normpath(posixpath.join(start_folder, call.path))
    if path.startswith(("/", "~", "$", "..")):
        return f"…/{posixpath.basename(path)}"
    return "" if path == "." else path


def _is_replaced(run: Run, later_checks: Sequence[Check]) -> bool:
    for check in later_checks:
        for later in runs_of(check):
            if _covers(later, run) and _covers(run, later):
                return True
            if check.outcome == "passed" and (_covers(later, run) or _is_wider(later, run)):
                return True
    return False


def _covers(later: Run, earlier: Run) -> bool:
    """Say whether a run of the same tool includes the earlier one."""
    if _SEPARATE_SUITE.search(earlier.call.command) and not _has_separate_suites(later):
        return False
    if _NARROWING_FLAG.search(later.call.command) and later.call.command != earlier.call.command:
        return False
    in_same_folder = _includes_folder(later.folder, earlier.folder)
    return in_same_folder and later.call._replace(folder=None).covers(earlier.call)


def _is_wider(later: Run, earlier: Run) -> bool:
    """Say whether another tool's run of the whole project includes it, as `make test` does."""
    is_narrowed = later.call.targets or _NARROWING_FLAG.search(later.call.command)
    if is_narrowed or not _includes_folder(later.folder, earlier.folder):
        return False
    if not _may_run_the_same_tool(later.call.runner, earlier.call.runner):
        return False
    if earlier.kind == "build":
        # Tests cannot pass on code that does not compile. Bundling is another matter.
        compiles_to_test = not _JAVASCRIPT.match(earlier.call.runner)
        return later.kind in ("build", "everything") or (later.kind == "test" and compiles_to_test)
    if later.kind not in (earlier.kind, "everything"):
        return False
    if earlier.kind == "lint":
        # Two linters find different faults.
        return _is_task(later.call.runner)
    if _SEPARATE_SUITE.search(earlier.call.command):
        return _has_separate_suites(later)
    return not _SEPARATE_SUITE.search(later.call.runner)


def _has_separate_suites(run: Run) -> bool:
    return bool(_SEPARATE_SUITE.search(run.call.command) or _EVERY_SUITE.search(run.call.runner))


def _is_task(runner: str) -> bool:
    return bool(_TASK_RUNNER.match(runner)) or runner.startswith(("npm", "pnpm", "yarn", "bun"))


def _may_run_the_same_tool(one: str, other: str) -> bool:
    if _TASK_RUNNER.match(one) or _TASK_RUNNER.match(other) or one.split()[0] == other.split()[0]:
        return True
    return any(language.match(one) and language.match(other) for language in _LANGUAGES)


def _includes_folder(outer: str, inner: str) -> bool:
    if not outer or f"{inner}/".startswith(f"{outer}/"):
        return True
    # An absolute path may be the root, or the other folder.
    if outer.startswith("…"):
        return not inner or posixpath.basename(inner) == posixpath.basename(outer)
    return inner.startswith("…") and posixpath.basename(inner) == posixpath.basename(outer)
