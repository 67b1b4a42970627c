"""`teamlore doctor`."""

import os
import shutil
from dataclasses import asdict

import typer

from teamlore import Client, Forbidden, TeamloreError, Unauthorized
from teamlore.common.findings import Finding
from teamlore.local import working_directory
from teamlore.local.connection import Connection
from teamlore_cli import output
from teamlore_cli.capture import health
from teamlore_cli.client import CommandClient
from teamlore_cli.commands import servers
from teamlore_cli.continuity import git_hooks
from teamlore_cli.options import AsJson
from teamlore_cli.replies import Status

_VERDICT_WIDTH = 6
_NAME_WIDTH = 12


def doctor(as_json: AsJson = False) -> None:
    """Check everything that teamlore depends on, and say how to mend what is wrong."""
    findings = _check_everything()
    if as_json:
        output.print_json([asdict(finding) for finding in findings])
    else:
        for finding in findings:
            _show(finding)
    if not all(finding.ok for finding in findings):
        raise typer.Exit(1)


def _show(finding: Finding) -> None:
    if not finding.ok:
        verdict = "FAIL"
    elif finding.fix:
        verdict = "warn"
    else:
        verdict = "ok"
    output.say(verdict.ljust(_VERDICT_WIDTH) + finding.name.ljust(_NAME_WIDTH) + finding.detail)
    if finding.fix:
        indent = " " * (_VERDICT_WIDTH + _NAME_WIDTH)
        output.say(indent + finding.fix)


def _check_everything() -> list[Finding]:
    findings = [_check_git()]
    try:
        team_url = Connection().configured_url
        findings.extend(_check_working_directory())
        findings.append(health.check_spool())
        if team_url:
            findings.extend(_check_team_gateway(team_url))
        else:
            findings.extend(servers.diagnose_here())
    except TeamloreError as error:
        findings.append(Finding("Settings", False, error.message, "Correct that setting."))
    return findings


def _check_git() -> Finding:
    if program := shutil.which("git"):
        return Finding("git", True, f"{program}.")
    return Finding("git", False, "It is not on the PATH.", "Install it, so that repos are known.")


def _check_working_directory() -> list[Finding]:
    folder = working_directory.find()
    if folder is None:
        return [Finding("Folder", False, working_directory.removed().message)]
    # Imported here, because it loads every transcript reader.
    from teamlore_cli.setup.diagnosis import check_agents

    findings = check_agents(folder)
    if git_hooks_finding := git_hooks.check(folder):
        findings.append(git_hooks_finding)
    return findings


def _check_team_gateway(url: str) -> list[Finding]:
    client = CommandClient()
    try:
        status: Status = client.call("status")
    except (Unauthorized, Forbidden) as refusal:
        fix = f"Ask an operator for a token, and run `teamlore login {url}`."
        return [Finding("Gateway", False, refusal.message, fix)]
    except TeamloreError as error:
        fix = "Check the address, and run `teamlore doctor` where the gateway runs."
        findings = [Finding("Gateway", False, error.message, fix)]
        gateway_runs_here = bool(os.environ.get("TEAMLORE_DATABASE_URL"))
        if gateway_runs_here:
            findings.extend(servers.diagnose_here())
        return findings
    job_problems = " ".join(status["problems"])
    return [
        Finding("Gateway", True, f"{url}, version {status['version']}."),
        Finding("Jobs", status["healthy"], job_problems or "None is stuck."),
        *_ask_for_diagnosis(client),
    ]


def _ask_for_diagnosis(client: Client) -> list[Finding]:
    try:
        return [Finding(**fields) for fields in client.call("diagnose")]
    except Forbidden:
        return [Finding("Servers", True, "Not checked: that needs an operator's token.")]
