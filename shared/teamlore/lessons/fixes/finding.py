"""Follow each error of a failed command to the run that passed, and say what was done in between.

A fix depends only on the `SPAN` turns before its passing run, and on the turn after it. So it is
the same wherever the jobs that read a conversation begin and end.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from teamlore.common import facts
from teamlore.common.facts import CommandError, CommandRun
from teamlore.common.signatures import (
    LINT_PREFIX,
    MAX_CHARS,
    MAX_SIGNATURES,
    TEST_PREFIX,
    UNFORMATTED,
    digest_of,
)
from teamlore.common.text import one_line
from teamlore.evidence.models import Event, EventRole
from teamlore.lessons.fixes import commands, explanations
from teamlore.lessons.models import Fix
from teamlore.review import risks

SPAN = 60

# After more prompts than this, the work has moved on.
_MAX_PROMPTS = 2
# A corrected command comes within this many commands of the one that failed.
_MAX_TRIES = 3
# With more changes than this, and no word on them, nobody can tell which was the fix.
_MAX_FILES = 3
_MAX_REMEDIES = 3
_MAX_COMMAND_CHARS = 400

# Errors that have another cause each time.
_NEVER_THE_SAME = re.compile(
    r"(?i)^CONFLICT|could not apply|\bHTTP (?:4(?!0[13])|5)\d\d|failed to parse|syntax ?error"
    r"|IndentationError|^expected .*found|unexpected (?:token|EOF|end)|pathspec|unknown revision"
)
# Errors for which an edit mends one slip. A command that mends one has repaired the set-up.
_SLIP = re.compile(
    rf"(?i)^{TEST_PREFIX}|assert|^expect\(|and not used|not assignable|mismatched types"
    r"|NoneType|NullPointer|nil pointer|of (?:undefined|null)|undefined is not"
    r"|out of (?:range|bounds)"
)
_SETTINGS_FILE = re.compile(r"(?:^|/)\.[^/]+$|\.(?:toml|ya?ml|jsonc?|cfg|ini|xml)$|\.config\.\w+$")


class _Run(NamedTuple):
    position: int
    fact: CommandRun


class _Episode(NamedTuple):
    """Where one error was first and last seen, where it was gone, and where its command passed."""

    error: CommandError
    first: _Run
    last: _Run
    gone: _Run
    passed: _Run


def fixes_in(turns: Sequence[Event]) -> list[Fix]:
    """List the fixes in consecutive turns of one conversation that may help in another."""
    runs = _runs_in(turns)
    fixes = [_describe(episode, turns, runs) for episode in _episodes(runs)]
    return [fix for fix in fixes if fix and _carries_over(fix)]


def turn_that_passed(error: CommandError, turns: Sequence[Event]) -> Event | None:
    """Find the turn in which a command passed. It failed with this error in the first turn."""
    failed, *later = _runs_in(turns)
    episode = _follow(error, failed, later)
    return turns[episode.passed.position] if episode else None


def _runs_in(turns: Sequence[Event]) -> list[_Run]:
    return [
        _Run(position, _bounded(fact))
        for position, turn in enumerate(turns)
        if isinstance(fact := facts.fact_in(turn.details), CommandRun)
    ]


def _bounded(run: CommandRun) -> CommandRun:
    """Cut a fact to the size that a reader gives it, since any caller can append one."""
    errors = [
        CommandError(
            signature=one_line(error.signature, MAX_CHARS), text=one_line(error.text, 2 * MAX_CHARS)
        )
        for error in run.errors[:MAX_SIGNATURES]
    ]
    command = one_line(run.command, _MAX_COMMAND_CHARS)
    return CommandRun(command=command, outcome=run.outcome, errors=errors)


def _episodes(runs: Sequence[_Run]) -> Iterator[_Episode]:
    episodes: dict[tuple[int, str], _Episode] = {}
    for index, run in enumerate(runs):
        later = runs[index + 1 : index + 1 + SPAN]
        later = [other for other in later if other.position <= run.position + SPAN]
        for error in run.fact.errors:
            if episode := _follow(error, run, later):
                key = (episode.passed.position, error.signature)
                first = episodes[key].first if key in episodes else run
                episodes[key] = episode._replace(first=first)
    yield from episodes.values()


def _follow(error: CommandError, failed: _Run, later: Sequence[_Run]) -> _Episode | None:
    gone = None
    for tries, run in enumerate(later):
        is_rerun = commands.reruns(run.fact.command, failed.fact.command, error)
        if run.fact.outcome == "passed":
            is_corrected = tries < _MAX_TRIES and _correction(error, failed, run)
            if is_rerun or is_corrected:
                return _Episode(error, failed, failed, gone or run, run)
        elif is_rerun and run.fact.errors and gone is None and not _shows(run, error):
            gone = run
    return None


def _shows(run: _Run, error: CommandError) -> bool:
    return any(other.signature == error.signature for other in run.fact.errors)


def _correction(error: CommandError, failed: _Run, later: _Run) -> tuple[str, str] | None:
    if error.signature.startswith(LINT_PREFIX):
        # To skip a linter is no fix.
        return None
    return commands.correction(later.fact.command, failed.fact.command, error)


def _describe(episode: _Episode, turns: Sequence[Event], runs: Sequence[_Run]) -> Fix | None:
    error, first, last, gone, passed = episode
    between = turns[last.position + 1 : gone.position]
    if sum(turn.role == EventRole.USER for turn in between) > _MAX_PROMPTS:
        return None

    runs_between = [run for run in runs if last.position < run.position <= gone.position]
    files = _files_changed(between)
    is_edit = bool(files) or any(commands.edits_in_place(run.fact.command) for run in runs_between)
    remedies = _remedies(episode, runs_between, is_edit)
    correction = None if is_edit else _correction(error, last, passed)
    if not correction and not commands.reruns(passed.fact.command, last.fact.command, error):
        return None
    command, replacement = correction or (commands.failed_part(last.fact.command, error), None)

    attempts = [run for run in runs if first.position <= run.position <= last.position]
    others = _other_errors(error, attempts)
    if error.signature == UNFORMATTED and remedies:
        # A formatter needs no explanation, and the edits were for other errors.
        files = []
        is_edit = False
        explanation = None
    else:
        after = turns[passed.position + 1 : passed.position + 2]
        said = [*_since_last_objection(between), *filter(explanations.looks_back, after)]
        explanation = explanations.explain(error, others, said)

    if explanation is None and (len(files) > _MAX_FILES or (files and others)):
        return None
    if not (files or remedies or replacement or (is_edit and explanation)):
        # It passed by itself.
        return None

    passing_turn = turns[passed.position]
    return Fix(
        session_id=passing_turn.session_id,
        seq=passing_turn.seq,
        signature_digest=digest_of(error.signature),
        failed_seq=turns[last.position].seq,
        explained_seq=explanation.seq if explanation else None,
        signature=error.signature,
        error=error.text,
        command=command,
        replacement=replacement,
        files=files[:_MAX_FILES],
        remedies=remedies,
        explanation=explanation.text if explanation else None,
        is_edit=is_edit,
        is_explained=bool(explanation and explanation.is_on_topic and explanation.has_remedy),
        author=passing_turn.author,
        at=passing_turn.created_at,
    )


def _since_last_objection(turns: Sequence[Event]) -> Sequence[Event]:
    """Leave out what the assistant meant to do before the person stopped or refused it."""
    start = 0
    for position, turn in enumerate(turns):
        fact = facts.fact_in(turn.details)
        is_refusal = isinstance(fact, facts.Answered) and fact.answer.startswith("no.")
        if is_refusal or isinstance(fact, facts.Stopped):
            start = position
    return turns[start:]


def _files_changed(turns: Sequence[Event]) -> list[str]:
    changes = [facts.fact_in(turn.details) for turn in turns]
    paths = [change.path for change in changes if isinstance(change, facts.FileChanged)]
    return [one_line(path, MAX_CHARS) for path in dict.fromkeys(paths)]


def _remedies(episode: _Episode, runs: Sequence[_Run], is_edit: bool) -> list[str]:
    """List the commands that may have fixed the error, of those up to the run that lacked it."""
    signature = episode.error.signature
    failed = episode.last.fact.command
    # What the failed line ran already did not help.
    tried = commands.main_parts(failed)
    parts = [
        part
        for run in runs
        if run.fact.outcome != "failed" or run is episode.gone
        for part in commands.remedies_in(run.fact.command)
        if part not in tried and not commands.correction(part, failed, episode.error)
    ]
    is_lint = signature.startswith(LINT_PREFIX)
    if is_lint and is_edit and signature != UNFORMATTED:
        return []
    # A formatter mends only what a linter reports, and no other command does.
    fitting = [part for part in parts if commands.rewrites_code(part) == is_lint]
    return list(dict.fromkeys(fitting))[-_MAX_REMEDIES:]


def _other_errors(error: CommandError, runs: Sequence[_Run]) -> list[CommandError]:
    """List the linter's other rules that failed beside this error. Other errors share a cause."""
    if not error.signature.startswith(LINT_PREFIX):
        return []
    return [
        other
        for run in runs
        for other in run.fact.errors
        if other.signature not in (error.signature, UNFORMATTED)
    ]


def _carries_over(fix: Fix) -> bool:
    ways_out = [fix.replacement or "", *fix.remedies]
    if _NEVER_THE_SAME.search(fix.signature) or any(map(commands.overrides_a_guard, ways_out)):
        return False
    if risks.reads_as_an_order([fix.error, fix.command, *fix.files, *ways_out]):
        return False
    if not fix.is_edit:
        return True
    if not fix.signature.startswith(LINT_PREFIX):
        return not _SLIP.search(fix.signature)
    # A rule is broken in another place each time. So only settings are worth naming without a word.
    return fix.explanation is not None or any(map(_SETTINGS_FILE.search, fix.files))
