"""Keep the facts of a call that concern this repo, and add the files that `rm` and `mv` changed."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from teamlore.common import facts
from teamlore.common.facts import Fact
from teamlore.common.shell import checks_in
from teamlore_cli.capture.transcripts import added_lines, places, tools
from teamlore_cli.capture.transcripts.shell_steps import Step, joined, steps_in
from teamlore_cli.capture.transcripts.state import ReaderState, remember

_MAX_FILES = 50
# What a build or a trial leaves behind. Removing it changes nothing in the repo.
_LEFTOVER = re.compile(
    r"(?:^|/)(?:\.git|node_modules|dist|build|out|target|coverage|tmp|temp|__pycache__|\.?cache)/"
    r"|\.(?:bak|orig|rej|tmp|log|out|lock|pid|pyc|o|test|exe|db|sqlite3?|tsbuildinfo|zip|tgz|gz)$"
)
_COMPLAINT = re.compile(r"^(?:rm|mv|cd|fatal|error):|\bcd:|no matches found", re.MULTILINE)
# With these, the files stay where they are.
_HARMLESS_OPTIONS = frozenset({"--cached", "--dry-run", "-n", "-i", "--help"})
_WRITE_NO_FILE = frozenset("git rm rmdir mv ls echo true cat head tail grep wc find".split())
_OPTIONS_WITH_A_BRANCH = ("-b", "-B")

_Change = tuple[str, facts.FileAction]


def of_call(state: ReaderState, call_facts: Sequence[Fact], folder: str, output: str) -> list[Fact]:
    """Return the facts to store for a call that started in `folder`."""
    if not call_facts or state.cwd is None:
        return list(call_facts)
    first, *others = call_facts
    if isinstance(first, facts.CommandRun):
        kept = [first, *_of_command(state, first, others, folder, output)]
    else:
        kept = [fact for fact in call_facts if not _is_scratch_file(state, fact, folder)]

    for fact in kept:
        if isinstance(fact, facts.FileChanged):
            path = joined(state.cwd, fact.path)
            if fact.action == "deleted":
                state.edited_files.pop(path, None)
            else:
                remember(state.edited_files, path, True)
    return kept


def _of_command(
    state: ReaderState, run: facts.CommandRun, reported: Sequence[Fact], folder: str, output: str
) -> Iterator[Fact]:
    steps = list(steps_in(run.command, folder))
    for step in steps:
        _note_new_checkout(state, step)

    for fact in reported:
        if isinstance(fact, facts.FileChanged):
            located = _file_facts(state, [(joined(folder, fact.path), fact.action)])
            yield from added_lines.attach(located, fact.written)
        elif not isinstance(fact, facts.Committed) or not _commits_elsewhere(state, steps, folder):
            yield fact

    changes: list[_Change] = []
    for step in _finished_steps(steps, run, output):
        later_steps = steps[steps.index(step) + 1 :]
        # As in `rm settings.json && ./app init`, which tries out a first start.
        if step.words[0] == "rm" and any(map(_may_write_files, later_steps)):
            continue
        changes += _files_changed_by(state, step)
    yield from _file_facts(state, changes[:_MAX_FILES])


def _may_write_files(step: Step) -> bool:
    return step.words[0] not in _WRITE_NO_FILE and not checks_in(" ".join(step.words))


def _is_scratch_file(state: ReaderState, fact: Fact, folder: str) -> bool:
    """Say whether an edit was in a folder that is elsewhere, while the agent worked there too."""
    if not isinstance(fact, facts.FileChanged) or fact.path.startswith("~"):
        return False
    parent = posixpath.dirname(joined(state.cwd or "", fact.path))
    # Otherwise the path stays absolute, which shows that the file is not the repo's.
    return places.is_elsewhere(state, folder) and places.is_elsewhere(state, parent)


def _file_facts(state: ReaderState, changes: Sequence[_Change]) -> Iterator[facts.FileChanged]:
    for path, action in changes:
        if places.folder_from_root(state, posixpath.dirname(path)) is not None:
            yield tools.file_fact(path, state.cwd, action)


def _note_new_checkout(state: ReaderState, step: Step) -> None:
    """Remember the worktree or the new repo that a step makes, which may be gone when we look."""
    match step.words:
        case ["git", "worktree", "add", *arguments]:
            is_of_this_repo = step.folder is None or not places.is_elsewhere(state, step.folder)
            paths = _operands(arguments)
            if is_of_this_repo and paths and (worktree := step.path_of(paths[0])):
                remember(state.worktrees, worktree, True)
        case ["git", "init", *arguments]:
            paths = _operands(arguments) or ["."]
            if repo := step.path_of(paths[0]):
                remember(state.new_repos, repo, True)


def _commits_elsewhere(state: ReaderState, steps: Sequence[Step], start_folder: str) -> bool:
    folders = [step.folder for step in steps if step.words[:2] == ["git", "commit"]]
    makes_a_repo = any(step.words[:2] == ["git", "init"] for step in steps)
    return all(
        makes_a_repo if folder is None else places.is_elsewhere(state, folder)
        for folder in folders or [start_folder]
    )


def _finished_steps(steps: Sequence[Step], run: facts.CommandRun, output: str) -> list[Step]:
    """Pick the steps that surely ran, and worked."""
    if run.outcome == "passed":
        finished = [step for step in steps if not step.is_conditional]
        # In `rm a; ls`, the status is not that of `rm`.
        return [] if len(steps) > 1 and _COMPLAINT.search(output) else finished
    # In `rm a && pytest`, output without a complaint from `rm` is that of a later step.
    if len(steps) > 1 and output.strip() and not _COMPLAINT.search(output):
        return [step for step in steps[:1] if not step.is_conditional]
    return []


def _files_changed_by(state: ReaderState, step: Step) -> Iterator[_Change]:
    is_tracked = step.words[0] == "git"
    words = step.words[1:] if is_tracked else step.words
    if not words or _HARMLESS_OPTIONS.intersection(words):
        return
    operands = _operands(words[1:])
    if words[0] == "rm":
        for path in filter(None, map(step.path_of, operands)):
            for file in _files_at(state, path, is_tracked=is_tracked):
                yield file, "deleted"
    elif words[0] == "mv" and len(operands) > 1 and "-t" not in words:
        yield from _moves(state, step, operands, is_tracked=is_tracked)


def _moves(
    state: ReaderState, step: Step, operands: Sequence[str], *, is_tracked: bool
) -> Iterator[_Change]:
    *sources, target_word = operands
    target = step.path_of(target_word)
    if target is None:
        return
    for source in filter(None, map(step.path_of, sources)):
        loses_its_suffix = _has_suffix(source) and not _has_suffix(target)
        is_into_folder = len(sources) > 1 or target_word.endswith("/") or loses_its_suffix
        new_path = joined(target, posixpath.basename(source)) if is_into_folder else target

        files = _files_at(state, source, is_tracked=is_tracked)
        for file in files:
            yield file, "deleted"
            new_file = new_path + file.removeprefix(source)
            if not _is_leftover(state, new_file):
                yield new_file, "created"
        if not files and _is_source_file(state, new_path):
            # As in `mv /tmp/fixed.go main.go`, which most often replaces a file.
            yield new_path, "edited"


def _files_at(state: ReaderState, path: str, *, is_tracked: bool) -> list[str]:
    """List the files at or below a path that are worth a fact when they go."""
    edited = [file for file in state.edited_files if places.path_below(path, file) is not None]
    if edited:
        return edited
    if is_tracked or _is_source_file(state, path):
        return [path]
    return []


def _is_source_file(state: ReaderState, path: str) -> bool:
    is_in_repo = places.folder_from_root(state, posixpath.dirname(path)) is not None
    return is_in_repo and _has_suffix(path) and not _is_leftover(state, path)


def _is_leftover(state: ReaderState, path: str) -> bool:
    folder, name = posixpath.split(path)
    return bool(_LEFTOVER.search(f"{places.folder_from_root(state, folder) or ''}/{name}"))


def _has_suffix(path: str) -> bool:
    return bool(PurePosixPath(path).suffix)


def _operands(arguments: Sequence[str]) -> list[str]:
    return [
        word
        for previous, word in zip(["", *arguments], arguments, strict=False)
        if not word.startswith("-") and previous not in _OPTIONS_WITH_A_BRANCH
    ]
