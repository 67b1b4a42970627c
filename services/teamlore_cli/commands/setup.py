"""`teamlore setup` and `teamlore hook`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from teamlore import InvalidRequest
from teamlore.common.text import counted
from teamlore.local import checkout
from teamlore_cli import output
from teamlore_cli.capture import agents
from teamlore_cli.capture.agents import Agent
from teamlore_cli.capture.changes import Change, plan
from teamlore_cli.capture.config_files import Unusable
from teamlore_cli.commands.ingest import ingest


def setup(
    agent: Annotated[
        list[Agent] | None, typer.Option(help="Repeatable. Default: those that are installed.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing, and say yes.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Take it all out again.")] = False,
    no_backfill: Annotated[
        bool, typer.Option("--no-backfill", help="Leave this repo's past transcripts alone.")
    ] = False,
) -> None:
    """Have this repo's conversations captured, and each new one start with a briefing."""
    if (found := checkout.top_level(str(Path.cwd()))) is None:
        raise InvalidRequest("Run this inside a git checkout: it sets up one repo.")
    if (root := Path(found)) == Path.home().resolve():
        raise InvalidRequest(
            "This checkout is your home, where the files would apply to every repo."
        )
    chosen = agent or [each for each in Agent if remove or each.is_used(root)]
    if not chosen:
        raise InvalidRequest(f"No agent was found. Name one with --agent: {', '.join(Agent)}.")
    changes, problems = _plan(root, chosen, remove)
    for change in changes:
        output.say(change.diff() + "\n")
    if changes and not (yes or _agrees(f"Change {counted(len(changes), 'file')}?")):
        raise InvalidRequest("Nothing was changed. Pass --yes to apply this without a question.")
    for change in changes:
        try:
            change.apply()
        except OSError as error:
            problems.append(f"Cannot write {change.name}: {error.strerror}.")
    for problem in problems:
        output.warn(problem, "error")
    if problems:
        raise typer.Exit(1)
    output.say(f"Changed {counted(len(changes), 'file')}." if changes else "Nothing to change.")
    if not remove:
        _advise(chosen)
    if not (remove or no_backfill):
        _offer_backfill(root, chosen, yes)


def hook(event: Annotated[str, typer.Argument(help="The agent's name for the event.")]) -> None:
    """Run by an agent, with JSON on standard input. `teamlore setup` registers it."""
    from teamlore_cli.capture import hook

    hook.main([event])


def _plan(root: Path, chosen: list[Agent], remove: bool) -> tuple[list[Change], list[str]]:
    # By real path: agents can share a file through a link.
    changes: dict[Path, Change] = {}
    problems = []
    for agent in dict.fromkeys(chosen):
        for name, edit in agents.edits(agent, remove=remove).items():
            try:
                if change := plan(root, name, edit):
                    changes[(root / name).resolve()] = change
            except Unusable as reason:
                problems.append(f"{name} is left as it is: {reason}. Mend it and run this again.")
    return list(changes.values()), problems


def _advise(chosen: list[Agent]) -> None:
    for agent in chosen:
        output.say(agents.AFTERWARDS[agent])
    if len(agents.program()) > 1:
        output.warn(
            "teamlore is not on the PATH, so these files name this machine's Python. Before you "
            "commit them, put it on the PATH and run this again."
        )


def _offer_backfill(root: Path, chosen: list[Agent], yes: bool) -> None:
    from teamlore_cli.capture.transcripts.discovery import discover
    from teamlore_cli.capture.transcripts.upload import Uploader

    repo, uploader = checkout.repo_key(str(root)), Uploader(None)
    found = discover([folder for agent in chosen for folder in agent.transcript_folders()])
    if past := [path for path in found.files if uploader.repo_of(path) == repo]:
        if yes or _agrees(f"Read {counted(len(past), 'past transcript')} of {repo} as well?"):
            ingest(past)
        else:
            output.say("Past transcripts were left alone. `teamlore setup` offers them again.")


def _agrees(question: str) -> bool:
    """A pipe's answer counts too, but its silence does not."""
    try:
        return typer.confirm(question, default=sys.stdin.isatty())
    except typer.Abort:
        output.say("")
        return False
