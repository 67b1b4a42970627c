"""An edit to a continuity file is read back, or else kept."""

from functools import partial

import pytest

from teamlore import Unavailable
from teamlore_cli.continuity import cycle
from teamlore_cli.continuity.documents import Decisions
from teamlore_cli.continuity.files import write_files
from teamlore_cli.continuity.folder import default_folder
from teamlore_cli.options import RepoBranch
from tests.support.harness import AGENT, REPO
from tests.support.machine import new_checkout

TASK = "ACTIVE_TASK.md"


class Files:
    """A repo's folder, written through a client that calls the harness."""

    def __init__(self, lore):
        self.lore = lore
        self.folder = default_folder(REPO)

    def call(self, operation, arguments=(), /, **more):
        given = {
            name: value for name, value in (dict(arguments) | more).items() if value is not None
        }
        return self.lore.call(operation, **given)

    def write(self, branch="main"):
        return write_files(self, RepoBranch(REPO, branch, None), self.folder).notes

    def text(self, name=TASK):
        return (self.folder / name).read_text(encoding="utf-8")

    def edit(self, old, new, name=TASK):
        (self.folder / name).write_text(self.text(name).replace(old, new), encoding="utf-8")

    def kept(self):
        return [copy.read_bytes() for copy in self.folder.rglob("*.edited-*")]

    def objective(self, branch="main"):
        return self.lore.call("get_task", branch=branch)["objective"]


@pytest.fixture
def files(open_lore, tmp_path, monkeypatch):
    monkeypatch.setenv("TEAMLORE_HOME", str(tmp_path / "client"))
    files = Files(open_lore())
    files.lore.call("set_task", branch="main", objective="Orig")
    assert files.write() == []
    return files


def test_edit_is_read_back_however_it_is_saved(files):
    ways_to_save = [
        lambda text: text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("this file. ", "this\nfile.\n").encode(),
        lambda text: text.partition("<!--")[0].rstrip().encode(),
    ]
    for number, save in enumerate(ways_to_save):
        objective = f"Café {number}"
        (files.folder / TASK).write_bytes(save(files.text().replace(files.objective(), objective)))
        assert files.write() == [f"Read back the edit to {files.folder / TASK}."]
        assert files.objective() == objective
    assert files.write() == []
    assert files.kept() == []


def test_changed_number_that_waits_for_review_is_not_called_read_back(files):
    files.lore.call("promote_memory", key="wait", category="decision", content="Wait 30 seconds.")
    files.write()
    files.edit("30 seconds", "60 seconds", name=Decisions.file_name)
    files.call = partial(files.call, by=AGENT)
    [note] = files.write()
    assert note.startswith("A part of the edit")
    assert b"60 seconds" in files.kept()[0]


def test_edit_that_cannot_be_read_back_is_kept_with_the_cause(files):
    edited = files.text().replace("Orig", "Café")
    for data, cause in [
        (edited.encode("cp1252"), "not UTF-8"),
        (edited.encode("utf-16"), "not UTF-8"),
        (b"\n", "empty"),
    ]:
        (files.folder / TASK).write_bytes(data)
        (note,) = files.write()
        assert cause in note
        assert data in files.kept()
        assert files.objective() == "Orig"

    for old, new in [("- Orig", "- New\n<!-- ask Ana -->"), (" -->", " ask Bo -->")]:
        files.edit(old, new)
        (note,) = files.write()
        assert "A part of the edit" in note
        assert any(new.encode() in copy for copy in files.kept())


def test_edit_outlasts_an_outage(files, monkeypatch):
    def fail(*arguments, **more):
        raise Unavailable("The gateway is down.")

    files.edit("Orig", "Mine")
    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(files, "call", fail)
        files.write()
    assert files.write() == [f"Read back the edit to {files.folder / TASK}."]
    assert files.objective() == "Mine"


def test_edit_never_replaces_a_newer_task(files):
    in_the_editor = files.text().replace("Orig", "Mine")
    files.lore.call("set_task", branch="main", objective="Theirs")
    # The first time, the file on disk is out of date. The second time, only the editor's text is.
    for _ in range(2):
        (files.folder / TASK).write_text(in_the_editor)
        (note,) = files.write()
        assert "changed meanwhile" in note
        assert files.objective() == "Theirs"
    assert set(files.kept()) == {in_the_editor.encode()}


def test_edit_goes_to_the_branch_that_the_file_showed(files):
    files.lore.call("set_task", branch="other", objective="Other")
    files.edit("Orig", "Mine")
    files.write("other")
    assert [files.objective("main"), files.objective("other")] == ["Mine", "Other"]


def test_facts_decisions_and_a_new_capsule_are_read_back_and_other_edits_kept(files):
    files.edit("## Repo\n", "## Repo\n- We use pnpm.\n", "PROJECT_MEMORY.md")
    files.edit("-->\n", "-->\n### Use Postgres\n\nIt has locks.\n", "DECISIONS.md")
    files.edit("## Capsule\n", "## Capsule\n- Capsule: `task-capsules/login.md`\n")
    files.edit("# Plan\n", "# Plan\n- [ ] My step\n", "planning/ACTIVE.md")
    (files.folder / "task-capsules").mkdir()
    (files.folder / "task-capsules/login.md").write_text("Retry twice.\n")
    (files.folder / "task-capsules/draft.md").write_text("Mine.")

    assert len(files.write()) == 5
    contents = {memory["content"] for memory in files.lore.call("list_memories")}
    assert contents == {"We use pnpm.", "It has locks."}
    assert files.lore.call("get_memory", key="capsule:login")["content"].strip() == "Retry twice."
    (plan,) = files.kept()
    assert b"My step" in plan
    assert files.text("task-capsules/draft.md") == "Mine."

    files.edit("twice", "thrice", "task-capsules/login.md")
    files.write()
    assert files.lore.call("get_memory", key="capsule:login")["content"].strip() == "Retry thrice."


def test_edit_in_a_folder_of_the_first_release_is_kept(files):
    (files.folder / ".written-by-teamlore").write_text("")
    files.edit("Orig", "Mine")
    (note,) = files.write()
    assert TASK in note
    (copy,) = files.kept()
    assert b"Mine" in copy


def test_each_file_says_what_it_is(files):
    names = write_files(files, RepoBranch(REPO, "main", None), files.folder).names
    unexplained = [name for name in names if "this file" not in files.text(name)]
    assert unexplained == ["events/events.jsonl"]
    assert "events.jsonl" in files.text("events/README.md")


def test_cycle_reads_an_edit_back_though_nothing_else_has_changed(shared_laptop, tmp_path):
    repo = new_checkout(tmp_path / "app", "git@github.com:acme/edited.git")
    client = shared_laptop.client()
    client.call("set_task", cwd=str(repo), branch="main", objective="Orig")
    cycle.run_once(client, repo, 1_200, None)
    file = default_folder("github.com/acme/edited") / TASK
    file.write_text(file.read_text().replace("Orig", "Mine"))

    assert cycle.run_once(client, repo, 1_200, None)["notes"] == [f"Read back the edit to {file}."]
    assert client.call("get_task", cwd=str(repo), branch="main")["objective"] == "Mine"
