"""`.teamlore-capture`, and how it ranks with a person's own choices."""

import pytest

from teamlore_cli.capture.control import choices, files, repo_file, state
from teamlore_cli.capture.control.choices import Mode
from teamlore_cli.capture.control.exclusions import MARKER, Exclusions
from teamlore_cli.capture.control.files import UnusableSetting
from teamlore_cli.capture.control.sites import Site
from tests.support.machine import new_checkout

CLEAN = "# Ours.\ncapture: private\npath: secrets/\ntext: Project Falcon\n"


def read(folder, content):
    data = content.encode() if isinstance(content, str) else content
    (folder / repo_file.NAME).write_bytes(data)
    found = repo_file.read(str(folder))
    return found.is_private, found.exclusions.paths, found.exclusions.texts


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN.rstrip(),
        CLEAN.replace(" ", "\u00a0"),
        "\n  Capture : PRIVATE \n\n\tpath:\t'secrets/'\nTEXT:\"Project  Falcon\"  \n",
    ],
)
def test_file_as_people_save_it(tmp_path, content):
    assert read(tmp_path, content) == (True, ["secrets/"], ["Project Falcon"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("secrets/", "must start with"),
        ("paths: secrets/", "must start with"),
        ("capture: off", "`private` or `on`"),
        ("path:", "needs a file"),
        ("path: secrets/ # keys", "comment"),
        ("path: a.env, b.env", "line of its own"),
        ("path: !keep.env", "`!`"),
        ("path: secrets\\keys", "with `/`"),
        ("path: ../keys", "cannot leave"),
        ("text: “Falcon”", "plain quote"),
        ("text: Fal\u200bcon", "invisible"),
        (r"text: ACME-\d+", "regular expression"),
        ("text: falcon|heron", "regular expression"),
        ("text: a*b*c*d", "start or the end"),
        ("text: *", "at least 3"),
    ],
)
def test_line_that_would_protect_nothing_is_named(tmp_path, line, cause):
    with pytest.raises(UnusableSetting, match="line 5: ") as refusal:
        read(tmp_path, CLEAN + line)
    assert cause in refusal.value.message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("path: a\n" * 201, "limit of 200"),
        ("#" * 20_001, "limit of 20,000"),
    ],
    ids=["utf-16", "patterns", "size"],
)
def test_file_that_cannot_be_used_is_named(tmp_path, content, cause):
    with pytest.raises(UnusableSetting, match=cause):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("pattern", "matched", "unmatched"),
    [
        ("secrets/", "app/Secrets/deep/key.txt", "secrets.py"),
        ("*.pem", "certs/server.pem", "pem/server.txt"),
        ("/config.yml", "config.yml", "app/config.yml"),
        ("deploy/*.env", "deploy/prod.env", "deploy/old/prod.env"),
        ("**/fixtures/*.csv", "fixtures/a.csv", "fixtures/a.json"),
        ("data/**/raw", "data/2026/03/raw/a", "raw/a"),
        ("data/**", "data/a", "database/a"),
        ("caf\u00e9/", "cafe\u0301/menu", "cafe/menu"),
    ],
)
def test_paths_match_as_in_gitignore(pattern, matched, unmatched):
    exclusions = Exclusions(paths=[pattern])
    assert exclusions.has_file(matched)
    assert exclusions.has_file(f"/home/me/app/{matched}")
    assert not exclusions.has_file(unmatched)


@pytest.mark.parametrize(
    "command",
    [
        "cat ./secrets/key",
        "cd secrets && ls",
        "app --file=../deploy/prod.env",
        "grep x <'my notes.txt'",
        r"cat my\ notes.txt",
        r"type C:\app\secrets\key",
        'File "/srv/app/secrets/load.py", line 3',
        "deploy/prod.env:3: bad value",
    ],
)
def test_command_or_error_that_names_a_path_is_recognised(command):
    exclusions = Exclusions(paths=["secrets/", "deploy/*.env", "my notes.txt"])
    assert exclusions.are_named_in(command)
    assert not exclusions.are_named_in("pytest tests/test_secrets.py deploy")


def test_texts_and_paths_are_replaced_in_a_sentence():
    exclusions = Exclusions(["secrets/"], ["Project Falcon", "ACME-*", "*.corp.example", "(a+)+$"])
    text = "No secrets of project\nFALCON (acme-12) in @secrets/a.txt. Ask db1.eu.corp.example."

    assert exclusions.clean(text) == "No secrets of X (X) in X. Ask X.".replace("X", MARKER)


def test_patterns_that_would_backtrack_finish():
    exclusions = Exclusions(["*a" * 30 + "b", "**/a/" * 30 + "b"], ["*aaab*"])
    text = "a" * 200_000 + ". " + "a/" * 500 + " " + "a" * 200 + ".x"
    assert exclusions.clean(text) == text


@pytest.mark.parametrize(
    ("committed", "chosen", "variable", "expected"),
    [
        ("", [], "", "on default"),
        ("private", [], "", "private repo_file"),
        ("on", ["private everywhere"], "", "private everywhere"),
        ("on", ["private repo"], "", "private repo"),
        ("on", [], "private", "private variable"),
        ("private", ["on repo"], "", "on repo"),
        ("private", ["on everywhere"], "", "private repo_file"),
        ("", ["private everywhere", "on repo"], "", "on repo"),
        ("", ["on repo", "private everywhere"], "", "private everywhere"),
        ("", ["private repo", "on everywhere"], "", "on default"),
        ("private", ["private repo"], "on", "on variable"),
        ("", ["paused repo"], "on", "paused repo"),
        ("", ["paused repo", "paused everywhere"], "private", "paused everywhere"),
        ("", ["paused repo"], "off", "off variable"),
        ("maybe", [], "on", "off problem"),
    ],
)
def test_precedence(tmp_path, monkeypatch, committed, chosen, variable, expected):
    site = Site(str(new_checkout(tmp_path / "app", "git@github.com:acme/api.git")))
    if committed:
        (tmp_path / "app" / repo_file.NAME).write_text(f"capture: {committed}")
    for choice in chosen:
        mode, where = choice.split()
        target = site if where == "repo" else None
        if mode == "paused":
            choices.pause(target)
        else:
            choices.set_default(Mode(mode), target)
    monkeypatch.setenv("TEAMLORE_CAPTURE", variable)

    current = state.at(site)

    assert f"{current.mode} {current.source}" == expected


def test_damaged_record_of_pauses_stops_capture_and_is_named(tmp_path):
    choices.pause(None)
    path = tmp_path / "home" / ".teamlore" / "capture" / "choices.json"
    path.write_text("{")

    current = state.at(Site(str(tmp_path)))

    assert not current.is_capturing
    assert files.path_of("choices.json") in current.problem
