import re
import shlex
import subprocess

from docs import meanings
from docs.generate import PAGE, reference
from tests.support.machine import new_checkout
from tests.support.transcripts import ROOT


def test_reference_is_current():
    assert PAGE.read_text() == reference(), "Run python -m docs.generate"


def test_every_argument_and_setting_has_a_meaning():
    rows = [line for line in reference().splitlines() if line.startswith("| `")]
    assert rows
    assert [row for row in rows if row.endswith("|  |")] == []


def test_every_meaning_is_used(monkeypatch):
    # Each meaning is replaced with its own place, since two places may have the same text.
    places = {place: f"<{'.'.join(place)}>" for place in meanings.load()}
    monkeypatch.setattr(meanings, "load", lambda: places)
    page = reference()
    assert [marker for marker in places.values() if marker not in page] == []


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
            target = page.parent / path
            assert target.exists(), (page.name, path)
            if anchor:
                assert anchor in anchors(target), (page.name, anchor)


def anchors(page):
    """Name a page's headings as GitHub does."""
    headings = re.findall(r"^#+ (.+)", page.read_text().lower(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_walk_throughs_show_what_their_commands_print(laptop, tmp_path):
    repo = new_checkout(tmp_path / "payments", "https://github.com/acme/payments")
    text = "".join((ROOT / "docs" / name).read_text() for name in ("first-day.md", "how-to.md"))
    sessions = "".join(re.findall(r"```console\n(.*?)```", text, re.DOTALL))
    steps = sessions.split("$ teamlore ")[1:]
    assert len(steps) == 9
    for step in steps:
        command, *shown = step.splitlines()
        arguments = [word.replace("CLONE", str(ROOT)) for word in shlex.split(command)]
        process = laptop.start(*arguments, cwd=repo, stdin=subprocess.PIPE)
        printed, errors = process.communicate("q\n", timeout=120)
        assert process.returncode == 0, errors
        missing = [line for line in shown if line != "..." and line not in printed]
        assert missing == [], command
