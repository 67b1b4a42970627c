"""How long `teamlore mcp` takes to list its tools. `benchmarks.hooks` reports it."""

import json
import subprocess
import time
from pathlib import Path

_CLIENT = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "benchmark", "version": "1"},
}
_OPENING = [
    {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": _CLIENT},
    {"jsonrpc": "2.0", "method": "notifications/initialized"},
    {"jsonrpc": "2.0", "id": 2, "method": "tools/list"},
]


def seconds_to_list_tools(program: list[str], environment: dict[str, str], folder: Path) -> float:
    """Time a new server from its start until its answer to `tools/list` has been read."""
    opening = "".join(json.dumps(message) + "\n" for message in _OPENING)
    started = time.perf_counter()
    with subprocess.Popen(
        [*program, "mcp"],
        env=environment,
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as server:
        server.stdin.write(opening.encode())
        server.stdin.flush()
        server.stdout.readline()
        listing = json.loads(server.stdout.readline())
        seconds = time.perf_counter() - started
    assert listing["result"]["tools"]
    return seconds
