"""Say how a later command relates to one that failed."""

import re
from difflib import SequenceMatcher
from functools import lru_cache

from teamlore.common.facts import CommandError
from teamlore.common.shell import CheckCall, checks_in, segments
from teamlore.common.signatures import LINT_PREFIX, TEST_PREFIX, UNFORMATTED

_MIN_SIMILARITY = 0.5
_MAX_WORDS = 40
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
_REDIRECTION = re.compile(r"(?<!\s)\s++(?:\d?>&\d|[\d&]?>>?\s*\S+)")
# What moves to a folder, prints, or trims another command's output.
_PLUMBING = re.compile(r"(?:cd|echo|printf|true|head|tail|grep|sort|uniq|wc|tee|cut|tr|pwd)\b")
# What cannot have fixed anything, or is one conversation's own business.
_NO_REMEDY = re.compile(
    r"""
    (?:ls|cat|find|rg|sed|awk|jq|stat|file|tree|diff|which|type|env|ps|lsof|sleep|curl|gh|xargs
      |for|do|done|if|then|else|fi|while|test|command|perl)\b
    | (?:\S+\s+)?git\s+(?:-C\s+\S+\s+)?
      (?:status|diff|log|show|branch|blame|grep|add|commit|push|stash|checkout|restore|reset
        |check-ignore|ls-|rev-|remote|worktree\s+list|config\s.*--(?:get|list))
    | (?:python[\d.]*|node|ruby|bun)\s+(?:-[ce]\b|-\s|<<)
    | \S+\s+(?:list|ls|show|info|doc|env|version|help|why|tasks)\b
    | .*\s--(?:version|help)\b
    | [^\w./]
    | .*\s["']?(?:/Users/|/home/|/tmp/|/var/folders/|[A-Z]:\\)  # One machine's own files.
    """,
    re.VERBOSE,
)
_EDITS_IN_PLACE = re.compile(r"\b(?:sed|perl) +(?:-\w+ +){0,20}-\w*i")
_REWRITES_CODE = re.compile(r"(?<![a-z])(?:fix|fmt|format|write)\b|\b(?:gofmt|goimports|black)\b")
# Such a flag changes what is built, as `-tags=e2e` does. `-count=1` and `--tb=short` do not.
_SELECTS_CODE = re.compile(r"--?(?:tags|features|config|project|target|profile)[= ]\S+")
_OVERRIDES_A_GUARD = re.compile(
    r"^(?>.*?\bgit\b).*\s(?:-[fD]|--force\S*|--no-verify|--hard)(?!\S)"
    r"|--break-system-packages|\bSKIP=",
    re.MULTILINE,
)
_SETS_VARIABLE = re.compile(r"[A-Z_][A-Z\d_]*=")


@lru_cache(maxsize=1_024)
def main_parts(command: str) -> tuple[str, ...]:
    """List the simple commands of a line that do its work, without their redirections."""
    parts = [_REDIRECTION.sub("", segment) for segment in segments(command)]
    return tuple(part for part in parts if not _PLUMBING.match(part))


def failed_part(command: str, error: CommandError) -> str:
    """Name the part of a line that reported an error, or the whole line if that is unclear."""
    parts = main_parts(command)
    blamed = [part for part in parts if _blames(error, _words(part)[1:], flags_only=True)]
    checks = [check.command for check in _suspect_checks(command, error)]
    return " && ".join(blamed[:1] or checks or parts) or command


def reruns(later: str, failed: str, error: CommandError) -> bool:
    """Say whether a later command runs again what reported the error."""
    if suspects := _suspect_checks(failed, error):
        checks = list(_checks(later))
        if error.signature == UNFORMATTED:
            # `lint:fix` has formatted the files if it passes. It may still let other faults by.
            checks += [_without_fix(check) for check in checks]
        suspects += [_without_fix(suspect) for suspect in suspects]
        return any(_covers(check, suspect) for check in checks for suspect in suspects)
    # A commit's message or a pull request's body is often reworded.
    later_parts = {_without_quotations(part) for part in main_parts(later)}
    failed_parts = {_without_quotations(part) for part in main_parts(failed)}
    if commits := {part for part in failed_parts if "git commit" in part}:
        return commits <= later_parts
    return bool(failed_parts) and failed_parts <= later_parts


def correction(later: str, failed: str, error: CommandError) -> tuple[str, str] | None:
    """Find a part of the failed command that a later one ran in another way. Return both forms."""
    if _changes_folder(later) and not _changes_folder(failed):
        # The folder may have been the fault.
        return None
    pairs = [
        (old, new)
        for old in main_parts(failed)
        for new in main_parts(later)
        if old not in main_parts(later) and new not in main_parts(failed)
    ]
    for old, new in sorted(pairs, key=_similarity, reverse=True):
        if _similarity((old, new)) >= _MIN_SIMILARITY and _is_corrected(old, new, error):
            return old, new
    return None


