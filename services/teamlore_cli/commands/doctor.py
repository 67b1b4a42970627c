"""`teamlore doctor`."""

import os
import shutil
from dataclasses import asdict

import typer

from teamlore import Client, Forbidden, TeamloreError, Unauthorized
from teamlore.common import storage_faults
from teamlore.common.findings import Finding
from teamlore.common.home import home_directory, read_json_object
from teamlore.local import working_directory
from teamlore.local.connection import Connection
from teamlore.local.endpoint import ADDRESS_FILE, gateway_is_alive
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
            findings.extend(_check_embedded_gateway())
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


def _check_embedded_gateway() -> list[Finding]:
    findings = servers.diagnose_here()
    if not all(finding.ok for finding in findings):
        return findings
    # A running gateway may have met a fault that this process cannot see, such as its own limits.
    if problem := _problem_of_running_gateway():
        fix = "Run `teamlore stop`. The next command starts a new gateway, and jobs go on."
        findings.append(Finding("Gateway", False, problem, fix))
    return findings


def _problem_of_running_gateway() -> str | None:
    home = home_directory()
    address = read_json_object(home / ADDRESS_FILE)
    if not address or not gateway_is_alive(home):
        return None
    try:
        status: Status = CommandClient(address["url"], address["token"]).call("status")
    except TeamloreError as error:
        return _without_pointer(error.message)
    return None if status["healthy"] else _without_pointer(status["problems"][0])


def _without_pointer(problem: str) -> str:
    return problem.removesuffix(storage_faults.POINTER_TO_DOCTOR)


def _check_team_gateway(url: str) -> list[Finding]:
    client = CommandClient()
    try:
        status: Status = client.call("status")
    except (Unauthorized, Forbidden) as refusal:
        fix = f"Ask an operator for a token, and run `teamlore login {url}`."
        return [Finding("Gateway", False, refusal.message, fix)]
    except TeamloreError as error:
        fix = "Check the address, and run `teamlore doctor` where the gateway runs."
        findings = [Finding("Gateway", False, _without_pointer(error.message), fix)]
        gateway_runs_here = bool(os.environ.get("TEAMLORE_DATABASE_URL"))
        if gateway_runs_here:
            findings.extend(servers.diagnose_here())
        return findings
    diagnosis = _ask_for_diagnosis(client)
    return [
        Finding("Gateway", True, f"{url}, version {status['version']}."),
        *_check_jobs(status, diagnosis),
        *diagnosis,
    ]


def _check_jobs(status: Status, diagnosis: list[Finding]) -> list[Finding]:
    problems = [_without_pointer(problem) for problem in status["problems"]]
    if status["healthy"]:
        return [Finding("Jobs", True, " ".join(problems) or "None is stuck.")]
    # The first problem is the cause. The diagnosis may have it already, with its way out.
    if any(finding.detail == problems[0] for finding in diagnosis):
        return []
    fix = "This is mended where the team's gateway and workers run, with `teamlore doctor` there."
    return [Finding("Jobs", False, " ".join(problems), fix)]


def _ask_for_diagnosis(client: Client) -> list[Finding]:
    try:
        return [Finding(**fields) for fields in client.call("diagnose")]
    except Forbidden:
        return [Finding("Servers", True, "Not checked: that needs an operator's token.")]
