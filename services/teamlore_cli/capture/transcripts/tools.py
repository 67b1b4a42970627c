"""Reduce tool calls to short facts. Output is looked at here and never kept."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from teamlore.common import facts
from teamlore.common.redaction import redact
from teamlore.common.shell import checks_in, segments
from teamlore.common.text import one_line, printable, storable
from teamlore_cli.capture.transcripts.records import as_objects, as_text

_COMMAND_CHARS = 400
_OUTPUT_EDGE_CHARS = 20_000
_MOST_STEPS = 100

_HEREDOC = re.compile(
    r"""(?<!<)<<-?[ \t]*['"]?([A-Za-z_]\w*)['"]?([^\n]*)\n.*?(?:^[ \t]*\1\b|\Z)""", re.S | re.M
)
_WRITES_FILE = re.compile(r"""^cat\s+(?:<<…\s*)?>>?\s*['"]?([\w./@+-]+)""")
_PATCHED_FILE = re.compile(r"^\*\*\* (Add File|Update File|Delete File|Move to): (.+)$", re.M)
_PATCH_ACTIONS: dict[str, facts.FileAction] = {"Add File": "created", "Delete File": "deleted"}
_FAILURE = re.compile(
    r"^(?:--- FAIL|FAIL(?:ED)?\b|ERROR\b|error(?:\[E\d+\]|:)|panic:|npm (?:ERR!|error)"
    r"|Traceback \(|make.{0,8}: \*\*\*|\S+:\d+(?::\d+)?: error)"
    r"|\b[1-9]\d* (?:failed|failing|failures?|errors?)\b"
    r"|error TS\d+|Failed to compile|BUILD FAIL|command not found",
    re.M,
)
_SUCCESS = re.compile(
    r"^(?:ok|OK|PASS|Success)\b|\b\d+ pass(?:ed|ing)\b|\b0 (?:issues|errors|failures|problems)\b"
    r"|All checks passed|(?i:compiled successfully|build success|built in )"
    r"|test result: ok|Finished ",
    re.M,
)
_COMMIT_MADE = re.compile(r"^\[(?:.+ )?([0-9a-f]{7,40})\] (.*)", re.M)
_COMMIT_ID = re.compile(r"[0-9a-f]{7,64}")
_PULL_REQUEST = re.compile(r"https://[\w.-]+/[\w./-]+/(?:pull|merge_requests)/\d+")
_TITLE = re.compile(r"""(?:--title|-t)[ =](["'])(.+?)(?:\1|…)""")
_SWITCHED = re.compile(r"^Switched to (?:a new )?branch '([^'\s]{1,200})'", re.M)


def brief(value: object, limit: int) -> str:
    # Redacted before it is cut: half a secret no longer looks like one.
    return one_line(redact(storable(as_text(value))), limit)


def command_fact(command: str) -> facts.CommandRun:
    """The command without the files and messages that it carries as here-documents."""
    bare = _HEREDOC.sub(lambda found: f"<<…{found[2] or ''}", command[:200_000])
    lines = [line.strip() for line in bare.replace("\\\n", " ").splitlines()]
    line = "; ".join(line for line in lines if line and not line.startswith("#"))
    shown = brief(line, _COMMAND_CHARS)
    # What a long line checks or commits matters more than how it begins.
    if shown.endswith("…") and len(line) > _COMMAND_CHARS:
        telling = [part for part in segments(line) if checks_in(part) or "git commit" in part]
        if telling and not all(part[:40] in shown for part in telling):
            shown = brief("…; " + " && ".join(brief(part, 150) for part in telling), _COMMAND_CHARS)
    return facts.CommandRun(command=shown)


def file_fact(path: object, root: str | None, action: facts.FileAction) -> facts.FileChanged:
    """Paths inside the session's folder become relative, so that they hold on any machine."""
    shown = brief(path, 500).replace("\\", "/")
    if root and PurePosixPath(shown).is_relative_to(root := root.replace("\\", "/")):
        shown = str(PurePosixPath(shown).relative_to(root))
    return facts.FileChanged(path=shown, action=action)


def patch_facts(patch: str, root: str | None) -> list[facts.Fact]:
    return [
        file_fact(path, root, _PATCH_ACTIONS.get(verb, "edited"))
        for verb, path in _PATCHED_FILE.findall(patch)
    ]


def plan_fact(steps: object, text_field: str) -> facts.PlanSet:
    return facts.PlanSet(
        steps=[
            facts.PlanStep(
                text=brief(step.get(text_field), 300), status=step_status(step.get("status"))
            )
            for step in as_objects(steps)[:_MOST_STEPS]
            if as_text(step.get(text_field))
        ]
    )


def step_status(status: object) -> facts.StepStatus:
    if status in ("completed", "cancelled", "deleted"):
        return "completed"
    return "in_progress" if status == "in_progress" else "pending"


def settle(planned: Iterable[facts.Fact], succeeded: bool | None, output: str) -> list[facts.Fact]:
    """The facts of a call once its result is known. `succeeded` is None if nothing says."""
    if len(output) > 2 * _OUTPUT_EDGE_CHARS:
        output = f"{output[:_OUTPUT_EDGE_CHARS]}\n{output[-_OUTPUT_EDGE_CHARS:]}"
    settled: list[facts.Fact] = []
    for fact in planned:
        if isinstance(fact, facts.CommandRun):
            settled += _command_facts(fact.command, succeeded, printable(output))
        elif succeeded is not False:
            settled.append(fact)
    return settled


def head_commit(fact: facts.Fact, output: str) -> str | None:
    asked = isinstance(fact, facts.CommandRun) and re.fullmatch(
        r"git rev-parse (?:--short )?HEAD", fact.command
    )
    return output.strip() if asked and _COMMIT_ID.fullmatch(output.strip()) else None


def branch_switched_to(command: str, output: str) -> str | None:
    switches = re.search(r"\bgit (?:checkout|switch)\b", command)
    return next(reversed(_SWITCHED.findall(output)), None) if switches else None


def _command_facts(command: str, succeeded: bool | None, output: str) -> list[facts.Fact]:
    found: list[facts.Fact] = [
        facts.CommandRun(command=command, outcome=_outcome(command, succeeded, output))
    ]
    if succeeded and (written := _WRITES_FILE.match(command)):
        found.append(file_fact(written[1], None, "edited"))
    if re.search(r"\bgit\b.*\bcommit\b", command):
        found += (
            facts.Committed(hash=commit, subject=brief(subject, 200))
            for commit, subject in _COMMIT_MADE.findall(output)[:5]
        )
    if re.search(r"\b(?:gh pr|glab mr) create\b", command) and (
        url := _PULL_REQUEST.search(output)
    ):
        title = _TITLE.search(command)
        found.append(facts.PullRequestOpened(url=url[0], title=title[2] if title else ""))
    return found


def _outcome(command: str, succeeded: bool | None, output: str) -> facts.Outcome:
    checks = checks_in(command)
    # In `pytest | tail`, or when `pytest && git push` fails, the status may not be the tests'.
    rest = command.partition(checks[0].command)[2] if checks else ""
    masked = re.search(r"[|;]", rest) or (
        succeeded is False and "&&" in rest and not checks_in(segments(command)[-1])
    )
    if succeeded is not None and not masked:
        return "passed" if succeeded else "failed"
    if not checks:
        return "unknown"
    if _FAILURE.search(output):
        return "failed"
    return "passed" if _SUCCESS.search(output) or (succeeded and not output.strip()) else "unknown"
