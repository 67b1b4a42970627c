"""`teamlore --help`, and what a command says when it has nothing to show."""

import pytest
import typer.main
from typer.testing import CliRunner

from teamlore_cli.help_sections import SECTIONS
from teamlore_cli.main import app
from tests.support.machine import new_checkout


def test_every_command_is_in_one_section():
    listed = " ".join(SECTIONS.values()).split()
    assert sorted(listed) == sorted(typer.main.get_command(app).commands)


def commands_of(group):
    for command in group.commands.values():
        yield from commands_of(command) if hasattr(command, "commands") else [command]


def test_every_option_is_explained():
    unexplained = [
        (command.name, parameter.name)
        for command in commands_of(typer.main.get_command(app))
        for parameter in command.params
        if not (parameter.help or parameter.hidden)
    ]
    assert unexplained == []


def test_help_starts_with_the_everyday_commands_and_cuts_no_summary():
    _, _, commands = CliRunner().invoke(app, ["--help"]).output.partition("Every day:\n")
    assert commands.split()[0] == "setup"
    assert "..." not in commands


@pytest.mark.parametrize(
    ("command", "next_step"),
    [
        ("review", "`teamlore lessons`"),
        ("lessons", "`teamlore remember"),
        ("sessions", "`teamlore ingest"),
        ("signals", "`teamlore event"),
        ("token list", "`teamlore token create"),
        ("worktree list", "`teamlore worktree ensure`"),
    ],
)
def test_empty_result_says_what_to_do_next(shared_laptop, tmp_path, command, next_step):
    repo = new_checkout(tmp_path / "repo", "git@github.com:acme/empty.git")
    assert next_step in shared_laptop.run(*command.split(), cwd=repo).stdout
