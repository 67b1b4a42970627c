"""Run the cycle in the background, as a LaunchAgent on macOS and a systemd user unit elsewhere."""

import os
import plistlib
import shlex
import subprocess
import sys
from abc import ABC, abstractmethod
from pathlib import Path

from teamlore.common.home import PREFIX, home_directory, make_private_directory
from teamlore.common.text import storable
from teamlore.ids import digest

_DIGEST_CHARS = 10
_COMMAND_TIMEOUT_SECONDS = 30
_SYSTEMD_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "%": "%%"})


class Service(ABC):
    """A user's service that runs a teamlore command, and the file that defines it."""

    file: Path

    def write(self, arguments: list[str]) -> None:
        """Write the file. No token goes in it: the service uses what `teamlore login` saved."""
        # -P keeps the working directory out of Python's import path.
        command = [sys.executable, "-P", "-m", "teamlore_cli", *arguments]
        variables = {
            "PATH": os.environ.get("PATH", os.defpath),
            PREFIX + "HOME": str(home_directory()),
        }
        make_private_directory(self.file.parent)
        self.file.write_bytes(self._definition(command, variables))

    def start(self) -> str | None:
        """Restart the service. If that fails, return the command for a person to try."""
        self.stop()
        command = self._start_command()
        if _try_to_run(command):
            return None
        return shlex.join(command)

    def stop(self) -> None:
        """Stop the service, if it runs."""
        _try_to_run(self._stop_command())

    @abstractmethod
    def _definition(self, command: list[str], variables: dict[str, str]) -> bytes: ...

    @abstractmethod
    def _start_command(self) -> list[str]: ...

    @abstractmethod
    def _stop_command(self) -> list[str]: ...


class LaunchAgent(Service):
    def __init__(self, name: str) -> None:
        self._name = name
        self.file = Path.home() / "Library" / "LaunchAgents" / f"{name}.plist"

    def _definition(self, command: list[str], variables: dict[str, str]) -> bytes:
        job = {
            "Label": self._name,
            "ProgramArguments": command,
            "EnvironmentVariables": variables,
            "RunAtLoad": True,
            "KeepAlive": True,
        }
        return plistlib.dumps(job)

    def _start_command(self) -> list[str]:
        return ["launchctl", "bootstrap", f"gui/{os.getuid()}", str(self.file)]

    def _stop_command(self) -> list[str]:
        return ["launchctl", "bootout", f"gui/{os.getuid()}/{self._name}"]


class SystemdUnit(Service):
    def __init__(self, name: str) -> None:
        config_folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        self.file = config_folder / "systemd" / "user" / f"{name}.service"

    def _definition(self, command: list[str], variables: dict[str, str]) -> bytes:
        # systemd expands $NAME in ExecStart but not in Environment, so only here is "$" escaped.
        words = [_quote_for_systemd(word).replace("$", "$$") for word in command]
        assignments = [_quote_for_systemd(f"{name}={value}") for name, value in variables.items()]
        lines = [
            "[Unit]",
            "Description=Keep teamlore's continuity files fresh",
            "[Service]",
            f"ExecStart={' '.join(words)}",
            *(f"Environment={assignment}" for assignment in assignments),
            "Restart=on-failure",
            "RestartSec=60",
            # Do not kill child processes: one may be the embedded gateway, which others use.
            "KillMode=process",
            "[Install]",
            "WantedBy=default.target",
        ]
        return os.fsencode("\n".join(lines) + "\n")

    def _start_command(self) -> list[str]:
        return ["systemctl", "--user", "enable", "--now", self.file.name]

    def _stop_command(self) -> list[str]:
        return ["systemctl", "--user", "disable", "--now", self.file.name]


def service_for(folder: Path, platform: str = sys.platform) -> Service:
    """Return the service that watches a folder, whether it is installed or not."""
    folder_digest = digest(storable(str(folder)))
    name = "teamlore-cycle-" + folder_digest[:_DIGEST_CHARS]
    if platform == "darwin":
        return LaunchAgent(name)
    return SystemdUnit(name)


def _quote_for_systemd(word: str) -> str:
    return f'"{word.translate(_SYSTEMD_ESCAPES)}"'


def _try_to_run(command: list[str]) -> bool:
    """Run the command, and tell whether it succeeded."""
    try:
        subprocess.run(command, check=True, capture_output=True, timeout=_COMMAND_TIMEOUT_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return False
    return True
