"""Work out a tool call's outcome from its result. Of the output, only a few errors are stored."""

import re
from collections.abc import Iterable

from teamlore.common import error_lines, facts, signatures
from teamlore.common.facts import Fact
from teamlore.common.shell import checks_in, segments
from teamlore.common.text import printable
from teamlore_cli.capture.transcripts.tools import brief, file_fact

_MAX_COMMITS = 5
_SUBJECT_CHARS = 200

# What test runners, compilers and linters print.
_FAILURE = re.compile(
    r"^(?:--- FAIL|FAIL(?:ED)?\b|ERROR\b|error(?:\[E\d+\]|:)|panic:|npm (?:ERR!|error)"
    r"|Traceback \(|make.{0,8}: \*\*\*|\S+:\d+(?::\d+)?: error)"
    r"|\b[1-9]\d* (?:failed|failing|failures?|errors?)\b"
    r"|error TS\d+|Failed to compile|BUILD FAIL|command not found",
    re.MULTILINE,
)
_SUCCESS = re.compile(
    r"^(?:ok|OK|PASS|Success)\b|\b\d+ pass(?:ed|ing)\b|\b0 (?:issues|errors|failures|problems)\b"
    r"|All checks passed|(?i:compiled successfully|build success|built in )"
    r"|test result: ok|Finished ",
    re.MULTILINE,
)

# As in `cat > notes.md` or `cat <<… >> notes.md`.
_WRITES_FILE = re.compile(r"""^cat\s+(?:<<…\s*)?>>?\s*['"]?(?P<path>[\w./@+-]+)""")

_GIT_COMMIT_COMMAND = re.compile(r"^(?>.*?\bgit\b).*\bcommit\b", re.MULTILINE)
# As in `[main 1a2b3c4] Fix the login`.
_GIT_COMMIT_OUTPUT = re.compile(r"^\[(?:.+ )?([0-9a-f]{7,40})\] (.*)", re.MULTILINE)
_ASKS_FOR_HEAD = re.compile(r"git rev-parse (?:--short )?HEAD")
_COMMIT_ID = re.compile(r"[0-9a-f]{7,64}")

_OPENS_PULL_REQUEST = re.compile(r"\b(?:gh pr|glab mr) create\b")
_PULL_REQUEST_URL = re.compile(r"https://[\w.-]+/[\w./-]+/(?:pull|merge_requests)/\d+")
# As in `--title "Fix the login"`. A command that was shortened may lack the closing quote.
_TITLE_OPTION = re.compile(
    r"""(?:--title|-t)[ =](?:"(?P<double>(?:\\.|[^"\\…])+)|'(?P<single>(?:'\\''|[^'…])+))"""
)
_ESCAPED_IN_DOUBLE_QUOTES = re.compile(r"""\\(["\\$`])""")

_PIPED_TO_SEARCH = re.compile(r"\|&?\s*(?:[ef]?grep|rg)\b")

_SWITCHES_BRANCH = re.compile(r"\bgit (?:checkout|switch)\b")
_SWITCHED_TO = re.compile(r"^Switched to (?:a new )?branch '([^'\s]{1,200})'", re.MULTILINE)


def settle(expected: Iterable[Fact], succeeded: bool | None, output: str) -> list[Fact]:
    """Return the facts of a call that has ended. `succeeded` is None if that is unknown."""
    output = signatures.edges_of(output)
    settled: list[Fact] = []
    for fact in expected:
        if isinstance(fact, facts.CommandRun):
            settled += _command_facts(fact, succeeded, printable(output))
        elif succeeded is not False:
            # Other facts, such as an edit, hold unless the call is known to have failed.
            settled.append(fact)
    return settled


def head_commit(fact: Fact, output: str) -> str | None:
    """Return the checkout's commit, if the fact is a run of `git rev-parse HEAD`."""
    if not isinstance(fact, facts.CommandRun) or not _ASKS_FOR_HEAD.fullmatch(fact.command):
        return None
    commit = output.strip()
    return commit if _COMMIT_ID.fullmatch(commit) else None


def branch_switched_to(command: str, output: str) -> str | None:
    if not _SWITCHES_BRANCH.search(command):
        return None
    branches: list[str] = _SWITCHED_TO.findall(output)
    return branches[-1] if branches else None


def _command_facts(run: facts.CommandRun, succeeded: bool | None, output: str) -> list[Fact]:
    command = run.command
    outcome = _outcome(command, succeeded, output)
    errors = _errors_in(output) if outcome == "failed" else []
    command_facts: list[Fact] = [facts.CommandRun(command=command, outcome=outcome, errors=errors)]

    written_file = _WRITES_FILE.match(command)
    if succeeded and written_file:
        path = written_file["path"]
        command_facts.append(file_fact(path, cwd=None, action="edited", written=run.written))
    if _GIT_COMMIT_COMMAND.search(command):
        command_facts += _commits_made(output)
    if pull_request := _pull_request_opened(command, output):
        command_facts.append(pull_request)
    return command_facts


def _errors_in(output: str) -> list[facts.CommandError]:
    return [
        facts.CommandError(signature=error.signature, text=error.text)
        for error in signatures.errors_in(output)
    ]


def _commits_made(output: str) -> list[facts.Committed]:
    return [
        facts.Committed(hash=commit, subject=brief(subject, _SUBJECT_CHARS))
        for commit, subject in _GIT_COMMIT_OUTPUT.findall(output)[:_MAX_COMMITS]
    ]


def _pull_request_opened(command: str, output: str) -> facts.PullRequestOpened | None:
    if not _OPENS_PULL_REQUEST.search(command):
        return None
    url = _PULL_REQUEST_URL.search(output)
    if url is None:
        return None
    return facts.PullRequestOpened(url=url[0], title=_title_in(command))


def _title_in(command: str) -> str:
    option = _TITLE_OPTION.search(command)
    if option is None:
        return ""
    if option["single"]:
        return option["single"].replace("'\\''", "'")
    return _ESCAPED_IN_DOUBLE_QUOTES.sub(r"\1", option["double"])


def _outcome(command: str, succeeded: bool | None, output: str) -> facts.Outcome:
    """Judge a command by its exit status, or by its output if that may hide a check's status.

    A check is a run of tests, a linter or a build.
    """
    checks = checks_in(command)
    if not checks:
        return _outcome_by_status(succeeded)
    _, _, after_check = command.partition(checks[0].command)
    if succeeded is not None and not _hides_status(command, after_check, succeeded):
        return _outcome_by_status(succeeded)

    if _FAILURE.search(output) or _reports_faulty_code(output):
        return "failed"
    if _SUCCESS.search(output):
        return "passed"
    # After `| grep`, silence means only that nothing matched.
    if succeeded and not output.strip() and not _PIPED_TO_SEARCH.search(after_check):
        return "passed"
    return "unknown"


def _reports_faulty_code(output: str) -> bool:
    kinds = {error.kind for error in signatures.errors_in(output)}
    return error_lines.LINT in kinds or error_lines.CODE in kinds


def _outcome_by_status(succeeded: bool | None) -> facts.Outcome:
    if succeeded is None:
        return "unknown"
    return "passed" if succeeded else "failed"


def _hides_status(command: str, after_check: str, succeeded: bool) -> bool:
    """Say whether the exit status may be that of something that ran after the first check."""
    # As in `pytest | tail`.
    if "|" in after_check or ";" in after_check:
        return True
    # As when `pytest && git push` fails.
    if not succeeded and "&&" in after_check:
        last_command = segments(command)[-1]
        return not checks_in(last_command)
    return False
