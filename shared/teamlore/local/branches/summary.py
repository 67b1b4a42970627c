"""The line under a briefing's heading that says what became of its branch."""

from teamlore.common.text import counted, one_line, shorten, storable
from teamlore.local import checkout, freshness
from teamlore.local.branches import commits, later_work, records
from teamlore.local.branches.commits import Commit
from teamlore.local.branches.history import MAX_MAINLINE_COMMITS, History
from teamlore.local.branches.later_work import Progress
from teamlore.local.branches.records import Record
from teamlore.local.branches.states import State
from teamlore.local.freshness import FileStates

_NAME_CHARS = 40
_SUBJECT_CHARS = 60
_MAX_AUTHORS_NAMED = 2


def write(history: History, record: Record, state: State, files: FileStates, room: int) -> str:
    """Write the line, with the line break before it, in at most `room` characters."""
    default = _name(history.branches.default or "")
    if state is State.MERGED:
        line = f"\nThis work is merged into {default}, so it has no next steps."
    elif state is State.DELETED:
        line = "\nThis branch was deleted, so it has no next steps. Git shows no merge of it."
    elif state is State.UNKNOWN:
        line = "\nThis branch is not in this clone, so git cannot tell what became of it."
    else:
        line = _progress_line(history, record, files, room)
    return shorten(line, room)


def _progress_line(history: History, record: Record, files: FileStates, room: int) -> str:
    progress = later_work.since(history, record, history.tips(record))
    parts = _commit_parts(history, record, progress)
    # On another branch, its files differ without having been changed.
    if history.branches.current in (history.name_of(record), None):
        parts += freshness.describe_files(files)
    line = freshness.summary_line(parts)

    ending = ""
    if progress.new_commits:
        newest = progress.new_commits[0]
        ending = f' The newest commit is "{one_line(storable(newest.subject), _SUBJECT_CHARS)}".'
        steps = set(record["openLines"]) - set(record["uncommittedLines"])
        if steps and newest.authored_at >= records.time_of(record):
            ending += " The steps below predate it."
    if len(ending) > room // 2:
        return line
    return shorten(line, room - len(ending)) + ending


def _commit_parts(history: History, record: Record, progress: Progress) -> list[str]:
    parts = []
    if progress.new_commits:
        parts.append(_describe_new_commits(history, record, progress))
    recorded = history.resolve(record["commit"])
    if record["commit"] and recorded is None:
        parts.append("its commit is not in this clone")
    elif recorded and _is_behind(history, record, recorded):
        parts.append("its commit is not pulled yet")
    elif not parts:
        parts.append("no new commit")
    return parts


def _describe_new_commits(history: History, record: Record, progress: Progress) -> str:
    new_commits = progress.new_commits
    text = counted(len(new_commits), "new commit")
    if history.is_mainline(record) and _is_cut_short(history, record):
        text = f"at least {text}"
    if authors := _other_authors(history, progress):
        text += f" {authors}"
    local_tip = history.branches.local_tip(history.name_of(record))
    if local_tip and set(history.tips(record)) != {local_tip}:
        graph = history.graph if history.is_mainline(record) else history.unmerged
        pulled = {graph[commit_id].authorship for commit_id in commits.ancestry(graph, [local_tip])}
        if missing := [commit for commit in new_commits if commit.authorship not in pulled]:
            text += f" ({len(missing):,} not pulled yet)"
    return text


def _is_cut_short(history: History, record: Record) -> bool:
    is_full = len(history.mainline) == MAX_MAINLINE_COMMITS
    return is_full and history.resolve(record["commit"]) not in history.mainline


def _other_authors(history: History, progress: Progress) -> str:
    """Say who made the new commits, unless the recorded work's authors made them all."""
    emails = {commit.email.lower() for commit in progress.recorded}
    if not emails:
        emails = {(checkout.git(history.root, "config", "user.email") or "").lower()}
    by_others = [commit for commit in progress.new_commits if commit.email.lower() not in emails]
    if not by_others:
        return ""
    names = _list_authors(by_others)
    if len(by_others) == len(progress.new_commits):
        return f"by {names}"
    return f"({len(by_others):,} by {names})"


def _list_authors(by_others: list[Commit]) -> str:
    names = list(dict.fromkeys(_name(commit.author) for commit in by_others))
    if len(names) > _MAX_AUTHORS_NAMED:
        return f"{names[0]} and {len(names) - 1} others"
    return " and ".join(names)


def _is_behind(history: History, record: Record, recorded: str) -> bool:
    """Tell whether the recorded commit is on a remote's branch, and only there."""
    tips = history.tips(record)
    local_tip = history.branches.local_tip(history.name_of(record))
    if local_tip in (None, recorded) or len(tips) == 1:
        return False
    graph = history.graph
    if recorded not in commits.ancestry(graph, tips):
        return False
    local_commits = commits.ancestry(graph, [local_tip or ""])
    return all(graph[each].authorship != graph[recorded].authorship for each in local_commits)


def _name(text: str) -> str:
    return one_line(storable(text), _NAME_CHARS)
