"""Where a command ran, and what it did to the repo's files."""

import subprocess

import pytest

from teamlore_cli.capture.ingest import healing
from teamlore_cli.capture.transcripts.batching import event_of
from tests.support.transcripts import Claude, Codex, read, spoken

COMMITTED = "[main 1a2b3c4] Try it"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "session.jsonl"


def git(folder, *arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run(["git", "-C", folder, *identity, *arguments], check=True, capture_output=True)


def new_checkout(folder):
    (folder / "packages/web").mkdir(parents=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    return folder


def folders(path):
    return [turn.metadata.get("folder") for turn in read(path)[0]]


def effects(path):
    return [text for _, text in spoken(path) if not text.startswith("Ran ")]


@pytest.mark.parametrize(
    ("cwd", "folder"),
    [
        ("/srv/api", None),
        ("/srv/api/packages/web", "packages/web"),
        ("/srv/api-docs", None),
        ("/tmp/trial", None),
        ("/srv/api/.worktrees/fix", None),
        ("/srv/api/.claude/worktrees/fix/packages/web", "packages/web"),
    ],
)
def test_prompts_and_commands_name_their_folder(path, cwd, folder):
    Claude().user("Start.").user("Go on.", cwd=cwd).bash("npm test", cwd=cwd).write(path)
    assert folders(path) == [None, folder, folder]


def test_windows_folder_becomes_a_posix_path(path):
    log = Claude(cwd="C:\\src\\api").user("Start.")
    log.bash("npm test", cwd="c:\\src\\api\\packages\\web").write(path)
    assert folders(path) == [None, "packages/web"]


def test_command_has_the_folder_in_which_it_started(path):
    log = Claude().user("Start.").bash("cd packages/web && npm test")
    log.records[-1]["cwd"] = "/srv/api/packages/web"
    log.bash("npm run lint", cwd="/srv/api/packages/web").write(path)
    assert folders(path) == [None, None, "packages/web"]


def test_folder_counts_from_the_root_of_a_checkout_on_this_machine(path, tmp_path):
    web = new_checkout(tmp_path / "api") / "packages/web"
    Claude(cwd=str(web)).user("Start.").bash("npm test", cwd=str(tmp_path / "api")).write(path)
    assert folders(path) == ["packages/web", None]


@pytest.mark.parametrize("workdir", ["/srv/api/packages/web", "packages/web"])
def test_codex_command_runs_in_its_workdir(path, workdir):
    log = Codex().call("exec_command", {"cmd": "rm a.ts", "workdir": workdir}, "Exit code: 0")
    log.call("exec_command", {"cmd": "npm test"}, "Exit code: 0").write(path)
    assert folders(path) == ["packages/web", None, None]
    assert effects(path) == ["Deleted packages/web/a.ts"]


@pytest.mark.parametrize(
    ("command", "is_kept"),
    [
        ("git commit -m x", True),
        ("cd packages/web && git commit -m x", True),
        ("cd ../api-fix && git commit -m x", True),
        ("(cd /tmp/x && ls) && git commit -m x", True),
        ("git worktree add -b fix /tmp/wt && cd /tmp/wt && git commit -m x", True),
        ("cd /tmp/x && git init && git commit -m x", False),
        ("git -C /tmp/x commit -m x", False),
        ('D=$(mktemp -d); cd "$D"; git commit -m x', False),
        ("mkdir ../trial && cd ../trial && git init && git commit -m x", False),
        (f"cd /tmp/x && echo {'word ' * 100} && git commit -m x", False),
    ],
)
def test_commit_in_a_scratch_repo_is_no_fact(path, command, is_kept):
    Claude().bash(command, COMMITTED).write(path)
    assert effects(path) == (["Committed 1a2b3c4 Try it"] if is_kept else [])


def test_work_in_a_scratch_folder_is_no_fact(path):
    log = Claude().user("Try it.").bash("cat > a.py <<EOF\nx\nEOF", cwd="/tmp/x")
    log.tool("Write", {"file_path": "/tmp/x/b.py"}, cwd="/tmp/x").edit("c.py", cwd="/tmp/x")
    log.bash("git commit -m x", COMMITTED, cwd="/tmp/x").write(path)
    assert effects(path) == ["Try it.", "Edited c.py"]


def test_git_tells_a_worktree_from_another_repo(path, tmp_path):
    api = new_checkout(tmp_path / "api")
    new_checkout(tmp_path / "other")
    git(api, "worktree", "add", "../fix")
    log = Claude(cwd=str(api)).bash("cd ../other && git commit -m x", "[main 0000000] Other")
    log.bash("cd ../fix && git commit -m x", COMMITTED).write(path)
    assert effects(path) == ["Committed 1a2b3c4 Try it"]


@pytest.mark.parametrize(
    ("command", "changes"),
    [
        ("rm a.py 'my notes.md' 2>/dev/null", ["Deleted a.py", "Deleted my notes.md"]),
        ("cd src && git rm -q Makefile", ["Deleted src/Makefile"]),
        ("git mv a.py b.py", ["Deleted a.py", "Created b.py"]),
        ("mv a.md docs", ["Deleted a.md", "Created docs/a.md"]),
        ("mv /tmp/fixed.go main.go", ["Edited main.go"]),
        ("rm -rf trial", ["Deleted trial/run"]),
        ("mv trial tool", ["Deleted trial/run", "Created tool/run"]),
        ("rm -rf dist node_modules && rm app a.py.bak dist/a.js .git/index.lock", []),
        ("rm *.py $FILE ~/a.py /tmp/a.py", []),
        ("git rm --cached a.py", []),
        ("make || rm a.py", []),
        ("rm settings.json && ./app init", []),
        ("echo 'rm a.py'", []),
    ],
)
def test_rm_and_mv_change_files(path, command, changes):
    Claude().edit("trial/run").bash(command).write(path)
    assert effects(path) == ["Edited trial/run", *changes]


@pytest.mark.parametrize(
    ("output", "changes"),
    [("1 failed", ["Deleted a.py"]), ("rm: a.py: No such file or directory", [])],
)
def test_rm_before_a_failure_counts_unless_it_complained(path, output, changes):
    Claude().bash("rm a.py && pytest", output, error=True).write(path)
    assert effects(path) == changes


@pytest.mark.parametrize(
    ("command", "output", "error", "ending"),
    [
        ("go test ./... 2>&1 | grep FAIL", "", False, "`"),
        ("go test ./... 2>&1 | grep FAIL", "Exit code 1", True, "`"),
        ("go test ./... | grep FAIL | head", "", False, "`"),
        ("go test ./... | grep FAIL", "FAIL", False, "failed"),
        ("go vet ./... | head", "", False, "passed"),
    ],
)
def test_search_that_finds_nothing_says_nothing_of_a_check(path, command, output, error, ending):
    Claude().bash(command, output, error=error).write(path)
    assert spoken(path)[0][1].endswith(ending)


@pytest.mark.parametrize(
    ("option", "title"),
    [(r'--title "Fix \"not found\" error"', 'Fix "not found" error'), (r"-t 'It'\''s'", "It's")],
)
def test_pull_request_title_keeps_its_quotes(path, option, title):
    url = "https://github.com/acme/api/pull/7"
    Claude().bash(f'gh pr create {option} --body "x"', url).write(path)
    assert effects(path) == [f"Opened pull request {url} {title}"]


def test_healing_gives_a_folder_only_to_checks(path):
    web = "/srv/api/packages/web"
    log = Claude().user("Start.").user("Go on.", cwd=web)
    log.bash("ls", cwd=web).bash("npm test", cwd=web).write(path)
    turns, transcript = read(path)
    stored = [event_of(turn, {}) for turn in read(path)[0]]
    for event in stored:
        event["metadata"].pop("folder", None)

    (correction,) = healing.corrections(transcript, turns, stored)
    assert [event["content"] for event in correction["events"]] == ["Ran `npm test`: passed"]
