"""Recognise the parts of a shell command that test, build or lint."""

import posixpath
import re
from typing import NamedTuple

# Everything up to a `;`, `&`, `|` or line end that is outside quotes and is not part of `2>&1`.
_SEGMENT = re.compile(r"""(?:"[^"]*"|'[^']*'|\d?>&\d|[^;&|\n])+""")
# Such as ` > out.txt` or ` 2>&1`.
_REDIRECTION = re.compile(r"(?<!\s)\s++\d?[<>]+\s*&?\S+")
_CD_COMMAND = re.compile(r"\(?\s*cd\s+(?P<path>.+)")

# What may stand before the program that does the work.
_WRAPPERS = re.compile(
    r"""
    (?:
        [({]\s*                                           # a subshell or a group
      | \w+=\S*\s+                                        # CI=true
      | (?:time|env|sudo|npx|bunx|uvx|timeout\s+\w+)\s+
      | (?:uv|poetry|pipenv|pdm|hatch|bundle|pnpm)\s+(?:run|exec)\s+(?:--\S+\s+)*
        # Only before a known tool: `pnpm run test` is a check in itself.
        (?=[\w./-]*(?:pytest|python|ruff|mypy|rspec|rubocop|rails|tsc|jest|vitest|eslint|playwright))
      | (?:\S*/)?python[\d.]*\s+-m\s+                     # python3 -m
    )*
    (?:\S*/)?                                             # the program's folder
    """,
    re.VERBOSE,
)
_CHECK = re.compile(
    r"""
    (?:
        # A program that is a check.
        pytest|unittest|tox|nox|mypy|pyright|flake8|pylint|ruff(?:\s+check|\s+format\s+--check)
      | tsc|jest|vitest|mocha|eslint|biome|golangci-lint|rspec|rubocop|phpunit|phpstan|ctest
      | shellcheck|xcodebuild|pre-commit\s+run|node\s+--test|manage\.py\s+test
        # A subcommand, as in `cargo clippy`.
      | (?:go|cargo|dotnet|swift|mix|rails|playwright|flutter|dart|deno|bazel|zig|next)\s+
        (?:test|build|vet|check|clippy|nextest|lint|analyze)
        # A task runner, its flags, and a task such as `test:unit`. `npm ci` only installs.
      | (?:npm|pnpm|yarn|bun|make|just|mise|task|turbo|nx|mvnw?|gradlew?|rake|composer)\s+
        (?:-\S+\s+(?:[^\s-]\S*\s+)??)*(?:run\s+)?(?!ci\b)
        [\w:.-]*?(?<![a-z])(?:test|spec|lint|check|typecheck|build|verify|ci|e2e)[\w:.-]*
        # A script, such as run_tests.sh.
      | (?:run[_-])?(?:test|check)s?[\w-]*\.sh
    )
    (?![\w./-])
    """,
    re.VERBOSE,
)
_TEST_WORDS = ("test", "spec", "jest", "mocha", "tox", "nox", "unit", "e2e")
_INFO_FLAGS = frozenset({"--version", "--help"})
_WHOLE_PROJECT_TARGETS = frozenset({".", "./..."})


class CheckCall(NamedTuple):
    """One run of a test, a build or a linter."""

    command: str
    # `go test` in `go test -v ./...`
    runner: str
    # What narrows the run: paths and patterns, but not flags.
    targets: frozenset[str]
    # The last part of the path in an earlier `cd` on the same line, or None.
    folder: str | None
    # Where those `cd`s lead, from the folder in which the line starts.
    path: str = ""

    @property
    def runs_tests(self) -> bool:
        return any(word in self.runner for word in _TEST_WORDS)

    def covers(self, other: "CheckCall") -> bool:
        """Say whether this run includes the other.

        `pytest tests` covers `pytest tests/a.py`, and `pytest` covers both.
        """
        if self.runner != other.runner:
            return False
        are_both_known = self.folder is not None and other.folder is not None
        if are_both_known and self.folder != other.folder:
            return False
        if not self.targets:
            return True
        matching = {target for target in self.targets if other._has_target_under(target)}
        # An extra path runs more tests, but an extra pattern runs fewer:
        # `pytest a/ b/` covers `pytest a/`, but `pytest a/ -k slow` does not.
        others_are_paths = all("/" in target for target in self.targets - matching)
        return bool(matching) and others_are_paths

    def _has_target_under(self, prefix: str) -> bool:
        return any(target.startswith(prefix) for target in self.targets)


def segments(command: str) -> list[str]:
    """Split a line of `&&`, `;` and pipes into its simple commands."""
    stripped = [segment.strip() for segment in _SEGMENT.findall(command)]
    return [segment for segment in stripped if segment]


def checks_in(command: str) -> list[CheckCall]:
    """Find the tests, builds and linters that a line of shell runs."""
    calls = []
    folder = None
    path = ""
    for segment in segments(command):
        # Also drop the bracket that closes a subshell or a group.
        simple_command = _REDIRECTION.sub("", segment).rstrip(" )}")
        if change := _CD_COMMAND.match(simple_command):
            destination = change["path"].strip("'\"")
            folder = destination.strip("/").split("/")[-1]
            path = posixpath.join(path, destination)
        if call := _as_check(simple_command, folder):
            calls.append(call._replace(path=path))
    return calls


def _as_check(command: str, folder: str | None) -> CheckCall | None:
    wrappers = _WRAPPERS.match(command)
    check = _CHECK.match(command, wrappers.end() if wrappers else 0)
    if check is None:
        return None
    arguments = command[check.end() :].split()
    if _INFO_FLAGS.intersection(arguments):
        return None
    targets = frozenset(word for word in arguments if not word.startswith("-"))
    # `npm run test` and `npm test` are one runner.
    runner = " ".join(word for word in check.group().split() if word != "run")
    return CheckCall(command, runner, targets - _WHOLE_PROJECT_TARGETS, folder)
