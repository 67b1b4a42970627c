"""Note where the agents that serve as models are installed.

A hook may start the embedded gateway with a bare PATH, so their folders are saved as a setting.
"""

import os
import shutil
from pathlib import Path

from teamlore.common.agent_models import AGENT_MODELS, CODEX

# An agent that npm installed may be a script that looks for this on the PATH.
_INTERPRETER = "node"


def with_agent_path(settings: dict[str, str]) -> dict[str, str]:
    """Add to `agent_path` the folder of each needed program that only this PATH has.

    A folder that still serves is kept, or commands with different PATHs would keep replacing
    each other's gateway.
    """
    agent_path = settings.get("agent_path", "")
    for program in _needed_programs(settings):
        if shutil.which(program, path=agent_path):
            continue
        if found := shutil.which(program):
            # Some version managers put a link on the PATH that lasts only as long as the shell.
            folder = str(Path(found).parent.resolve())
            agent_path = agent_path + os.pathsep + folder if agent_path else folder
    if not agent_path:
        return settings
    return settings | {"agent_path": agent_path}


def _needed_programs(settings: dict[str, str]) -> list[str]:
    programs = [agent.program for agent in AGENT_MODELS.values() if agent.name in settings.values()]
    if "allow_codex_exec" in settings:
        programs.append(CODEX.program)
    if programs:
        programs.append(_INTERPRETER)
    return programs
