"""What a commit's message says about the branch that it merged."""

import re
from collections.abc import Iterable

from teamlore.local.branches.commits import Commit
from teamlore.local.branches.records import Record

# "wip" or "Update README.md" is the subject of many unrelated commits.
_MIN_TELLING_WORDS = 3
_PULL_REQUEST_URL = r"/(?:pulls?|merge_requests|pull-?requests?)/(\d+)"


def naming_the_work(commits: Iterable[Commit], record: Record) -> list[Commit]:
    """List the commits that say that they merge the record's pull request or branch."""
    url = re.search(_PULL_REQUEST_URL, record["pullRequest"] or "")
    return [
        commit
        for commit in commits
        if _names_branch(commit, record["branch"]) or (url and _names_pull_request(commit, url[1]))
    ]


def telling_subjects(subjects: Iterable[str]) -> set[str]:
    return {subject for subject in subjects if len(subject.split()) >= _MIN_TELLING_WORDS}


def subjects_in(commit: Commit) -> set[str]:
    """Return a commit's subject and the lines of its body, where a squash lists its commits."""
    subject = re.sub(r" \(#\d+\)$", "", commit.subject)
    body = (line.strip().removeprefix("* ") for line in commit.body.splitlines())
    return {commit.subject, subject, *body}


def _names_pull_request(commit: Commit, number: str) -> bool:
    if number not in commit.subject and number not in commit.body:
        return False
    # As GitHub, Bitbucket and Azure DevOps write it.
    in_subject = (
        rf"\((?:pull request )?#{number}\)$"
        rf"|^Merge pull request #{number}\b"
        rf"|^Merged PR {number}:"
    )
    # As GitLab writes it.
    in_body = rf"^See merge request \S*!{number}$"
    return bool(
        re.search(in_subject, commit.subject) or re.search(in_body, commit.body, re.MULTILINE)
    )


def _names_branch(commit: Commit, branch: str) -> bool:
    if branch not in commit.subject:
        return False
    name = re.escape(branch)
    # A merge of a branch into itself is what `git pull` makes.
    pattern = (
        rf"Merge branch '{name}'(?! of .* into {name}$)"
        rf"|Merge remote-tracking branch '[^/]+/{name}'(?! into {name}$)"
        rf"|Merge pull request #\d+ from [^/]+/{name}$"
        rf"|Merged in {name} "
    )
    return re.match(pattern, commit.subject) is not None
