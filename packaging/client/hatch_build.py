"""Take the client's sources from the repository into its wheel or source distribution."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Where each goes in the distribution, by its path in the repository.
SOURCES = {
    "shared/teamlore/__init__.py": "teamlore/__init__.py",
    "shared/teamlore/client.py": "teamlore/client.py",
    "shared/teamlore/errors.py": "teamlore/errors.py",
    "shared/teamlore/ids.py": "teamlore/ids.py",
    "shared/teamlore/py.typed": "teamlore/py.typed",
    "shared/teamlore/version.py": "teamlore/version.py",
    "shared/teamlore/common": "teamlore/common",
    "shared/teamlore/local": "teamlore/local",
    "services/teamlore_cli": "teamlore_cli",
}


class ClientSources(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        project = Path(self.root)
        # An unpacked source distribution has its own copy, and no repository around it.
        if (project / "PKG-INFO").exists():
            return
        repository = project.parents[1]
        for source, destination in SOURCES.items():
            build_data["force_include"][str(repository / source)] = destination
