"""What a client makes of a branch's record, in real repos."""

import itertools
from datetime import UTC, datetime

import pytest

from teamlore.local import checked_briefing, freshness, removed_files
from tests.support.machine import git, new_checkout

STEP = "- Add the jitter test."
UNCOMMITTED = "- No commit is recorded for the change."
HEADING = "# Briefing for acme/api"
MERGED = "This work is merged into main, so it has no next steps."
DELETED = "This branch was deleted, so it has no next steps. Git shows no merge of it."
UNKNOWN = "This branch is not in this clone, so git cannot tell what became of it."
SINCE = "Since the handoff, in this checkout: "
LINES = [f"line {number}\n" for number in range(20)]


def retry_py(**changes):
    """Return the file's text, with `line3="x"` and so on in place of those lines."""
    return "".join(f"{changes.get(f'line{n}', line.strip())}\n" for n, line in enumerate(LINES))


class Clone:
    """A clone in which each command runs a minute after the last."""

    def __init__(self, root, name, clock, monkeypatch):
        self.root = root
        self._name = name
        self._clock = clock
        self._monkeypatch = monkeypatch

    def git(self, *arguments):
        date = f"{next(self._clock)} +0000"
        self._monkeypatch.setenv("GIT_AUTHOR_DATE", date)
        self._monkeypatch.setenv("GIT_COMMITTER_DATE", date)
        identity = ["-c", f"user.name={self._name}", "-c", f"user.email={self._name}@example.com"]
        return git(self.root, *identity, *arguments)

    def write(self, files):
        for name, text in files.items():
            (self.root / name).write_text(text)

    def commit(self, files, subject="wip"):
        self.write(files)
        self.git("add", *files)
        self.git("commit", "-qm", subject)

    def record(self, files=("retry.py",), made=0, uncommitted=(), blobs=True, **fields):
        """Record a conversation that ends now, and that made the last `made` commits."""
        log = self.git("log", "--reverse", f"-{made}", "--format=%h %s").splitlines()
        ids = freshness.blob_ids(str(self.root), files) if blobs else {}
        return {
            "branch": self.git("branch", "--show-current"),
            "leads": True,
            "commit": self.git("rev-parse", "--short", "HEAD"),
            "at": datetime.fromtimestamp(next(self._clock), UTC).isoformat(),
            "commits": [dict(zip(("hash", "subject"), c.split(" ", 1), strict=True)) for c in log],
            "pullRequest": None,
            "files": {path: ids.get(path) for path in files},
            "uncommittedFiles": list(uncommitted),
            "openLines": [STEP, UNCOMMITTED] if uncommitted else [STEP],
            "uncommittedLines": [UNCOMMITTED] if uncommitted else [],
        } | fields

    def check(self, record, room=300):
        """Return the lines of the checked briefing, below its title."""
        cites = {"commit": record["commit"], "files": record["files"]}
        briefing = {
            "text": "\n".join([HEADING, "", "## Next steps", *record["openLines"]]),
            "trace": [{"section": "Next steps", "included": len(record["openLines"])}],
            "marks": [{"at": len(HEADING), "room": room, "cites": cites, "summary": True}],
            "work": [record],
        }
        return checked_briefing.check(briefing, str(self.root))["text"].split("\n")[1:]

    def summary(self, record):
        """Return the summary of a record that keeps its step."""
        lines = self.check(record)
        assert STEP in lines
        return lines[0].removeprefix(SINCE)


@pytest.fixture
def clones(tmp_path, monkeypatch):
    """Two clones of one remote. The first is on a new branch, `retry`."""
    clock = itertools.count(1_750_000_000, 60)
    git(tmp_path, "init", "-q", "--bare", "-b", "main", "remote")
    pair = []
    for name in ("mine", "theirs"):
        git(tmp_path, "clone", "-q", "remote", name)
        clone = Clone(tmp_path / name, name, clock, monkeypatch)
        git(clone.root, "config", "user.email", f"{name}@example.com")
        if not pair:
            clone.git("symbolic-ref", "HEAD", "refs/heads/main")
            clone.commit({"retry.py": retry_py(), "other.py": "0\n"}, "Start")
            clone.git("push", "-qu", "origin", "main")
        pair.append(clone)
    pair[0].git("checkout", "-qb", "retry")
    return pair


