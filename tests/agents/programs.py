"""Which agents are tested, and where their programs are installed."""

import importlib
import json
import os
import pkgutil
import shutil
import subprocess
import sys
from pathlib import Path

from tests.agents import drivers

_DEFAULT_FOLDER = Path(__file__).parents[2] / ".agent-programs"
FOLDER = Path(os.environ.get("AGENTS_FOLDER") or _DEFAULT_FOLDER).absolute()
ALL_IDS = [module.name for module in pkgutil.iter_modules(drivers.__path__)]


def driver_of(agent_id):
    if agent_id not in ALL_IDS:
        sys.exit(f"There is no agent {agent_id}. Choose from: {' '.join(ALL_IDS)}.")
    return importlib.import_module(f"{drivers.__name__}.{agent_id}").DRIVER


def chosen_drivers():
    """Return the drivers of the agents that the variable AGENTS names, or else of all."""
    agent_ids = os.environ.get("AGENTS", "").split() or ALL_IDS
    return [driver_of(agent_id) for agent_id in agent_ids]


def path_of(driver):
    return FOLDER / "node_modules" / ".bin" / driver.program


def install():
    """Install the chosen agents' programs, unless they are there at their pinned versions."""
    missing = [driver for driver in chosen_drivers() if not _is_installed(driver)]
    if not missing:
        return
    if not shutil.which("npm"):
        sys.exit("The agents' programs need Node.js and npm.")
    packages = [f"{driver.package}@{driver.version}" for driver in missing]
    print(f"Installing {' '.join(packages)} into {FOLDER}.", flush=True)
    FOLDER.mkdir(parents=True, exist_ok=True)
    command = ["npm", "install", "--prefix", FOLDER, "--save-exact", *packages]
    if subprocess.call(command):
        sys.exit("npm could not install the agents' programs.")


def _is_installed(driver):
    manifest = FOLDER / "node_modules" / driver.package / "package.json"
    return manifest.exists() and json.loads(manifest.read_text())["version"] == driver.version
