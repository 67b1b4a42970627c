"""The README's commands, run as they stand."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.support.machine import new_checkout

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text()


def code_blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)


def shell_commands():
    lines = "".join(code_blocks("sh")).splitlines()
    return [line.partition(" #")[0].strip() for line in lines]


def test_every_other_command_is_accounted_for():
    """`make test` is this run, and test_install.py installs a clone."""
    others = [command for command in shell_commands() if not command.startswith("teamlore ")]
    assert others == ["make demo", "make test", "pip install .", "cd your-repo"]


def test_demo_prints_what_is_shown():
    # With these, make uses this environment and installs nothing.
    options = [f"BIN={Path(sys.executable).parent}", "INSTALLED=README.md", "-o", "README.md"]
    printed = subprocess.check_output(["make", "demo", *options], cwd=ROOT, text=True)
    shown = "".join(code_blocks("text"))
    assert set(shown.splitlines()) - set(printed.splitlines()) == {"..."}
    _, _, after_prompt = printed.partition("In another, they type")
    assert "integer cents" in after_prompt


def test_commands_work_in_a_new_repo(laptop, tmp_path, monkeypatch):
    repo = new_checkout(tmp_path / "your-repo", "git@github.com:acme/shop.git")
    (laptop.folder / ".claude").mkdir()
    monkeypatch.setenv("BROWSER", "echo opened %s")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    printed = ""
    for command in shell_commands():
        program, *arguments = shlex.split(command)
        if program != "teamlore":
            continue
        process = laptop.start(*arguments, cwd=repo, stdin=subprocess.PIPE)
        stdout, stderr = process.communicate("y\n", timeout=120)
        assert (process.returncode, stderr) == (0, ""), command
        printed += stdout
    assert "teamlore hook SessionStart" in (repo / ".claude/settings.json").read_text()
    for expected in (
        "# Briefing for github.com/acme/shop",
        "Nothing waits",
        "opened http://127.0.0.1",
    ):
        assert expected in printed