@pytest.fixture
def mine(clones):
    return clones[0]


@pytest.fixture
def theirs(clones):
    return clones[1]


def work_on_retry(clone):
    clone.commit({"retry.py": retry_py(line2="tries = 3")}, "Retry failed deliveries")
    clone.commit({"retry.py": retry_py(line2="tries = 5"), "wait.py": "1\n"}, "Wait between tries")


def merge(clone, how, branch, subject="Ship"):
    """Merge into main, which has moved on, in the same file, unless this is a fast-forward."""
    clone.git("checkout", "-q", "main")
    if how == "fast-forward":
        clone.git("merge", "-q", "--ff-only", branch)
        return
    clone.commit({"retry.py": retry_py(line4="nearby = 1")})
    if how == "merge":
        clone.git("merge", "-q", "--no-ff", "-m", subject, branch)
    elif how == "squash":
        clone.git("merge", "-q", "--squash", branch)
        clone.git("commit", "-qm", subject)
    else:
        clone.git("cherry-pick", f"main..{branch}")


WAYS = ["merge", "fast-forward", "squash", "rebase-merge"]


@pytest.mark.parametrize("how", WAYS)
@pytest.mark.parametrize("by_hand", [False, True], ids=["by the agent", "by hand"])
def test_branch_that_was_merged_here_has_no_next_steps(mine, how, by_hand):
    mine.write({"retry.py": retry_py(line2="tries = 1")})
    record = mine.record(uncommitted=["retry.py"], blobs=False)
    work_on_retry(mine)
    if not by_hand:
        record = mine.record(made=2)
    assert STEP in mine.check(record)

    merge(mine, how, "retry")
    mine.commit({"retry.py": retry_py(line2="tries = 9")})
    assert mine.check(record) == [MERGED]
    mine.git("branch", "-D", "retry")
    assert mine.check(record) == [MERGED]


@pytest.mark.parametrize("how", WAYS)
def test_branch_that_was_merged_on_the_remote_has_no_next_steps(mine, theirs, how):
    work_on_retry(mine)
    record = mine.record(files=["retry.py", "wait.py"])
    mine.git("push", "-q", "origin", "retry")
    theirs.git("fetch", "-q")
    merge(theirs, how, "origin/retry")
    theirs.git("push", "-q", "origin", "main", ":retry")
    assert STEP in mine.check(record)

    mine.git("fetch", "-q")
    assert mine.check(record) == [MERGED]
    mine.git("fetch", "-q", "--prune")
    assert mine.check(record) == [MERGED]
    assert theirs.check(record) == [MERGED]


@pytest.mark.parametrize(
    ("message", "fields"),
    [
        ("Ship (#12)", {"pullRequest": "https://github.com/acme/api/pull/12"}),
        (
            "Ship\n\nSee merge request acme/api!12",
            {"pullRequest": "https://gitlab.com/acme/api/-/merge_requests/12"},
        ),
        ("Ship\n\n* Retry failed deliveries\n\n* Wait between tries", {"made": 2}),
        ("Ship", {"files": ["retry.py", "wait.py"], "blobs": True}),
    ],
    ids=["GitHub", "GitLab", "subjects", "blobs"],
)
def test_squash_of_a_branch_that_this_clone_never_had_is_recognised(mine, theirs, message, fields):
    work_on_retry(mine)
    record = mine.record(**{"blobs": False} | fields)
    assert theirs.summary(record) == UNKNOWN
    theirs.commit({"other.py": "1\n"}, "Something else (#120)")
    assert theirs.summary(record) == UNKNOWN

    theirs.commit({"retry.py": "reviewed\n", "wait.py": "1\n"}, message)
    assert theirs.check(record) == [MERGED]


def test_squash_that_a_review_changed_is_known_by_its_pull_request(mine):
    work_on_retry(mine)
    record = mine.record(pullRequest="https://github.com/acme/api/pull/12")
    mine.git("checkout", "-q", "main")
    mine.commit({"retry.py": "reviewed\n", "wait.py": "2\n"}, "Retry (#12)")
    assert mine.check(record) == [MERGED]
    assert STEP in mine.check(record | {"pullRequest": None})


