"""Keep a repo's continuity files up to date. If nothing has changed, nothing is written."""

import time
from pathlib import Path
from typing import NotRequired, TypedDict

from teamlore import Client
from teamlore.common.event_log import CYCLE, LOG_SESSION
from teamlore.common.home import read_json_object, write_private_json
from teamlore.common.text import storable
from teamlore.ids import canonical_json, digest
from teamlore.local import checkout
from teamlore_cli.capture.control import state as capture_state
from teamlore_cli.capture.control.sites import Site
from teamlore_cli.continuity import files, snapshots
from teamlore_cli.continuity.folder import default_folder, unread_edits
from teamlore_cli.options import RepoBranch
from teamlore_cli.replies import BrokenLink, Signals, Verification

_SECONDS_BETWEEN_SNAPSHOTS = 1_800
_STATE_NAME_CHARS = 12


class CycleResult(TypedDict):
    changed: bool
    # The folder that the files are written to.
    folder: str
    # These are present only if `changed` is true.
    snapshot: NotRequired[str | None]
    broken: NotRequired[list[BrokenLink]]
    # A sentence about each edit to the files.
    notes: NotRequired[list[str]]


def run_once(client: Client, folder: Path, budget: int, query: str | None) -> CycleResult:
    """If anything has changed, verify the log, take any snapshot due, and write the files."""
    repo = checkout.repo_key(str(folder))
    branch = checkout.current_branch(str(folder))
    destination = default_folder(repo)
    state_file = _state_file(destination, folder)
    state = read_json_object(state_file) or {}
    fingerprint = _fingerprint(client, repo, folder, budget, query)
    if fingerprint == state.get("fingerprint") and not unread_edits(destination):
        return CycleResult(changed=False, folder=str(destination))

    verification: Verification = client.call("verify_chains", scopeKey=repo, sessionId=LOG_SESSION)
    capture = capture_state.at(Site(str(folder)))
    snapshot_name = None
    seconds_since_snapshot = time.time() - state.get("snapshotAt", 0)
    if capture.is_capturing and seconds_since_snapshot >= _SECONDS_BETWEEN_SNAPSHOTS:
        snapshot = snapshots.take(client, str(folder), slug=CYCLE, source=CYCLE, capture=capture)
        snapshot_name = snapshot["name"]
        state["snapshotAt"] = time.time()
    repo_branch = RepoBranch(repo, branch, checkout.top_level(str(folder)))
    written = files.write_files(client, repo_branch, destination, budget=budget, query=query)
    if capture.is_capturing:
        client.call(
            "record_event",
            capture.scope,
            scopeKey=repo,
            kind="automation",
            source=CYCLE,
            summary="Refreshed the files.",
        )
    state["fingerprint"] = fingerprint
    write_private_json(state_file, state)
    return CycleResult(
        changed=True,
        folder=str(destination),
        snapshot=snapshot_name,
        broken=verification["broken"],
        notes=written.notes,
    )


def _state_file(destination: Path, folder: Path) -> Path:
    """Return the path of the file with the last cycle's state. Each worktree has its own."""
    folder_digest = digest(storable(str(folder)))
    name = folder_digest[:_STATE_NAME_CHARS]
    return destination / "automation" / f"{name}.json"


def _fingerprint(client: Client, repo: str, folder: Path, budget: int, query: str | None) -> str:
    """Hash everything that the files depend on, to detect a change."""
    signals: Signals = client.call("get_signals", scopeKey=repo)
    latest_event = signals["latestEvent"]
    log_head = latest_event["hash"] if latest_event else None
    context = client.call("get_context", scopeKey=repo)
    context_state = [context["digest"], context["activeBranch"], context["branches"]]
    checkout_state = snapshots.describe_checkout(str(folder))
    inputs = [log_head, context_state, budget, query, checkout_state]
    return digest(storable(canonical_json(inputs)))
