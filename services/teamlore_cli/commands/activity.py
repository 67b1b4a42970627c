"""`teamlore activity`."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal, TypedDict

from teamlore.common.recent_work import BRANCH_IDLE_DAYS
from teamlore.common.text import ago, counted, one_line
from teamlore.errors import Conflict
from teamlore.local import checkout
from teamlore.local.branches.standing import Standing, Work, is_idle, seconds_of
from teamlore.local.branches.states import Fate, State
from teamlore.local.checkout import Branches
from teamlore_cli import output, periods
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson, Repo, Since, chosen_branch
from teamlore_cli.wording import day_of

# Today and the six days before it.
_WEEK = "6d"
# A branch may wait this long for its merge, after its last edit.
_REVIEW_TIME = timedelta(days=30)
_FILES_LISTED = 3
_NAME_CHARS = 100

# Without a checkout, every piece of work is "unchecked".
Status = Literal["open", "not_in_clone", "uncommitted", "merged", "committed", "unchecked"]
_REMARKS: dict[Status, str] = {
    "not_in_clone": "not in this clone",
    "uncommitted": "no commit of it is in this clone",
}


class Entry(TypedDict):
    branch: str | None
    status: Status
    authors: list[str]
    purpose: str
    pullRequest: str | None
    files: list[str]
    fileCount: int
    lastEditAt: str
    finishedAt: str | None
    reference: str


class Activity(TypedDict):
    repo: str
    isCheckedAgainstGit: bool
    working: list[Entry]
    # The start of the days that `finished` covers.
    since: str
    finished: list[Entry]
    # How many older pieces of work were not read.
    omitted: int


def activity(repo: Repo = None, since: Since = None, as_json: AsJson = False) -> None:
    """Show who is working on what, and what was finished in the last seven days."""
    start = periods.start_of(_WEEK if since is None else since) or ""
    place = chosen_branch(repo, None)
    branches = checkout.branches(place.root) if place.root else None
    result = CommandClient().call(
        "get_recent_work",
        scopeKey=place.repo,
        since=_earliest_edit(start),
        defaultBranch=branches.default if branches else None,
    )
    pieces: list[Work] = result["work"]
    fates = _fates(place.root, branches, pieces) if place.root and branches else None

    report = Activity(
        repo=place.repo,
        isCheckedAgainstGit=fates is not None,
        working=[],
        since=start,
        finished=[],
        omitted=result["omitted"],
    )
    for work in pieces:
        fate = fates[work["id"]] if fates else None
        if fate and fate.merged_at is not None:
            if fate.merged_at >= seconds_of(start):
                report["finished"].append(_entry(work, fate))
        elif fate is None or fate.state is not State.DELETED:
            is_asked_for = since is not None and seconds_of(work["at"]) >= seconds_of(start)
            if is_asked_for or not is_idle(work):
                report["working"].append(_entry(work, fate))
    report["finished"].sort(key=lambda entry: entry["finishedAt"] or "", reverse=True)
    output.result(report, _describe(report), as_json)


def _earliest_edit(start: str) -> str:
    earliest = min(seconds_of(start), time.time()) - _REVIEW_TIME.total_seconds()
    return datetime.fromtimestamp(max(earliest, 0), UTC).isoformat()


def _fates(root: str, branches: Branches, pieces: Sequence[Work]) -> dict[str, Fate] | None:
    """Return what became of each piece of work by its id, or None if git cannot tell."""
    standing = Standing(root, branches, pieces)
    try:
        return {work["id"]: standing.fate(work) for work in pieces}
    except Conflict as error:
        output.warn(error.message)
        return None


def _entry(work: Work, fate: Fate | None) -> Entry:
    finished_at = None
    if fate and fate.merged_at is not None:
        finished_at = datetime.fromtimestamp(fate.merged_at, UTC).isoformat()
    return Entry(
        branch=work["branch"],
        status=_status(work, fate),
        authors=work["authors"],
        purpose=work["purpose"],
        pullRequest=work["record"]["pullRequest"],
        files=[file["path"] for file in work["files"]],
        fileCount=work["fileCount"],
        lastEditAt=work["at"],
        finishedAt=finished_at,
        reference=work["reference"],
    )


def _status(work: Work, fate: Fate | None) -> Status:
    if fate is None:
        return "unchecked"
    if work["isShared"]:
        return "committed" if fate.state is State.MERGED else "uncommitted"
    if fate.state is State.MERGED:
        return "merged"
    return "open" if fate.state is State.OPEN else "not_in_clone"


def _describe(report: Activity) -> str:
    is_checked = report["isCheckedAgainstGit"]
    blocks = []
    if report["working"]:
        blocks.append(f"{'In progress' if is_checked else 'Recent work'} in {report['repo']}")
        blocks += [_describe_entry(entry) for entry in report["working"]]
    else:
        kind = "unfinished work" if is_checked else "work"
        blocks.append(
            f"No {kind} is recorded in {report['repo']} for the last {BRANCH_IDLE_DAYS} days. "
            "`--since` looks further back."
        )

    if report["finished"]:
        blocks.append(f"Finished since {day_of(report['since'])}")
        blocks += [_describe_entry(entry) for entry in report["finished"]]
    elif is_checked:
        blocks.append(f"Git shows no recorded work finished since {day_of(report['since'])}.")
    else:
        blocks.append("Only git can tell what is merged. Run this in a checkout of the repo.")
    if report["omitted"]:
        omitted = counted(report["omitted"], "older piece of work", "older pieces of work")
        blocks.append(f"Not read: {omitted}.")
    return "\n\n".join(blocks)


def _describe_entry(entry: Entry) -> str:
    facts = [one_line(", ".join(entry["authors"]), _NAME_CHARS)]
    if entry["finishedAt"]:
        facts.append(f"{entry['status']} {day_of(entry['finishedAt'])}")
    else:
        age = ago(datetime.fromisoformat(entry["lastEditAt"]), datetime.now(UTC))
        facts.append(f"last edit {day_of(entry['lastEditAt'])} ({age})")
    if remark := _REMARKS.get(entry["status"]):
        facts.append(remark)

    branch = one_line(entry["branch"] or "(no branch)", _NAME_CHARS)
    reference = one_line(entry["reference"], _NAME_CHARS)
    files = ", ".join(one_line(path, _NAME_CHARS) for path in entry["files"][:_FILES_LISTED])
    if entry["fileCount"] > _FILES_LISTED:
        files += f" and {entry['fileCount'] - _FILES_LISTED:,} more"
    details = [entry["purpose"], entry["pullRequest"], files]
    lines = [f"  {branch}: {', '.join(facts)} [{reference}]"]
    lines += [f"    {detail}" for detail in details if detail]
    return "\n".join(lines)