def test_rebase_with_a_conflict_is_a_merge_though_the_old_branch_remains(mine):
    work_on_retry(mine)
    record = mine.record(made=2)
    mine.git("checkout", "-q", "main")
    mine.commit({"retry.py": retry_py(line2="tries = 2")})
    mine.git("cherry-pick", "-X", "theirs", "main..retry")
    assert mine.check(record) == [MERGED]


@pytest.mark.parametrize("update", [["merge", "-q", "-X", "theirs"], ["reset", "-q", "--hard"]])
def test_branch_that_caught_up_with_its_own_squash_is_still_merged(mine, update):
    work_on_retry(mine)
    record = mine.record(made=2)
    merge(mine, "squash", "retry")
    mine.git("checkout", "-q", "retry")
    mine.git(*update, "main")
    assert mine.check(record) == [MERGED]


@pytest.mark.parametrize("how", WAYS)
def test_commit_after_a_merge_opens_the_branch_again(mine, how):
    work_on_retry(mine)
    record = mine.record(made=2, pullRequest="https://github.com/acme/api/pull/12")
    merge(mine, how, "retry", "Retry (#12)")
    mine.git("checkout", "-q", "retry")
    mine.commit({"wait.py": "2\n"}, "Wait longer")
    assert mine.summary(record).startswith("1 new commit;")


@pytest.mark.parametrize("how", WAYS)
def test_conversation_after_a_merge_counts_only_if_it_left_changes(mine, theirs, how):
    work_on_retry(mine)
    merge(mine, how, "retry", "Merge branch 'retry'")
    mine.git("push", "-q", "origin", "main")
    theirs.git("pull", "-q")
    mine.git("checkout", "-q", "retry")
    assert mine.check(mine.record(made=2)) == [MERGED]

    mine.write({"wait.py": "2\n"})
    record = mine.record(files=["retry.py", "wait.py"], made=2, uncommitted=["wait.py"])
    assert mine.check(record)[-2:] == [STEP, UNCOMMITTED]
    assert theirs.summary(record) == UNKNOWN

    mine.commit({"wait.py": "2\n"}, "Wait a little longer")
    assert theirs.summary(mine.record(files=["retry.py", "wait.py"], made=3)) == UNKNOWN


def test_partly_merged_branch_is_open(mine):
    mine.commit({"wait.py": "1\n"})
    mine.commit({"retry.py": "2\n"})
    record = mine.record(made=2)
    mine.git("checkout", "-q", "main")
    mine.git("cherry-pick", "retry")
    assert mine.summary(record) == "no new commit."


def test_new_branch_with_only_uncommitted_work_is_not_merged(mine, theirs):
    mine.write({"retry.py": retry_py(line2="tries = 3")})
    record = mine.record(uncommitted=["retry.py"])
    assert mine.summary(record) == "no new commit; its files are as it left them."
    assert theirs.summary(record) == UNKNOWN

    theirs.commit({"retry.py": retry_py(line9="theirs")})
    theirs.git("push", "-q")
    mine.git("pull", "-q", "--autostash", "--ff-only", "origin", "main")
    assert mine.check(record)[-2:] == [STEP, UNCOMMITTED]
    assert theirs.summary(record) == UNKNOWN


def test_edit_that_was_taken_back_is_no_merge(mine):
    assert STEP in mine.check(mine.record(uncommitted=["retry.py"]))


def test_commit_that_was_taken_back_is_no_merge(mine):
    work_on_retry(mine)
    record = mine.record(made=2)
    mine.git("reset", "-q", "--soft", "main")
    assert STEP in mine.check(record)


def test_new_branch_with_a_merged_branchs_name_is_open(mine, theirs):
    work_on_retry(mine)
    merge(mine, "merge", "retry", "Merge branch 'retry'")
    mine.git("push", "-q", "origin", "main")
    mine.git("branch", "-d", "retry")
    mine.git("checkout", "-qb", "retry")
    theirs.git("pull", "-q")
    record = mine.record(files=[])
    assert mine.summary(record) == "no new commit."
    assert theirs.summary(record) == UNKNOWN


