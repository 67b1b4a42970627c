"""`teamlore doctor`."""

import os
import shutil
import time
from dataclasses import asdict

import typer

from teamlore import Client, Forbidden, TeamloreError, Unauthorized
from teamlore.common.findings import Finding
from teamlore.common.text import counted
from teamlore.local.connection import Connection
from teamlore_cli import output
from teamlore_cli.capture.spool import Spool, problem_log
from teamlore_cli.commands import servers
from teamlore_cli.options import AsJson

_STUCK_SECONDS = 60


def doctor(as_json: AsJson = False) -> None:
    """Check everything that teamlore depends on, and say how to mend what is wrong."""
    findings = [_git()]
    try:
        url = Connection().configured_url
        findings.append(_capture())
        findings += _team_gateway(url) if url else servers.diagnose_here()
    except TeamloreError as error:
        findings.append(Finding("Settings", False, error.message, "Correct that setting."))
    if as_json:
        output.print_json([asdict(finding) for finding in findings])
    else:
        for finding in findings:
            output.say(f"{'ok' if finding.ok else 'FAIL':<6}{finding.name:<12}{finding.detail}")
            if finding.fix:
                output.say(f"{'':<18}{finding.fix}")
    if not all(finding.ok for finding in findings):
        raise typer.Exit(1)


def _git() -> Finding:
    if found := shutil.which("git"):
        return Finding("git", True, f"{found}.")
    return Finding("git", False, "It is not on the PATH.", "Install it, so that repos are known.")


def _capture() -> Finding:
    spool = Spool()
    fix = f"`teamlore wait` sends what can be sent, and {problem_log()} says what went wrong."
    if refused := spool.waiting("refused"):
        detail = f"{counted(len(refused), 'upload')} set aside in {refused[0].parent}."
        return Finding("Capture", False, detail, f"{problem_log()} says why.")
    if stranded := spool.stranded_elsewhere():
        detail = f"Turns for another gateway wait in {', '.join(map(str, stranded))}."
        return Finding("Capture", False, detail, "Run `teamlore wait` signed in to that one.")
    waiting = [*spool.waiting("notes"), *spool.waiting("outbox")]
    if any(time.time_ns() - int(path.name[:20]) > _STUCK_SECONDS * 10**9 for path in waiting):
        return Finding("Capture", False, f"{counted(len(waiting), 'upload')} not sent.", fix)
    return Finding("Capture", True, "Nothing from a hook is stuck.")


def _team_gateway(url: str) -> list[Finding]:
    client = Client()
    try:
        status = client.call("status")
    except (Unauthorized, Forbidden) as refusal:
        fix = f"Ask an operator for a token, and run `teamlore login {url}`."
        return [Finding("Gateway", False, refusal.message, fix)]
    except TeamloreError as error:
        fix = "Check the address, and run `teamlore doctor` where the gateway runs."
        away = [Finding("Gateway", False, error.message, fix)]
        return away + (servers.diagnose_here() if os.environ.get("TEAMLORE_DATABASE_URL") else [])
    findings = [
        Finding("Gateway", True, f"{url}, version {status['version']}."),
        Finding("Jobs", status["healthy"], " ".join(status["problems"]) or "None is stuck."),
    ]
    try:
        return findings + [Finding(**finding) for finding in client.call("diagnose")]
    except Forbidden:
        return [*findings, Finding("Servers", True, "Not checked: that needs an operator's token.")]