def remedies_in(command: str) -> list[str]:
    """List the parts of a command that may have repaired something."""
    checks = {check.command for check in _checks(command)}
    return [
        part
        for part in main_parts(command)
        if not _NO_REMEDY.match(part) and (part not in checks or rewrites_code(part))
    ]


def rewrites_code(command: str) -> bool:
    """Say whether it is a formatter, or a linter that fixes what it finds."""
    return bool(_REWRITES_CODE.search(command)) and "check" not in command.split("-")[-1]


def edits_in_place(command: str) -> bool:
    return bool(_EDITS_IN_PLACE.search(command))


def overrides_a_guard(command: str) -> bool:
    """Say whether it forces what a tool refused. Whether that is safe differs each time."""
    return bool(_OVERRIDES_A_GUARD.search(command))


def without_arguments(command: str) -> str:
    """Cut a check down to what runs it, as `go test` in `go test -run TestCart ./shop`."""
    checks = _checks(command)
    if len(checks) != 1:
        return command
    last_word = checks[0].runner.split()[-1]
    runner = re.match(rf".*?{re.escape(last_word)}(?!\S)", checks[0].command)
    return runner[0] if runner else command


def share_a_program(one: str, other: str) -> bool:
    return not _programs(one).isdisjoint(_programs(other))


def _changes_folder(command: str) -> bool:
    return any(segment.startswith("cd ") for segment in segments(command))


def _programs(command: str) -> set[str]:
    programs: set[str] = set()
    for part in main_parts(command):
        words = [word for word in _words(part) if not _SETS_VARIABLE.match(word)]
        programs.update(word.rpartition("/")[2] for word in words[:1])
    return programs


@lru_cache(maxsize=1_024)
def _checks(command: str) -> tuple[CheckCall, ...]:
    return tuple(checks_in(command))


def _suspect_checks(command: str, error: CommandError) -> list[CheckCall]:
    """List the checks of a line that may have reported the error."""
    checks = _checks(command)
    tests = [check for check in checks if check.runs_tests]
    if error.signature.startswith(TEST_PREFIX):
        return tests or list(checks)
    if error.signature.startswith(LINT_PREFIX):
        return [check for check in checks if check not in tests] or list(checks)
    return list(checks)


def _covers(check: CheckCall, suspect: CheckCall) -> bool:
    if _SELECTS_CODE.findall(check.command) != _SELECTS_CODE.findall(suspect.command):
        return False
    return check.covers(suspect)


def _without_fix(check: CheckCall) -> CheckCall:
    return check._replace(runner=re.sub(r"[:_-]fix$", "", check.runner))


def _is_corrected(old: str, new: str, error: CommandError) -> bool:
    """Say whether the change is one of method. Another path or name mends only one typo."""
    old_words = _words(old)
    new_words = _words(new)
    removed = [word for word in old_words if word not in new_words]
    added = [word for word in new_words if word not in old_words]
    if not removed:
        # As with `DEBUG=1 …`, `uv run …` or `… --force`.
        has_new_start = new_words[0] != old_words[0]
        return has_new_start or (any(map(_is_flag, added)) and not _checks(old))
    if old_words[0] in removed:
        # Another program is given the same arguments, or a wrapper is left out.
        return len(removed) == 1 or set(new_words) <= set(old_words)
    if _blames(error, removed, flags_only=True):
        return old_words[0] == new_words[0] and _subcommands(old) == _subcommands(new)
    if _checks(old):
        # As when a task has another name.
        is_task = len(removed) == 1 and "/" not in removed[0] and bool(_checks(new))
        return is_task and _blames(error, removed, flags_only=False)
    return all(map(_is_flag, removed + added))


def _subcommands(command: str) -> list[str]:
    return [word for word in _words(command) if word.isalpha()][:3]


def _blames(error: CommandError, words: list[str], *, flags_only: bool) -> bool:
    """Say whether the error names one of these words of its command."""
    if error.signature.startswith(TEST_PREFIX):
        return False
    named = set(re.findall(r"[\w:-]+", error.signature))
    for word in words:
        flag = word.partition("=")[0]
        if _is_flag(word) and (flag in named or f"-- {flag.lstrip('-')}" in error.signature):
            return True
        if not flags_only and word in named:
            return True
    return False


def _is_flag(word: str) -> bool:
    return word.startswith("-")


def _words(command: str) -> list[str]:
    return _WORD.findall(command)[:_MAX_WORDS]


def _similarity(pair: tuple[str, str]) -> float:
    old, new = pair
    return SequenceMatcher(None, _words(old), _words(new)).ratio()


def _without_quotations(command: str) -> str:
    return re.sub(r'(?<=-m )".*|(?<=--body )".*', "", command)
