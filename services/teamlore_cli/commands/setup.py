"""`teamlore setup` and `teamlore hook`."""

import sys
from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from teamlore import InvalidRequest
from teamlore.common.text import counted
from teamlore.local import checkout, working_directory
from teamlore_cli import output, program
from teamlore_cli.agents import all_agents
from teamlore_cli.agents.spec import AgentSpec
from teamlore_cli.capture import conversations
from teamlore_cli.capture.control import notices, state
from teamlore_cli.capture.control.choices import Mode
from teamlore_cli.capture.control.sites import Site
from teamlore_cli.capture.spool import Spool
from teamlore_cli.commands.ingest import backfill
from teamlore_cli.setup import detection, presence
from teamlore_cli.setup import judge as judging
from teamlore_cli.setup.changes import Change, plan_changes
from teamlore_cli.setup.edits import FileEdit
from teamlore_cli.setup.ignoring import keep_out_of_git

_AGENTS_BY_OPTION = {agent.option: agent for agent in all_agents()}
# typer takes an option's choices from an enum.
Agent = StrEnum("Agent", list(_AGENTS_BY_OPTION))  # type: ignore[misc]


def setup(
    agent: Annotated[
        list[Agent] | None, typer.Option(help="Repeatable. Default: those that are installed.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing, and say yes.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Take it all out again.")] = False,
    no_backfill: Annotated[
        bool, typer.Option("--no-backfill", help="Leave this repo's past transcripts alone.")
    ] = False,
    judge: Annotated[
        judging.Judge | None,
        typer.Option(
            help="The agent that judges lessons, under your login. --yes leaves it as it is."
        ),
    ] = None,
) -> None:
    """Have this repo's conversations captured, and each new one start with a briefing."""
    root = _repo_root()
    if judge:
        judging.require_possible(judge)
    if judge is judging.Judge.NONE:
        # Turning the judge off must not depend on agreeing to change the repo's files.
        judging.choose(judge)
    if agent:
        unique_options = dict.fromkeys(agent)
        agents = [_AGENTS_BY_OPTION[option] for option in unique_options]
    elif remove:
        agents = all_agents()
    else:
        agents = _agents_in_use(root)

    problems = _edit_files(root, agents, remove=remove, yes=yes)
    for problem in problems:
        output.warn(problem, label="error")

    # The other files were changed, so they need the remaining steps in spite of a problem.
    if judge and judge is not judging.Judge.NONE:
        judging.choose(judge)
    if not remove:
        program.install_launcher()
        _print_advice(root, agents)
        current = state.at(Site(str(root)))
        output.say("\n".join(notices.explanation(current)))
        if judge is None:
            judging.offer([agent.program for agent in agents], may_ask=not yes)
        if not no_backfill and current.mode is not Mode.OFF:
            _offer_backfill(root, agents, yes=yes)
    elif not presence.is_set_up(root):
        # Otherwise a hook in another repo would catch up on this one's open conversations.
        conversations.forget_under(Spool(), root)
    if problems:
        raise typer.Exit(1)


def hook(event: Annotated[str, typer.Argument(help="The agent's name for the event.")]) -> None:
    """Run by an agent, with JSON on standard input. `teamlore setup` registers it."""
    # `entry.py` runs hooks without loading typer. This command lists them in --help.
    from teamlore_cli.capture import hook

    hook.main([event])


def _repo_root() -> Path:
    top_level = checkout.top_level(str(working_directory.require()))
    if top_level is None:
        raise InvalidRequest("Run this inside a git checkout: it sets up one repo.")
    root = Path(top_level)
    if root == Path.home().resolve():
        raise InvalidRequest(
            "This checkout is your home, where the files would apply to every repo."
        )
    return root


def _agents_in_use(root: Path) -> list[AgentSpec]:
    agents = detection.agents_in_use(root)
    if not agents:
        options = ", ".join(_AGENTS_BY_OPTION)
        raise InvalidRequest(f"No agent was found. Name one with --agent: {options}.")
    return agents


