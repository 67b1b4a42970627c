"""Run the cycle in the background, as a LaunchAgent on macOS and a systemd user unit elsewhere."""

import os
import plistlib
import shlex
import subprocess
import sys
from pathlib import Path

from teamlore.common.home import PREFIX, home_directory, make_private_directory
from teamlore.common.text import storable
from teamlore.ids import digest


class Service:
    def __init__(self, folder: Path, platform: str = sys.platform) -> None:
        self._is_launchd = platform == "darwin"
        self._name = f"teamlore-cycle-{digest(storable(str(folder)))[:10]}"
        settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        self.file = (
            Path.home() / f"Library/LaunchAgents/{self._name}.plist"
            if self._is_launchd
            else settings / f"systemd/user/{self._name}.service"
        )

    def write(self, arguments: list[str]) -> None:
        """No token goes in it. The service uses what `teamlore login` saved."""
        command = [sys.executable, "-P", "-m", "teamlore_cli", *arguments]
        variables = {
            "PATH": os.environ.get("PATH", os.defpath),
            PREFIX + "HOME": str(home_directory()),
        }
        make_private_directory(self.file.parent)
        if self._is_launchd:
            job = {
                "Label": self._name,
                "ProgramArguments": command,
                "EnvironmentVariables": variables,
            }
            self.file.write_bytes(plistlib.dumps(job | {"RunAtLoad": True, "KeepAlive": True}))
            return
        lines = [
            "[Unit]",
            "Description=Keep teamlore's continuity files fresh",
            "[Service]",
            "ExecStart=" + " ".join(_quoted(word).replace("$", "$$") for word in command),
            *(f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()),
            "Restart=on-failure",
            "RestartSec=60",
            # The embedded gateway that it may have started serves other commands too.
            "KillMode=process",
            "[Install]",
            "WantedBy=default.target",
        ]
        self.file.write_bytes(os.fsencode("\n".join(lines) + "\n"))

    def start(self) -> str | None:
        """Returns the command that failed, if one did."""
        self.stop()
        if self._is_launchd:
            return _run("launchctl", "bootstrap", f"gui/{os.getuid()}", str(self.file))
        return _run("systemctl", "--user", "enable", "--now", self.file.name)

    def stop(self) -> None:
        if self._is_launchd:
            _run("launchctl", "bootout", f"gui/{os.getuid()}/{self._name}")
        else:
            _run("systemctl", "--user", "disable", "--now", self.file.name)


def _quoted(word: str) -> str:
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "%": "%%"}
    return '"' + word.translate(str.maketrans(escapes)) + '"'


def _run(*command: str) -> str | None:
    try:
        subprocess.run(command, check=True, capture_output=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return shlex.join(command)
    return None
