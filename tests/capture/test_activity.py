"""`teamlore activity`, with real git and a gateway in this process."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from teamlore import InvalidRequest
from teamlore_cli.commands.activity import activity
from tests.support.edits import Teammate, edit, fetch, shared_remote
from tests.support.harness import REPO
from tests.support.machine import commit, new_checkout


@pytest.fixture
def app(spool, tmp_path, monkeypatch):
    folder = new_checkout(tmp_path / "app", f"https://{REPO}.git")
    commit(folder, {"README.md": ""})
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def printed(capsys):
    def run(**options):
        activity(**options)
        return capsys.readouterr().out

    return run


@pytest.fixture
def week(lore, app, tmp_path, monkeypatch):
    """A branch in each state, and work on the default branch."""
    remote = shared_remote(app, tmp_path / "remote")
    teammate = Teammate(lore, tmp_path / "theirs", remote)
    teammate.work("merged-long-ago", {"old.py": "old"}, ago=timedelta(days=10))
    with monkeypatch.context() as long_ago:
        long_ago.setenv("GIT_COMMITTER_DATE", f"{int(time.time()) - 9 * 86_400} +0000")
        teammate.push()
        teammate.merge("merged-long-ago")
    for branch, days in {"long-reviewed": 20, "abandoned": 15, "deleted": 2, "open": 1}.items():
        teammate.work(branch, {f"{branch}.py": branch}, ago=timedelta(days=days))
        teammate.push()
    teammate.merge("long-reviewed", squash=True)
    teammate.work("main", {"pushed.py": "pushed"}, session="pushed")
    teammate.push()
    teammate.work("unpushed", {f"{name}.py": name for name in "abcde"}, asked="Add five files.")
    teammate.git("checkout", "-q", "main")
    teammate.work("main", {"waiting.py": "waiting"}, session="waiting")
    fetch(app, remote)
    teammate.git("push", "-q", "origin", ":deleted")
    fetch(app, remote)


def statuses(entries):
    return [(entry["branch"], entry["status"]) for entry in entries]


def test_git_tells_work_in_progress_from_finished_work(week, printed):
    report = json.loads(printed(as_json=True))

    assert statuses(report["working"]) == [
        ("main", "uncommitted"),
        ("unpushed", "not_in_clone"),
        ("open", "open"),
    ]
    assert sorted(statuses(report["finished"])) == [
        ("long-reviewed", "merged"),
        ("main", "committed"),
    ]
    assert (
        ", not in this clone [unpushed#6]\n    Add five files.\n    e.py, d.py, c.py and 2 more\n"
        in printed()
    )

    further_back = json.loads(printed(since="3w", as_json=True))
    assert ("abandoned", "open") in statuses(further_back["working"])
    assert statuses(further_back["finished"])[-1] == ("merged-long-ago", "merged")


def test_without_a_checkout_nothing_is_called_finished(week, printed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    report = json.loads(printed(repo=REPO, as_json=True))

    assert report["finished"] == []
    assert {entry["status"] for entry in report["working"]} == {"unchecked"}
    assert "Only git can tell what is merged." in printed(repo=REPO)


@pytest.fixture
def far_east(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setenv("TZ", "Pacific/Kiritimati")
        time.tzset()
        yield
    time.tzset()


def test_days_are_the_persons_own(lore, app, printed, far_east):
    evening = (datetime.now(UTC) - timedelta(days=3)).replace(hour=20)
    edit(lore, "s1", "a.py", branch="fix", at=evening.isoformat())

    assert f"last edit {evening.date() + timedelta(days=1)} " in printed()
    assert json.loads(printed(as_json=True))["since"].endswith("T00:00:00+14:00")


def test_repo_with_no_work_says_so_and_a_bad_day_is_refused(app, printed):
    assert printed().startswith(f"No unfinished work is recorded in {REPO}")
    with pytest.raises(InvalidRequest, match="not a day"):
        printed(since="soon")
