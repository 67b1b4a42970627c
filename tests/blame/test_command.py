"""`teamlore blame`, and the tool of that name, as real processes."""

import asyncio
import re

import pytest

from tests.blame.conftest import RETRY, Project
from tests.support.machine import commit
from tests.support.mcp_client import over_stdio


@pytest.fixture(scope="module")
def folder(shared_laptop):
    project = Project(shared_laptop.folder / "api")
    log = project.conversation("7b0e5c1a-0000").assistant("The supplier is down at night.")
    project.write(log, "fetch.py", RETRY)
    commit(project.folder, {"fetch.py": RETRY + "print('by hand')\n"})
    shared_laptop.run("ingest", str(log.write(shared_laptop.folder / "log.jsonl")))
    return project.folder


def test_output_has_a_reference_that_show_opens(shared_laptop, folder):
    text = shared_laptop.run("blame", "fetch.py:2-7", cwd=folder).stdout
    assert re.search(r"^Lines 2-6: .+, 2026-03-0\d, on main  \[7b0e5c1a#3\]$", text, re.MULTILINE)
    assert "  Asked: Retry the requests that fail.\n  Agent: The supplier is down at night." in text
    assert text.endswith("Read on: teamlore show 7b0e5c1a#3\n")
    assert "fetch.py" in shared_laptop.run("show", "7b0e5c1a#3", cwd=folder).stdout


def test_line_by_a_person_is_said_to_be_unclaimed(shared_laptop, folder):
    text = shared_laptop.run("blame", "fetch.py:7", cwd=folder).stdout
    assert text.startswith("No conversation is known to have written fetch.py:7.")
    (found,) = shared_laptop.json("blame", "fetch.py:7", cwd=folder)
    assert list(found) == ["sessionId", "seq", "match", "author", "at", "request", "explanation"]
    assert found["match"] == "file"


def test_missing_file_is_an_error(shared_laptop, folder):
    assert (
        "no file fech.py" in shared_laptop.run("blame", "fech.py", cwd=folder, exit_code=1).stderr
    )


def test_tool_takes_a_path_and_lines(shared_laptop, folder):
    async def ask():
        async with over_stdio(shared_laptop, "--profile", "essential", cwd=folder) as client:
            return await client.call_tool("blame", {"path": "fetch.py", "lines": 3})

    text = asyncio.run(ask()).content[0].text
    assert "[7b0e5c1a#3] line 3" in text
    assert "Asked: Retry the requests that fail." in text
