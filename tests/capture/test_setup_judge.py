"""`teamlore setup` offers an installed agent as the judge of lessons."""

import json
import os
import pty
import shutil
import sys
from pathlib import Path

import pytest

from teamlore import InvalidRequest
from teamlore.local.embedded import EmbeddedGateway
from teamlore_cli.commands.setup import Agent, setup
from teamlore_cli.setup.judge import Judge
from tests.support.machine import new_checkout
from tests.support.stand_in import StandIn


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Go to a checkout, on a machine that has only git and the stand-ins."""
    monkeypatch.chdir(new_checkout(tmp_path / "app", "git@github.com:acme/api.git"))
    Path.home().mkdir()
    folder = StandIn(tmp_path / "programs").folder
    (folder / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(folder))
    return folder


@pytest.fixture
def type_in(monkeypatch):
    keyboard, terminal = pty.openpty()
    with os.fdopen(terminal) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        yield lambda text: os.write(keyboard, text.encode())
    os.close(keyboard)


def set_up(**options):
    setup(agent=[Agent("codex")], no_backfill=True, **options)


def judge():
    return EmbeddedGateway().wanted_settings().get("lesson_model")


def test_yes_alone_only_recommends_it(programs, type_in, capsys):
    type_in("y\n")
    set_up(yes=True)
    said = capsys.readouterr().out
    for words in ("your login", "allowance", "a fifth of", "50 calls a day", "--judge codex"):
        assert words in said
    assert judge() is None


@pytest.mark.parametrize(("answer", "chosen"), [("y", "agent/codex"), ("", None)])
def test_person_is_asked(programs, type_in, answer, chosen):
    type_in(f"y\n{answer}\n")
    set_up()
    assert judge() == chosen


def test_choice_is_saved_with_the_programs_folder_until_it_is_turned_off(
    programs, monkeypatch, capsys
):
    set_up(yes=True, judge=Judge.CLAUDE_CODE)
    saved = json.loads((EmbeddedGateway().home / "settings.json").read_text())
    assert saved == {"lesson_model": "agent/claude-code", "agent_path": str(programs.resolve())}
    with monkeypatch.context() as bare:
        bare.setenv("PATH", "")
        assert EmbeddedGateway().wanted_settings() == saved

    set_up(yes=True, judge=Judge.NONE)
    assert judge() == "none"
    set_up(yes=True)
    assert "Recommended" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("asked", "chosen"), [(Judge.NONE, "none"), (Judge.CLAUDE_CODE, "agent/codex")]
)
def test_declining_the_files_can_only_turn_the_judge_off(programs, type_in, asked, chosen):
    set_up(yes=True, judge=Judge.CODEX)
    type_in("n\n")
    with pytest.raises(InvalidRequest, match="No file was changed"):
        setup(agent=[Agent("claude-code")], judge=asked)
    assert judge() == chosen
    assert not Path(".claude").exists()


def test_choice_that_cannot_work_changes_nothing(programs, monkeypatch, capsys):
    (programs / "claude").unlink()
    with pytest.raises(InvalidRequest, match="not on the PATH"):
        set_up(yes=True, judge=Judge.CLAUDE_CODE)
    monkeypatch.setenv("TEAMLORE_URL", "https://teamlore.example")
    with pytest.raises(InvalidRequest, match="operator"):
        set_up(yes=True, judge=Judge.CODEX)
    assert not Path(".codex").exists()

    set_up(yes=True)
    assert "Recommended" not in capsys.readouterr().out
