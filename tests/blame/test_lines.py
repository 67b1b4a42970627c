"""Which conversation `blame` names for a line of a real checkout."""

import pytest

from teamlore import InvalidRequest, LimitExceeded, NotFound
from tests.blame.conftest import RETRY
from tests.support.machine import commit, git

FILE = "net/fetch.py"


def test_each_line_goes_to_the_conversation_that_added_it(project):
    project.with_retries()
    second = project.conversation("second", "Also retry when we are rate limited.")
    old = "        if response.status_code != 503:\n            return response\n"
    project.ingest(project.edit(second, FILE, old, old.replace("!= 503", "not in (429, 503)")))

    writers = [project.writer(FILE, line) for line in range(1, 7)]
    assert writers == ["first", "first", "first", "second", "first", "first"]
    first, later = project.blame(FILE)
    assert later == {
        "sessionId": "claude_code:second",
        "seq": 2,
        "match": "line",
        "author": "agent",
        "at": "2026-03-02T09:03:23Z",
        "request": "Also retry when we are rate limited.",
        "explanation": "",
    }
    assert first["sessionId"] == "claude_code:first"


def test_line_is_found_after_a_rebase_a_squash_a_move_and_a_formatter(project):
    folder = project.folder
    git(folder, "checkout", "-qb", "retries")
    project.with_retries()
    git(folder, "checkout", "-q", "main")
    commit(folder, {"README.md": "An API.\n"})
    git(folder, "rebase", "main", "retries")
    git(folder, "checkout", "-q", "main")
    git(folder, "merge", "--squash", "retries")
    git(folder, "mv", FILE, "http.py")
    formatted = "import os\n\n" + RETRY.replace("    ", "\t").replace("=3", " = 3")
    commit(folder, {"http.py": formatted.replace("\n", "\r\n")})

    assert [project.writer("http.py", line) for line in (3, 5, 8)] == ["first"] * 3
    (offered,) = project.blame("http.py", 1)
    assert (offered["match"], offered["sessionId"]) == ("file", "claude_code:first")


ONE_LINE = "total = apply_discount(cart.items, 'spring', rounding=HALF_EVEN)\n"
WRAPPED = 'total = apply_discount(\n    cart.items,\n    "spring",\n    rounding=HALF_EVEN,\n)\n'


@pytest.mark.parametrize(("written", "formatted"), [(ONE_LINE, WRAPPED), (WRAPPED, ONE_LINE)])
def test_statement_is_found_after_it_was_wrapped_or_joined(project, written, formatted):
    project.ingest(project.write(project.conversation("first"), "cart.py", written))
    commit(project.folder, {"cart.py": formatted})
    for line in range(1, formatted.count("\n") + 1):
        assert project.writer("cart.py", line) == "first"


def test_lines_that_a_person_wrote_are_not_claimed(project):
    project.with_retries()
    own = "\ndef close():\n    session.close()\n    return None\n"
    commit(project.folder, {FILE: RETRY + own, "other.py": own})

    assert [project.writer(FILE, line) for line in (6, 8, 10)] == ["first", None, None]
    assert [found["match"] for found in project.blame(FILE, "8-10")] == ["file"]
    assert project.blame("other.py", 4) == []


def test_short_line_is_not_claimed_in_another_file_of_that_name(project):
    text = "# Supplier API\n## Usage\nCall fetch.\n"
    project.ingest(project.write(project.conversation("first"), "README.md", text))
    commit(project.folder, {"docs/README.md": "# Manual\n## Usage\nRun make.\n"})
    assert [project.writer(path, 2) for path in ("README.md", "docs/README.md")] == ["first", None]


def test_original_of_what_an_agent_copied_is_not_claimed(project):
    setup = "    folder = make_temporary_folder()\n    repo = initialise_repository(folder)\n"
    ending = "    assert repo.is_empty()\n"
    original = f"def test_new():\n{setup}{ending}"
    commit(project.folder, {"test_repo.py": original})
    copy = f"def test_clean():\n{setup}    assert repo.is_clean()\n"
    project.ingest(
        project.edit(project.conversation("first"), "test_repo.py", ending, ending + copy)
    )

    assert [project.writer("test_repo.py", line) for line in range(1, 9)] == [None] * 4 + [
        "first"
    ] * 4


def test_rewriting_a_file_does_not_take_over_its_lines(project):
    project.with_retries()
    longer = RETRY + "DEFAULT_TIMEOUT_SECONDS = 30\n"
    rewrite = {"file_path": str(project.folder / FILE), "content": longer}
    project.ingest(project.conversation("second").tool("Write", rewrite, "updated"))
    commit(project.folder, {FILE: longer})
    assert [project.writer(FILE, line) for line in (3, 7)] == ["first", "second"]


@pytest.mark.parametrize(
    "place", ["net/fetch.py:3", "./net/fetch.py:2-4", "net\\fetch.py:3:9", "net/fetch.py#L2-L4"]
)
def test_place_may_be_typed_as_other_tools_print_it(project, place):
    project.with_retries()
    assert project.writer(place, None) == "first"


def test_path_may_be_absolute_or_from_a_subfolder_and_in_any_language(project):
    project.ingest(project.write(project.conversation("first"), "net/größe 価格.py", RETRY))
    assert project.writer(project.folder / "net/größe 価格.py", 1, cwd="/") == "first"
    for path in ("größe 価格.py", "net/größe 価格.py"):
        assert project.writer(path, 1, cwd=project.folder / "net") == "first"


@pytest.mark.parametrize(
    ("place", "error", "message"),
    [
        (f"{FILE}:7", InvalidRequest, "has only 6 lines"),
        (f"{FILE}:0", InvalidRequest, "count from 1"),
        (f"{FILE}:4-2", InvalidRequest, "rising range"),
        ("missing.py:1", NotFound, "no file missing.py"),
        ("net", InvalidRequest, "is a folder"),
        ("wide.py:1", InvalidRequest, "UTF-16"),
        ("huge.py:1", LimitExceeded, "4 MB"),
        ("../first.jsonl", InvalidRequest, "not in a git checkout"),
    ],
)
def test_bad_place_is_named(project, place, error, message):
    project.with_retries()
    (project.folder / "wide.py").write_text(RETRY, encoding="utf-16")
    (project.folder / "huge.py").write_text("x" * 5_000_000)
    with pytest.raises(error, match=message):
        project.blame(place)
