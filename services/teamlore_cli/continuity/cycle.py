"""Keep a repo's continuity files fresh, and leave no trace while nothing changes."""

import time
from pathlib import Path
from typing import Any

from teamlore import Client
from teamlore.common.event_log import CYCLE, LOG_SESSION
from teamlore.common.home import read_json_object, write_private_json
from teamlore.common.text import storable
from teamlore.ids import canonical_json, digest
from teamlore.local import checkout
from teamlore_cli.continuity import files, snapshots

_SNAPSHOT_SECONDS = 1_800


def run_once(client: Client, folder: Path, budget: int, query: str | None) -> dict[str, Any]:
    repo, branch = checkout.repo_key(str(folder)), checkout.current_branch(str(folder))
    home = files.folder_of(repo)
    # Each worktree has its own state.
    state_file = home / "automation" / f"{digest(storable(str(folder)))[:12]}.json"
    state = read_json_object(state_file) or {}
    latest = client.call("get_signals", scopeKey=repo)["latestEvent"]
    context = client.call("get_context", scopeKey=repo)["digest"]
    seen = [latest and latest["hash"], context, budget, query, snapshots.state_of(str(folder))]
    fingerprint = digest(storable(canonical_json(seen)))
    if fingerprint == state.get("fingerprint"):
        return {"changed": False, "folder": str(home)}

    broken = client.call("verify_chains", scopeKey=repo, sessionId=LOG_SESSION)["broken"]
    snapshot = None
    if time.time() - state.get("snapshotAt", 0) >= _SNAPSHOT_SECONDS:
        snapshot = snapshots.take(client, str(folder), slug=CYCLE, source=CYCLE)["name"]
        state["snapshotAt"] = time.time()
    files.write(
        client, {"scopeKey": repo, "branch": branch}, home, budgetTokens=budget, query=query
    )
    client.call(
        "record_event",
        scopeKey=repo,
        kind="automation",
        source=CYCLE,
        summary="Refreshed the files.",
    )
    write_private_json(state_file, state | {"fingerprint": fingerprint})
    return {"changed": True, "folder": str(home), "snapshot": snapshot, "broken": broken}
