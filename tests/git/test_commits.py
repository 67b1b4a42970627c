import pytest

from teamlore_cli.capture.ingest.git import history, messages

SECRET = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def test_commit_is_stored_with_its_time_author_and_first_files(app):
    files = {f"src/é {number:02}.py": "" for number in range(25)}
    options = ["--date=2026-03-02T10:00:00+01:00", "--author=Zoë <zoe@example.com>"]
    commit = app.commit("Use UUIDv7\n\nThey sort by time.", files, *options)
    app.git("config", "log.showRoot", "false")
    app.git("config", "i18n.logOutputEncoding", "UTF-16")
    app.ingest()

    (event,) = app.stored()
    assert (event["role"], event["content"]) == ("assistant", "Use UUIDv7\n\nThey sort by time.")
    assert event["createdAt"].startswith("2026-03-02T09:00:00")
    assert event["metadata"] == {
        "commitMessage": True,
        "commit": commit,
        "author": "Zoë",
        "files": list(files)[:20],
    }


def test_default_and_current_branch_are_read_without_merges_or_bots(app):
    app.commit("First")
    app.git("checkout", "-qb", "merged")
    app.commit("Merged")
    app.git("checkout", "-qb", "abandoned")
    app.commit("Abandoned")
    app.git("checkout", "-q", "main")
    app.git("merge", "-q", "--no-ff", "-m", "Merge it", "merged")
    app.commit("Bump", None, "--author=dependabot[bot] <1+dependabot[bot]@example.com>")
    app.commit("Release", None, "--author=release-bot <ci@example.com>")
    app.git("branch", "feature")
    app.commit("On main", None, "--author=Talbot <talbot@example.com>")
    app.git("checkout", "-q", "feature")
    app.commit("On the feature")
    app.ingest()

    assert app.messages()[:2] == ["First", "Merged"]
    assert sorted(app.messages()[2:]) == ["On main", "On the feature"]


def test_second_run_adds_only_what_is_new_even_after_a_rebase(app):
    app.commit("First")
    app.git("checkout", "-qb", "feature")
    app.commit("Add the cache", {"cache.py": ""})
    assert app.ingest().commits == 2

    app.git("checkout", "-q", "main")
    app.commit("Second", {"other.py": ""})
    app.git("rebase", "-q", "main", "feature")
    again = app.ingest()
    assert (again.commits, again.duplicates) == (1, 2)
    assert app.messages() == ["First", "Add the cache", "Second"]


def test_only_the_newest_commits_are_read(app, monkeypatch):
    monkeypatch.setattr(history, "MAX_COMMITS", 2)
    app.commit("One")
    app.commit("Two")
    assert not history.read(str(app.folder)).is_past_limit
    app.commit("Three")
    assert app.ingest().is_past_limit
    assert app.messages() == ["Two", "Three"]


def test_empty_repo_gets_a_warning(app):
    report = app.ingest()
    assert (report.commits, report.warnings) == (0, [f"{app.folder} has no commits yet."])


def test_shallow_clone_is_read_as_far_as_it_goes(app):
    for name in ("a", "b", "c"):
        app.commit(f"Add {name}", {name: ""})
    clone = app.clone("shallow", "--depth=2")
    assert "git fetch --unshallow" in clone.ingest().warnings[0]
    assert [event["metadata"]["files"] for event in app.stored()] == [[], ["c"]]

    clone.git("fetch", "-q", "--unshallow")
    assert clone.ingest().commits == 1


def test_odd_commits_are_read(app):
    tree = app.git("write-tree")
    parent = ""
    for time, encoding, message in [
        (1, "encoding ISO-8859-1\n", b"Caf\xe9"),
        (2, "", b"Broken \xff byte"),
        (3, "", b""),
        (10**15, "", b"/From the future\r\n\r\nSaved on Windows.\r\n"),
        (4, "", b"Huge\n\n" + b"word " * 500_000),
    ]:
        person = f"ana@example.com <ana@example.com> {time} +0000"
        header = f"tree {tree}\n{parent}author {person}\ncommitter {person}\n{encoding}\n"
        app.write({"object": header.encode() + message})
        commit = app.git("hash-object", "-w", "--literally", "-t", "commit", "object")
        parent = f"parent {commit}\n"
    app.git("update-ref", "HEAD", commit)
    app.ingest()

    *short, huge = app.messages()
    assert short == ["Café", "Broken \ufffd byte", "/From the future\n\nSaved on Windows."]
    assert huge.startswith("Huge\n\nword word") and 7_900 < len(huge) <= 8_000
    assert {event["metadata"]["author"] for event in app.stored()} == {"ana"}


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        ("Why.\n\nSigned-off-by: Ana <ana@example.com>\nChange-Id: I8f2c\nCc: Bo", "Why."),
        ("* One\n\nCo-Authored-By: Bo <bo@example.com>\n\n* Two", "* One\n\n* Two"),
        ("Why.\n\n🤖 Generated with [An Agent](https://example.com)", "Why."),
        ("Why.\n(cherry picked from commit 0a1b2c3)", "Why."),
        ("Ask Bo <bo.b+x@mail.163.example.co.uk>.", "Ask Bo [e-mail]."),
        (f"The token {SECRET} leaked.", "The token [REDACTED:github_token] leaked."),
        ("Reason: it lost data\nSide-effect: the cache is cleared", None),
        ("Pin react@18.2.0-rc.next, icon@2x.png and git@example.com:a/b.", None),
    ],
)
def test_trailers_addresses_and_secrets_are_dropped(body, kept):
    assert messages.cleaned(f"e2e-tests: retry\n\n{body}") == f"e2e-tests: retry\n\n{kept or body}"


def test_wrapped_lines_are_joined_and_lists_and_code_are_not():
    long = "The linter checks only the files that a commit changes, and"
    kept = f"{long}\n- {long}\n\n{long}\n    make lint\nShort\nlines"
    assert messages.cleaned(f"{long}\n\n{long}\nso\n\n{kept}") == f"{long}\n\n{long} so\n\n{kept}"
