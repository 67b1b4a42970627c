"""Run a command in a network namespace of its own, which has only loopback.

The whole test run goes in, since the agents must reach its model and its gateways.
"""

import os
import shutil
import subprocess
import sys

_MARK = "AGENTS_ISOLATED"


def is_isolated():
    """Say whether this process was started by `run_isolated`."""
    return _MARK in os.environ


def run_isolated(command):
    """Run the command and return its exit status. Only Linux has namespaces."""
    if sys.platform == "linux":
        prefix = _namespace_prefix()
        trial = subprocess.run([*prefix, "true"], capture_output=True, text=True)
        if trial.returncode:
            sys.exit(
                f"No agent was run, because no network namespace can be made: {trial.stderr}"
                "Run this as root, or allow unprivileged user namespaces."
            )
        command = [*prefix, *command]
    return subprocess.call(command, env=os.environ | {_MARK: "1"})


def _namespace_prefix():
    if not (shutil.which("unshare") and shutil.which("ip")):
        sys.exit("No agent was run: that needs `unshare` (util-linux) and `ip` (iproute2).")
    unshare = ["unshare", "--net"]
    if os.geteuid() != 0:
        unshare.append("--map-root-user")
    return [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
