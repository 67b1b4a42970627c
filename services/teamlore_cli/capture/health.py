"""What `teamlore doctor` says about capture on this machine."""

import time
from pathlib import Path

from teamlore.common.findings import Finding
from teamlore.common.home import read_json_object
from teamlore.common.text import counted
from teamlore_cli.capture.problems import problem_log
from teamlore_cli.capture.spool import Spool

# An upload that has waited longer than this is reported as stuck.
_STUCK_SECONDS = 60
_MAX_NAMED_FILES = 3


def record_capture(spool: Spool, session_id: str) -> None:
    """Record that the gateway has just taken turns of this session."""
    agent_id, _, _ = session_id.partition(":")
    spool.save("captures", agent_id, {"at": time.time()})


def last_capture(agent_id: str) -> float | None:
    """Return when the gateway last took turns from this agent's hooks, in epoch seconds."""
    entry = Spool().load("captures", agent_id)
    return entry["at"] if entry else None


def has_captured_for_another_gateway(agent_id: str) -> bool:
    return Spool().is_saved_elsewhere("captures", agent_id)


def check_spool() -> Finding:
    spool = Spool()
    if refused := spool.waiting("refused"):
        newest = ", ".join(_describe(file) for file in refused[-_MAX_NAMED_FILES:])
        detail = f"{counted(len(refused), 'upload')} set aside in {refused[0].parent}: {newest}."
        fix = f"{problem_log()} says why. Move a request to ../outbox to send it again."
        return Finding("Capture", False, detail, fix)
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


def _describe(file: Path) -> str:
    """Name a file that was set aside, with its conversation if it is a request about one."""
    entry = read_json_object(file) or {}
    match entry.get("arguments"):
        case {"sessionId": session_id, "scopeKey": repo}:
            return f"{file.name} (session {session_id} of {repo})"
        case _:
            return file.name


def _seconds_waited(file: Path) -> float:
    """Read a spooled file's age from its name, which starts with its time in nanoseconds."""
    timestamp, _, _ = file.stem.partition("-")
    age_nanoseconds = time.time_ns() - int(timestamp)
    return age_nanoseconds / 1e9