def _edit_files(root: Path, agents: Sequence[AgentSpec], *, remove: bool, yes: bool) -> list[str]:
    """Show the changes, ask, and apply them. Return an error message for each that failed."""
    edits = detection.removable_edits(agents, root) if remove else detection.edits_of(agents)
    plan = plan_changes(root, edits, remove=remove)
    files = counted(len(plan.changes), "file")

    for change in plan.changes:
        output.say(change.diff() + "\n")
    if plan.changes and not yes and not _confirm(f"Change {files}?"):
        raise InvalidRequest("No file was changed. Pass --yes to apply this without a question.")

    problems = plan.problems + _apply(plan.changes)
    if not remove:
        problems += _ignore_personal_files(root, edits)
    if not problems:
        output.say(f"Changed {files}." if plan.changes else "Nothing to change.")
    return problems


def _apply(changes: Sequence[Change]) -> list[str]:
    """Apply the changes, and return an error message for each one that failed."""
    problems = []
    for change in changes:
        try:
            change.apply()
        except OSError as error:
            problems.append(f"Cannot write {change.name}: {error.strerror}.")
    return problems


def _ignore_personal_files(root: Path, edits: Sequence[FileEdit]) -> list[str]:
    """Have git ignore one person's files, and return an error message for each that it does not."""
    problems = []
    for name in [edit.path for edit in edits if edit.is_personal]:
        try:
            keep_out_of_git(root, name)
        except OSError as error:
            problems.append(f"Cannot have git ignore {name}: {error.strerror}. Do not commit it.")
    return problems


def _print_advice(root: Path, agents: Sequence[AgentSpec]) -> None:
    for agent in agents:
        output.say(agent.advice)
    main_root = detection.main_checkout(root)
    if main_root != root:
        output.say(f"Some agents read a worktree's hooks from {main_root}, so run this there too.")


def _offer_backfill(root: Path, agents: Sequence[AgentSpec], *, yes: bool) -> None:
    from teamlore_cli.capture.ingest.discovery import discover
    from teamlore_cli.capture.ingest.upload import TranscriptUploader

    folders = []
    for agent in agents:
        folders += agent.transcript_folders()
    repo = checkout.repo_key(str(root))
    discovery = discover(folders)
    for error in discovery.errors:
        output.warn(error)
    # Nothing is uploaded here. The uploader only finds each transcript's repo.
    uploader = TranscriptUploader(repo=None)
    transcripts_by_repo: dict[str | None, list[Path]] = {}
    for path in discovery.files:
        transcripts_by_repo.setdefault(uploader.repo_of(path), []).append(path)

    transcripts = transcripts_by_repo.pop(repo, [])
    _print_passed_over(transcripts_by_repo)
    if not transcripts:
        output.say("To start from this repo's commit messages, run `teamlore ingest --git`.")
        return

    past = counted(len(transcripts), "past transcript")
    if yes or _confirm(f"Read {past} of {repo} as well, and its commits and instruction files?"):
        backfill(root, transcripts)
    else:
        output.say("Past transcripts were left alone. `teamlore setup` offers them again.")


def _print_passed_over(transcripts_by_repo: Mapping[str | None, Sequence[Path]]) -> None:
    for repo, paths in transcripts_by_repo.items():
        if repo:
            what = f"{counted(len(paths), 'transcript')} of {repo}"
        else:
            what = f"{counted(len(paths), 'file')} with no readable conversation"
        example = paths[0] if len(paths) == 1 else f"such as {paths[0]}"
        output.say(f"Passed over {what} ({example}).")


def _confirm(question: str) -> bool:
    """Ask a yes/no question. An empty answer means yes in a terminal, and no from a pipe."""
    try:
        return typer.confirm(question, default=sys.stdin.isatty())
    except typer.Abort:
        # Ctrl-C or the end of the input left the prompt's line unfinished.
        output.say("")
        return False
