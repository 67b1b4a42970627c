"""Find or start the embedded gateway of a teamlore home folder.

Two locks ensure that only one runs. A command that looks for, starts or stops the gateway holds
`start.lock`. The gateway holds `run.lock` until it exits, so an address file left by a crash is
never mistaken for a live one.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from teamlore import version
from teamlore.common import storage_faults
from teamlore.common.home import (
    PREFIX,
    home_directory,
    make_private_directory,
    read_json_object,
    settings_in_environment,
    write_private_json,
)
from teamlore.errors import InvalidRequest, Unavailable
from teamlore.local import server_side
from teamlore.local.agent_path import with_agent_path
from teamlore.local.endpoint import ADDRESS_FILE, RUN_LOCK_FILE, gateway_is_alive

_START_TIMEOUT_SECONDS = 120
_STOP_TIMEOUT_SECONDS = 15
# Long enough for another command to try SIGTERM and SIGKILL, and then start a new gateway.
_START_LOCK_TIMEOUT_SECONDS = 2 * _STOP_TIMEOUT_SECONDS + _START_TIMEOUT_SECONDS
# A command that only checks whether the gateway is running holds `run.lock` for a moment.
_RUN_LOCK_TIMEOUT_SECONDS = 2
_POLL_SECONDS = 0.05
_START_POLL_SECONDS = 0.02
_MAX_LOG_BYTES = 5 * 1024 * 1024
# These concern only a client, and are not passed to the gateway.
_CLIENT_SETTINGS = frozenset({"home", "url", "token", "capture", "mcp_profile", "mcp_tools"})
_TOOL_CHOICE_SUFFIXES = ("_MCP_PROFILE", "_MCP_TOOLS")


class Address(NamedTuple):
    """What a running gateway announces in its home."""

    url: str
    token: str
    # For agents: it lacks the review capability.
    agent_token: str
    pid: int
    build: str
    # Started by `teamlore serve`, so no command replaces it.
    foreground: bool


def installed_build() -> str:
    """Identify this installation. It changes on every install, even if the version does not."""
    installed_at = Path(version.__file__).stat().st_mtime_ns
    return f"{version.__version__}+{installed_at}"


class EmbeddedGateway:
    """The embedded gateway of one home, as seen by commands and by the gateway's own process."""

    def __init__(self, home: Path | None = None) -> None:
        self.home = home or home_directory()
        self._address_file = self.home / ADDRESS_FILE
        self._settings_file = self.home / "settings.json"
        self._log_file = self.home / "gateway.log"
        self._run_lock = FileLock(self.home / RUN_LOCK_FILE, thread_local=False)

    def connect(self, *, replace_outdated: bool = True) -> Address:
        """Return the gateway's address, after starting or replacing it if need be.

        A gateway is outdated if it is of another build, or has other settings than are wanted.
        """
        with self.exclusive():
            address = self.running()
            if address and (address.foreground or not replace_outdated):
                return address
            settings = self.wanted_settings()
            if address and self._is_up_to_date(address, settings):
                return address
            # Checked first, so that a mistyped setting does not stop a gateway that works.
            server_side.check_settings(settings)
            self.stop()
            return self._start()

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keep other commands from starting or stopping the gateway."""
        lock = FileLock(make_private_directory(self.home) / "start.lock")
        try:
            lock.acquire(timeout=_START_LOCK_TIMEOUT_SECONDS)
        except Timeout:
            raise Unavailable(f"Another command is stuck; see {self._log_file}.") from None
        except OSError as error:
            if fault := storage_faults.behind(error):
                raise fault from None
            raise InvalidRequest(
                f"Cannot write in {self.home}: {error.strerror}. Check {PREFIX}HOME.",
                code="invalid_setting",
            ) from None
        try:
            yield
        finally:
            lock.release()

    def running(self) -> Address | None:
        """Return the live gateway's address, if there is one. Call it inside `exclusive`."""
        deadline = time.monotonic() + _START_TIMEOUT_SECONDS
        # A gateway that is alive but has no address file is starting or stopping, so wait.
        while gateway_is_alive(self.home):
            if address := self._announced_address():
                return address
            if time.monotonic() > deadline:
                raise Unavailable(f"The embedded gateway is stuck; see {self._log_file}.")
            time.sleep(_POLL_SECONDS)
        self.withdraw()
        return None

    def stop(self) -> bool:
        """Stop the gateway and say whether one ran. Call it inside `exclusive`."""
        address = self.running()
        if address is None:
            return False
        for stop_signal in (signal.SIGTERM, signal.SIGKILL):
            with contextlib.suppress(ProcessLookupError):
                os.kill(address.pid, stop_signal)
            if self._wait_for_exit():
                self.withdraw()
                return True
        raise Unavailable(f"The embedded gateway (process {address.pid}) does not stop.")

    def wanted_settings(self) -> dict[str, str]:
        """Return the saved settings with the environment's on top. An empty value unsets one."""
        in_environment = settings_in_environment()
        merged = self._saved_settings() | in_environment
        wanted = {
            name: value for name, value in merged.items() if value and name not in _CLIENT_SETTINGS
        }
        if in_environment.get("agent_path"):
            return wanted
        return with_agent_path(wanted)

    def change_setting(self, name: str, value: str) -> bool:
        """Save a setting, and restart a running gateway with it.

        Returns False if the gateway was started by `teamlore serve`, which is left running.
        """
        with self.exclusive():
            address = self.running()
            settings = with_agent_path(self.wanted_settings() | {name: value})
            if settings == self._saved_settings():
                return True
            server_side.check_settings(settings)
            write_private_json(self._settings_file, settings)
            if address is None:
                return True
            if address.foreground:
                return False
            self.stop()
            self._start()
            return True

    def occupy(self) -> None:
        """Become the gateway of this home until the process ends."""
        try:
            self._run_lock.acquire(timeout=_RUN_LOCK_TIMEOUT_SECONDS)
        except Timeout:
            raise Unavailable(f"A gateway already serves {self.home}.") from None

    def announce(self, address: Address, settings: dict[str, str]) -> None:
        """Tell commands where the gateway is, and keep its settings for later starts."""
        write_private_json(self._settings_file, settings)
        write_private_json(self._address_file, address._asdict())

    def withdraw(self) -> None:
        """Remove the announced address."""
        self._address_file.unlink(missing_ok=True)

    def _is_up_to_date(self, address: Address, settings: dict[str, str]) -> bool:
        return address.build == installed_build() and settings == self._saved_settings()

    def _saved_settings(self) -> dict[str, str]:
        saved = read_json_object(self._settings_file)
        if saved is None and self._settings_file.exists():
            # Starting without them could open the wrong database.
            raise InvalidRequest(
                f"{self._settings_file} is not a JSON object. Mend it or delete it.",
                code="invalid_setting",
            )
        return saved or {}

    def _announced_address(self) -> Address | None:
        fields = read_json_object(self._address_file)
        if not fields:
            return None
        return Address(
            url=fields["url"],
            token=fields["token"],
            agent_token=fields["agent_token"],
            pid=fields["pid"],
            build=fields["build"],
            foreground=fields["foreground"],
        )

    def _wait_for_exit(self) -> bool:
        """Give the gateway time to finish its work, and say whether it has exited."""
        deadline = time.monotonic() + _STOP_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            if not gateway_is_alive(self.home):
                return True
            time.sleep(_POLL_SECONDS)
        return False

    def _start(self) -> Address:
        try:
            # On a full disk, the gateway could not even log why it does not start.
            storage_faults.try_writing(self.home)
            process = self._spawn()
        except OSError as error:
            if fault := storage_faults.behind(error):
                raise fault from None
            raise
        # Reaps the child, so that a long-lived client collects no zombies.
        threading.Thread(target=process.wait, daemon=True).start()
        deadline = time.monotonic() + _START_TIMEOUT_SECONDS
        while process.returncode is None and time.monotonic() < deadline:
            if address := self._announced_address():
                return address
            time.sleep(_START_POLL_SECONDS)
        process.kill()
        raise self._why_it_did_not_start()

    def _why_it_did_not_start(self) -> Unavailable:
        last_line = self._log_file.read_text(errors="replace").strip().split("\n")[-1]
        cause = last_line.removeprefix("error: ")
        for code in storage_faults.CODES:
            if cause.endswith(f"[{code}]"):
                return storage_faults.error_for(code)
        return Unavailable(
            f"The embedded gateway did not start: {cause} (its log is {self._log_file})"
        )

    def _spawn(self) -> subprocess.Popen[bytes]:
        if self._log_file.exists() and self._log_file.stat().st_size > _MAX_LOG_BYTES:
            self._log_file.replace(self._log_file.with_suffix(".log.old"))
        self._log_file.touch(mode=0o600)
        with self._log_file.open("ab") as log:
            return subprocess.Popen(
                # `-P` keeps the working directory off the import path.
                [sys.executable, "-P", "-m", "teamlore_cli", "serve", "--background"],
                env=self._gateway_environment(),
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _gateway_environment(self) -> dict[str, str]:
        # All agents share the gateway, so it must not inherit one agent's choice of MCP tools.
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.endswith(_TOOL_CHOICE_SUFFIXES)
        }
        environment[PREFIX + "HOME"] = str(self.home)
        return environment
