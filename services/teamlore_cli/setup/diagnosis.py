"""What `doctor` says about each coding agent. A finding that is ok but has a fix is a warning."""

import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from teamlore.common.findings import Finding
from teamlore.common.text import counted, duration
from teamlore.local import checkout
from teamlore_cli import program
from teamlore_cli.agents.spec import AgentSpec
from teamlore_cli.capture import health
from teamlore_cli.capture.ingest.discovery import discover
from teamlore_cli.capture.transcripts import last_change
from teamlore_cli.capture.transcripts.lines import READ_ERRORS
from teamlore_cli.capture.transcripts.transcript import Transcript
from teamlore_cli.capture.transcripts.turns import Skip
from teamlore_cli.setup import detection, presence
from teamlore_cli.setup.changes import plan_changes
from teamlore_cli.setup.edits import FileEdit

_FORMAT_ADVICE = "Its format may have changed, so turns may be lost. Upgrade teamlore."


def check_agents(folder: Path) -> list[Finding]:
    """Check each agent that is found, for the checkout around a folder."""
    top_level = checkout.top_level(str(folder))
    root = Path(top_level) if top_level else None
    findings = []
    for agent in detection.agents_in_use(root or folder):
        findings.append(_describe(agent, root))
        if root and detection.is_set_up_for(agent, root):
            findings += _check_set_up(agent, root)
        elif root:
            findings += _check_leftovers(agent, root)
        if warning := _check_newest_transcript(agent):
            findings.append(warning)
    if presence.is_set_up(folder):
        findings.append(_check_launcher())
    return findings


def _describe(agent: AgentSpec, root: Path | None) -> Finding:
    if root is None:
        detail = "Installed. This folder is not in a repo."
    elif detection.is_set_up_for(agent, root):
        detail = "Set up here."
    else:
        detail = f"Not set up here: `teamlore setup --agent {agent.option}` does that."
    if agent.is_captured:
        detail += f" {_last_capture(agent)}"
    return Finding(agent.title, ok=True, detail=detail)


def _last_capture(agent: AgentSpec) -> str:
    captured_at = health.last_capture(agent.id)
    if captured_at is not None:
        age = duration(time.time() - captured_at)
        return f"Its hooks last sent turns to this gateway {age} ago."
    if health.has_captured_for_another_gateway(agent.id):
        return (
            "So far its hooks have sent turns only to another gateway. "
            "`teamlore setup` offers to read a repo's past conversations into this one."
        )
    return "Its hooks have sent no turns yet. They do after each reply in a repo that is set up."


def _check_set_up(agent: AgentSpec, root: Path) -> list[Finding]:
    shared_edits = [edit for edit in agent.edits() if not edit.is_personal]
    personal_edits = [edit for edit in agent.edits() if edit.is_personal]
    findings = _check_files(agent, root, shared_edits)
    # Git does not bring personal files into a linked worktree, so agents read the main checkout's.
    findings += _check_files(agent, detection.main_checkout(root), personal_edits)
    if agent.find_obstacle and (fix := agent.find_obstacle(root)):
        findings.append(Finding(agent.title, ok=True, detail="It skips the hooks here.", fix=fix))
    return findings


def _check_files(agent: AgentSpec, root: Path, edits: Sequence[FileEdit]) -> list[Finding]:
    plan = plan_changes(root, edits, remove=False)
    findings = [Finding(agent.title, ok=False, detail=problem) for problem in plan.problems]
    if plan.changes:
        names = ", ".join(change.name for change in plan.changes)
        detail = f"teamlore's part is missing, or of an older form, in {names}."
        fix = f"Run `teamlore setup --agent {agent.option}` in {root}."
        findings.append(Finding(agent.title, ok=True, detail=detail, fix=fix))
    return findings


def _check_leftovers(agent: AgentSpec, root: Path) -> list[Finding]:
    """Warn of personal hooks, which stay when a teammate takes the shared ones out."""
    personal_edits = [edit for edit in agent.edits() if edit.is_personal]
    fix = f"To stop that, run `teamlore setup --remove --agent {agent.option}`."
    return [
        Finding(agent.title, ok=True, detail=f"Your {change.name} still captures here.", fix=fix)
        for change in plan_changes(root, personal_edits, remove=True).changes
    ]


def _check_newest_transcript(agent: AgentSpec) -> Finding | None:
    """Warn if the agent now writes something that its reader does not understand."""
    discovery = discover(agent.transcript_folders())
    if discovery.errors:
        fix = "If the file is whole and yours to read, its format has changed. Upgrade teamlore."
        return Finding(agent.title, ok=True, detail=discovery.errors[0], fix=fix)
    if not discovery.files:
        return None
    newest = max(discovery.files, key=lambda path: last_change.changed_at(path) or 0)
    problem = _reading_problem(newest)
    if problem is None:
        return None
    detail = f"Its newest transcript, {newest}, {problem}."
    return Finding(agent.title, ok=True, detail=detail, fix=_FORMAT_ADVICE)


def _reading_problem(path: Path) -> str | None:
    transcript = Transcript(path)
    try:
        turn_count = sum(1 for _ in transcript.turns())
    except READ_ERRORS as error:
        return f"cannot be read: {error}"
    if unknown_count := transcript.skipped[Skip.UNKNOWN_RECORD]:
        return f"has {counted(unknown_count, 'unknown record')}"
    # A few damaged lines among good ones come from a crash, not from a new format.
    if transcript.skipped[Skip.DAMAGED_LINE] and turn_count == 0:
        return "has no line that can be read"
    return None


def _check_launcher() -> Finding:
    if program.has_launcher():
        return Finding("Launcher", ok=True, detail=f"{program.launcher()}.")
    return Finding(
        "Launcher",
        ok=shutil.which("teamlore") is not None,
        detail=f"{program.launcher()} is missing, or starts another installation.",
        fix="Hooks need it where teamlore is not on the PATH. Run `teamlore setup`.",
    )
