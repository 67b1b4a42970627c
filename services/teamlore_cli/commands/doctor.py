"""`teamlore doctor`."""

import os
import shutil
import time
from dataclasses import asdict
from pathlib import Path

import typer

from teamlore import Client, Forbidden, TeamloreError, Unauthorized
from teamlore.common.findings import Finding
from teamlore.common.text import counted
from teamlore.local.connection import Connection
from teamlore_cli import output
from teamlore_cli.capture.problems import problem_log
from teamlore_cli.capture.spool import Spool
from teamlore_cli.client import CommandClient
from teamlore_cli.commands import servers
from teamlore_cli.options import AsJson
from teamlore_cli.replies import Status

# An upload that has waited longer than this is reported as stuck.
_STUCK_SECONDS = 60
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
    verdict = "ok" if finding.ok else "FAIL"
    output.say(verdict.ljust(_VERDICT_WIDTH) + finding.name.ljust(_NAME_WIDTH) + finding.detail)
    if finding.fix:
        indent = " " * (_VERDICT_WIDTH + _NAME_WIDTH)
        output.say(indent + finding.fix)


def _check_everything() -> list[Finding]:
    findings = [_check_git()]
    try:
        team_url = Connection().configured_url
        findings.append(_check_capture())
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


def _check_capture() -> Finding:
    spool = Spool()
    if refused := spool.waiting("refused"):
        detail = f"{counted(len(refused), 'upload')} set aside in {refused[0].parent}."
        return Finding("Capture", False, detail, f"{problem_log()} says why.")
    if stranded := spool.stranded_elsewhere():
        folders = ", ".join(str(folder) for folder in stranded)
        detail = f"Turns for another gateway wait in {folders}."
        return Finding("Capture", False, detail, "Run `teamlore wait` signed in to that one.")
    # "notes" holds what hooks wrote, and "outbox" the requests that were made from that.
    unsent = spool.waiting("notes") + spool.waiting("outbox")
    if any(_seconds_waited(file) > _STUCK_SECONDS for file in unsent):
        fix = f"`teamlore wait` sends what can be sent, and {problem_log()} says what went wrong."
        return Finding("Capture", False, f"{counted(len(unsent), 'upload')} not sent.", fix)
    return Finding("Capture", True, "Nothing from a hook is stuck.")


def _seconds_waited(file: Path) -> float:
    """Read a spooled file's age from its name, which starts with its time in nanoseconds."""
    timestamp, _, _ = file.stem.partition("-")
    age_nanoseconds = time.time_ns() - int(timestamp)
    return age_nanoseconds / 1e9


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