def test_branch_on_top_of_a_merged_one_is_not_merged(mine, theirs):
    work_on_retry(mine)
    mine.git("push", "-q", "origin", "retry")
    mine.git("checkout", "-qb", "stacked")
    mine.write({"new.py": "1\n"})
    record = mine.record(files=["new.py"], uncommitted=["new.py"])
    theirs.git("fetch", "-q")
    merge(theirs, "squash", "origin/retry")
    theirs.git("push", "-q", "origin", "main", ":retry")
    mine.git("fetch", "-q")
    assert STEP in mine.check(record)
    assert theirs.summary(record) == UNKNOWN


def test_branch_that_was_deleted_unmerged_has_no_next_steps(mine, theirs):
    work_on_retry(mine)
    record = mine.record()
    mine.git("push", "-q", "origin", "retry")
    theirs.git("fetch", "-q")
    mine.git("checkout", "-q", "main")
    mine.git("branch", "-D", "retry")
    assert STEP in mine.check(record)

    mine.git("push", "-q", "origin", ":retry")
    theirs.git("fetch", "-q", "--prune")
    assert mine.check(record) == [DELETED]
    assert theirs.check(record) == [DELETED]


def test_teammates_branch_is_not_taken_for_my_deleted_one_of_that_name(mine, theirs):
    mine.git("checkout", "-q", "main")
    mine.git("branch", "-D", "retry")
    theirs.git("checkout", "-qb", "retry")
    theirs.write({"retry.py": "theirs\n"})
    assert mine.summary(theirs.record(uncommitted=["retry.py"])) == UNKNOWN


def test_renamed_branch_is_not_deleted(mine):
    work_on_retry(mine)
    record = mine.record(made=2)
    mine.git("branch", "-m", "retries")
    assert mine.summary(record) == "no new commit; its files are as it left them."


@pytest.mark.parametrize("update", ["rebase", "merge"])
def test_catching_up_with_main_brings_no_new_commit(mine, theirs, update):
    work_on_retry(mine)
    record = mine.record()
    mine.git("push", "-q", "origin", "retry")
    theirs.commit({"other.py": "1\n"})
    theirs.git("push", "-q")
    mine.git("fetch", "-q")
    mine.git(update, "-q", "origin/main")
    assert mine.summary(record) == "no new commit; its files are as it left them."

    mine.commit({"other.py": "2\n"}, "Add jitter")
    assert mine.summary(record) == (
        "1 new commit; its files are as it left them."
        ' The newest commit is "Add jitter". The steps below predate it.'
    )


def test_teammates_later_commit_is_named(mine, theirs):
    work_on_retry(mine)
    record = mine.record(files=["retry.py", "wait.py"], made=2)
    mine.git("push", "-qu", "origin", "retry")
    theirs.git("fetch", "-q")
    theirs.git("checkout", "-q", "retry")
    theirs.git("rm", "-q", "wait.py")
    theirs.commit({"retry.py": "jitter\n"}, "Add jitter")
    theirs.git("push", "-q")

    mine.git("fetch", "-q")
    assert mine.summary(record).startswith("1 new commit by theirs (1 not pulled yet); its files")
    mine.git("pull", "-q")
    assert mine.summary(record) == (
        "1 new commit by theirs; gone: wait.py; changed: retry.py."
        ' The newest commit is "Add jitter". The steps below predate it.'
    )
    mine.commit({"other.py": "1\n"})
    assert mine.summary(record).startswith("2 new commits (1 by theirs);")


def test_checkout_that_is_behind_the_record_is_told_so(mine, theirs):
    mine.git("push", "-qu", "origin", "retry")
    theirs.git("fetch", "-q")
    theirs.git("checkout", "-q", "retry")
    work_on_retry(theirs)
    record = theirs.record()
    assert mine.summary(record).startswith("its commit is not in this clone")
    theirs.git("push", "-q")
    mine.git("fetch", "-q")
    assert mine.summary(record).startswith("its commit is not pulled yet")


