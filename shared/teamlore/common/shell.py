"""Recognise the parts of a shell command that test, build or lint."""

import re
from typing import NamedTuple

_SEGMENT = re.compile(r"""(?:"[^"]*"|'[^']*'|\d?>&\d|[^;&|\n])+""")
_REDIRECTION = re.compile(r"\s+\d?[<>]+\s*&?\S+")
_CHANGES_FOLDER = re.compile(r"\(?\s*cd\s+(.+)")
_WRAPPERS = re.compile(
    r"(?:[({]\s*|\w+=\S*\s+|(?:time|env|sudo|npx|bunx|uvx|timeout\s+\w+)\s+"
    r"|(?:uv|poetry|pipenv|pdm|hatch|bundle|pnpm)\s+(?:run|exec)\s+(?:--\S+\s+)*(?=[\w./-]*(?:"
    r"pytest|python|ruff|mypy|rspec|rubocop|rails|tsc|jest|vitest|eslint|playwright))"
    r"|(?:\S*/)?python[\d.]*\s+-m\s+)*(?:\S*/)?"
)
_TASK = r"[\w:.-]*?(?<![a-z])(?:test|spec|lint|check|typecheck|build|verify|ci|e2e)[\w:.-]*"
_CHECK = re.compile(
    r"(?:pytest|unittest|tox|nox|mypy|pyright|flake8|pylint|ruff(?:\s+check|\s+format\s+--check)"
    r"|tsc|jest|vitest|mocha|eslint|biome|golangci-lint|rspec|rubocop|phpunit|phpstan|ctest"
    r"|shellcheck|xcodebuild|pre-commit\s+run|node\s+--test|manage\.py\s+test"
    r"|(?:go|cargo|dotnet|swift|mix|rails|playwright|flutter|dart|deno|bazel|zig|next)\s+"
    r"(?:test|build|vet|check|clippy|nextest|lint|analyze)"
    r"|(?:npm|pnpm|yarn|bun|make|just|mise|task|turbo|nx|mvnw?|gradlew?|rake|composer)\s+"
    rf"(?:-\S+\s+(?:[^\s-]\S*\s+)??)*(?:run\s+)?(?!ci\b){_TASK}"
    r"|(?:run[_-])?(?:test|check)s?[\w-]*\.sh)(?![\w./-])"
)


class CheckCall(NamedTuple):
    command: str
    # `go test` in `go test -v ./...`
    runner: str
    # What narrows the run: paths and patterns, but not flags.
    targets: frozenset[str]
    # Known only if the line itself changes to it.
    folder: str | None

    def repeats(self, other: "CheckCall") -> bool:
        return self.covers(other) and other.covers(self)

    def covers(self, other: "CheckCall") -> bool:
        """`pytest tests` covers `pytest tests/a.py`, and `pytest` covers both."""
        same_place = None in (self.folder, other.folder) or self.folder == other.folder
        wider = not self.targets or (
            any(theirs.startswith(mine) for mine in self.targets for theirs in other.targets)
            and all(
                any(theirs.startswith(mine) for theirs in other.targets) or "/" in mine
                for mine in self.targets
            )
        )
        return self.runner == other.runner and same_place and wider


def segments(command: str) -> list[str]:
    """The simple commands in a line of `&&`, `;` and pipes."""
    return [part for found in _SEGMENT.findall(command) if (part := found.strip())]


def checks_in(command: str) -> list[CheckCall]:
    calls, folder = [], None
    for segment in segments(command):
        segment = _REDIRECTION.sub("", segment).rstrip(" )}")
        if moved := _CHANGES_FOLDER.match(segment):
            folder = moved[1].strip("'\"/").rpartition("/")[2]
        wrappers = _WRAPPERS.match(segment)
        check = _CHECK.match(segment, wrappers.end() if wrappers else 0)
        arguments = segment[check.end() :].split() if check else []
        if check and not {"--version", "--help"}.intersection(arguments):
            targets = {word for word in arguments if not word.startswith("-")} - {".", "./..."}
            runner = " ".join(word for word in check[0].split() if word != "run")
            calls.append(CheckCall(segment, runner, frozenset(targets), folder))
    return calls
