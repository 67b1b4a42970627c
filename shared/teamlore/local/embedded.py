"""Find the one embedded gateway of a home, or start it.

Two locks keep it single. Whoever looks for, starts or stops the gateway holds `start.lock`. The
gateway holds `run.lock` for life, so a file left by a crash is never mistaken for a live address.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from teamlore import version
from teamlore.common.home import (
    PREFIX,
    home_directory,
    make_private_directory,
    read_json_object,
    settings_in_environment,
    write_private_json,
)
from teamlore.errors import InvalidRequest, Unavailable

_START_SECONDS = 120
_DRAIN_SECONDS = 15
_LOG_BYTES = 5 * 1024 * 1024
_CLIENT_SETTINGS = frozenset({"home", "url", "token", "mcp_profile", "mcp_tools"})


class Address(NamedTuple):
    url: str
    token: str
    # For agents: it lacks the review capability.
    agent_token: str
    pid: int
    build: str
    foreground: bool


def installed_build() -> str:
    """Changes on every install, also when the version number does not."""
    return f"{version.__version__}+{Path(version.__file__).stat().st_mtime_ns}"


def _without_tool_choice(environment: Mapping[str, str]) -> dict[str, str]:
    """One agent's choice of tools is not the shared gateway's."""
    chosen = ("_MCP_PROFILE", "_MCP_TOOLS")
    return {name: value for name, value in environment.items() if not name.endswith(chosen)}


class EmbeddedGateway:
    def __init__(self, home: Path | None = None) -> None:
        self.home = home or home_directory()
        self._address_file = self.home / "gateway.json"
        self._settings_file = self.home / "settings.json"
        self._log_file = self.home / "gateway.log"
        self._run_lock = FileLock(self.home / "run.lock", thread_local=False)

    def connect(self, *, replace_outdated: bool = True) -> Address:
        with self.exclusive():
            address = self.running()
            if address and (address.foreground or not replace_outdated):
                return address
            wanted = self.wanted_settings()
            if address and address.build == installed_build() and wanted == self._kept_settings():
                return address
            # Checked first, so that a typing error does not stop a gateway that works.
            from teamlore.settings import load_settings
            from teamlore.spend.catalog import check_models

            check_models(load_settings(**wanted))
            self.stop()
            return self._start()

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[None]:
        lock = FileLock(make_private_directory(self.home) / "start.lock")
        try:
            lock.acquire(timeout=_START_SECONDS + 2 * _DRAIN_SECONDS)
        except Timeout:
            raise Unavailable(f"Another command is stuck; see {self._log_file}.") from None
        try:
            yield
        finally:
            lock.release()

    def running(self) -> Address | None:
        """The live gateway's address. Call it inside `exclusive`."""
        deadline = time.monotonic() + _START_SECONDS
        # Alive without an address, it is starting or leaving.
        while self._alive():
            if address := self._announced():
                return address
            if time.monotonic() > deadline:
                raise Unavailable(f"The embedded gateway is stuck; see {self._log_file}.")
            time.sleep(0.05)
        self._address_file.unlink(missing_ok=True)
        return None

    def stop(self) -> bool:
        """Stop the gateway and say whether one ran. Call it inside `exclusive`."""
        address = self.running()
        if address is None:
            return False
        for request in (signal.SIGTERM, signal.SIGKILL):
            with contextlib.suppress(ProcessLookupError):
                os.kill(address.pid, request)
            deadline = time.monotonic() + _DRAIN_SECONDS
            while time.monotonic() < deadline:
                if not self._alive():
                    self._address_file.unlink(missing_ok=True)
                    return True
                time.sleep(0.05)
        raise Unavailable(f"The embedded gateway (process {address.pid}) does not stop.")

    def wanted_settings(self) -> dict[str, str]:
        """The kept settings under this process's own. An empty variable forgets a kept value."""
        merged = self._kept_settings() | settings_in_environment()
        return {
            name: value for name, value in merged.items() if value and name not in _CLIENT_SETTINGS
        }

    def occupy(self) -> None:
        """Become the gateway of this home until the process ends."""
        try:
            self._run_lock.acquire(timeout=2)
        except Timeout:
            raise Unavailable(f"A gateway already serves {self.home}.") from None

    def announce(self, address: Address, settings: dict[str, str]) -> None:
        write_private_json(self._settings_file, settings)
        write_private_json(self._address_file, address._asdict())

    def withdraw(self) -> None:
        self._address_file.unlink(missing_ok=True)

    def _kept_settings(self) -> dict[str, str]:
        kept = read_json_object(self._settings_file)
        if kept is None and self._settings_file.exists():
            # Starting without them could open another database than the user's.
            raise InvalidRequest(
                f"{self._settings_file} is not a JSON object. Mend it or delete it.",
                code="invalid_setting",
            )
        return kept or {}

    def _announced(self) -> Address | None:
        fields = read_json_object(self._address_file)
        return Address(*(fields[name] for name in Address._fields)) if fields else None

    def _alive(self) -> bool:
        try:
            with FileLock(self._run_lock.lock_file, timeout=0):
                return False
        except Timeout:
            return True

    def _start(self) -> Address:
        if self._log_file.exists() and self._log_file.stat().st_size > _LOG_BYTES:
            self._log_file.replace(self._log_file.with_suffix(".log.old"))
        self._log_file.touch(mode=0o600)
        with self._log_file.open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "teamlore_cli", "serve", "--background"],
                env=_without_tool_choice(os.environ) | {PREFIX + "HOME": str(self.home)},
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        # Reaps the child, so that a long-lived client collects no zombies.
        threading.Thread(target=process.wait, daemon=True).start()
        deadline = time.monotonic() + _START_SECONDS
        while process.returncode is None and time.monotonic() < deadline:
            if address := self._announced():
                return address
            time.sleep(0.02)
        process.kill()
        said = self._log_file.read_text(errors="replace").strip().rpartition("\n")[2]
        raise Unavailable(
            f"The embedded gateway did not start: {said.removeprefix('error: ')} "
            f"(its log is {self._log_file})"
        )