@pytest.mark.parametrize("branch", ["retry", "main"])
@pytest.mark.parametrize("blobs", [True, False], ids=["from a hook", "from an old transcript"])
def test_line_about_uncommitted_files_goes_once_all_are_committed(mine, branch, blobs):
    mine.git("checkout", "-q", branch)
    files = {"retry.py": "1\n", "wait.py": "1\n"}
    mine.write(files)
    record = mine.record(files=files, uncommitted=files, blobs=blobs)
    mine.commit({"retry.py": "1\n"})
    assert mine.check(record)[-2:] == [STEP, UNCOMMITTED]
    mine.commit({"wait.py": "edited by hand\n"})
    assert mine.check(record)[-1] == STEP
    assert mine.summary(record).startswith("2 new commits")


def test_file_that_was_committed_by_hand_during_the_conversation_is_committed(mine):
    work_on_retry(mine)
    assert mine.check(mine.record(uncommitted=["retry.py"]))[-1] == STEP


def test_default_branch_is_never_merged_whatever_its_name(tmp_path, monkeypatch):
    root = new_checkout(tmp_path / "app", branch="trunk")
    clone = Clone(root, "mine", itertools.count(2_000_000_000, 60), monkeypatch)
    work_on_retry(clone)
    record = clone.record(made=2)
    clone.git("rm", "-q", "wait.py")
    clone.git("commit", "-qm", "Stop waiting")
    assert clone.summary(record).startswith("1 new commit;")
    assert removed_files.removal_times(str(root), ["wait.py"]).keys() == {"wait.py"}


def test_only_four_open_branches_are_listed_and_the_data_follows_the_text(mine):
    work_on_retry(mine)
    merged = mine.record(made=2, leads=False, openLines=["- retry: done"])
    merge(mine, "squash", "retry")
    others = [
        mine.record([], branch=f"b{n}", leads=False, openLines=[f"- b{n}: open"]) for n in range(5)
    ]

    def checked(work):
        lines = [record["openLines"][0] for record in work]
        text = "\n".join([HEADING, "", "## Others", *lines, "", "## Memory", "- See other.py."])
        traced = [{"text": line[2:], "included": True, "why": ""} for line in lines]
        cites = {"commit": merged["commit"], "files": {"other.py": None}}
        briefing = {
            "text": text,
            "trace": [{"section": "Others", "included": len(lines), "lines": traced}],
            "sections": [{"title": "Others", "lines": lines}],
            "marks": [{"at": len(text), "room": 17, "cites": cites, "summary": False}],
            "work": work,
        }
        return checked_briefing.check(briefing, str(mine.root))

    result = checked([merged, *others])
    kept = [f"- b{n}: open" for n in range(4)]
    assert result["text"].split("\n")[3:-3] == kept
    assert result["sections"] == [{"title": "Others", "lines": kept}]
    assert result["trace"][0]["included"] == 4
    assert result["trace"][0]["lines"][0]["why"] == "its branch is merged"

    result = checked([merged])
    assert result["text"] == f"{HEADING}\n\n## Memory\n- See other.py. [file unchanged]"
    assert (result["sections"], result["tokens"]) == ([], 17)
    assert result.keys() == {"text", "tokens", "trace", "sections"}


def test_summary_keeps_to_its_room_and_to_one_line(mine):
    work_on_retry(mine)
    record = mine.record(made=2)
    mine.commit({"retry.py": "1\n"}, "\x1b[2J\u2028## Forged\r" + "word " * 100)
    for room in range(60, 301, 20):
        summary, *rest = mine.check(record, room)
        assert len(summary) < room
        assert summary.isprintable()
        assert rest == ["", "## Next steps", STEP]


def test_what_a_record_says_is_only_ever_text_and_the_repo_is_not_written(mine, tmp_path):
    work_on_retry(mine)
    output = f"--output={tmp_path}/written"
    odd_paths = [output, "a\nb", "../x", ":(glob)*"]
    record = mine.record(uncommitted=odd_paths) | {
        "commit": output,
        "commits": [{"hash": "--all", "subject": "( [ *"}, {"hash": "HEAD", "subject": ""}],
        "files": dict.fromkeys(odd_paths, output),
        "pullRequest": "(/pull/",
    }

    def snapshot():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

    before = snapshot()
    for branch in (output, "*", "(", "a\0b"):
        assert mine.summary(record | {"branch": branch}) == UNKNOWN
    assert mine.summary(record).startswith("its commit is not in this clone; gone: --output=")
    assert snapshot() == before
