"""`make team`: run the services of compose.yaml as local processes, except for Qdrant."""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import IO, NamedTuple

from deploy.env_file import ensure_secrets
from deploy.servers import CannotStart, Postgres, Process, Redis, accepts, wait_until

_POLL_SECONDS = 0.5


class WorkerOptions(NamedTuple):
    queues: str
    concurrency: int


WORKERS = (
    WorkerOptions(queues="io", concurrency=8),
    WorkerOptions(queues="io", concurrency=8),
    WorkerOptions(queues="cpu", concurrency=2),
)


class Commands:
    """The `teamlore` commands that are running, all with the same settings and log."""

    def __init__(self, settings: dict[str, str], log: IO[bytes]) -> None:
        self._environment = os.environ | settings
        self._log = log
        self.processes: list[Process] = []

    def start(self, *arguments: str) -> Process:
        process = subprocess.Popen(
            [sys.executable, "-m", "teamlore_cli", *arguments],
            env=self._environment,
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,
        )
        self.processes.append(process)
        return process

    def stop(self) -> None:
        """Ask every process to end, and wait while workers finish their running jobs."""
        for process in self.processes:
            process.terminate()
        try:
            for process in self.processes:
                process.wait()
        finally:
            # A second Ctrl-C interrupts the wait. Whatever still runs is then killed.
            for process in self.processes:
                process.kill()


def run(folder: Path, gateway_port: int, flower_port: int) -> None:
    """Start everything, and keep it running until Ctrl-C or until one process ends."""
    for port in (gateway_port, flower_port):
        if accepts(port):
            raise CannotStart(f"port {port} is in use")
    folder.mkdir(parents=True, exist_ok=True)
    secrets_file = folder / "secrets.env"
    secrets = ensure_secrets(secrets_file)
    log_file = folder / "servers.log"
    log_file.touch(mode=0o600)

    # Each process has its own session, so Ctrl-C reaches only this script. `cleanup` then stops
    # the processes in the reverse order of their start.
    with log_file.open("ab") as log, contextlib.ExitStack() as cleanup:
        postgres = Postgres(
            folder / "postgres", secrets["POSTGRES_PASSWORD"], log=log, own_session=True
        ).start()
        # SIGINT makes PostgreSQL shut down cleanly.
        cleanup.callback(postgres.stop, signal.SIGINT)
        redis = Redis(secrets["REDIS_PASSWORD"], log=log, own_session=True).start()
        cleanup.callback(redis.stop)

        settings = {
            "TEAMLORE_ADMIN_TOKEN": secrets["TEAMLORE_ADMIN_TOKEN"],
            "TEAMLORE_FLOWER_PASSWORD": secrets["TEAMLORE_FLOWER_PASSWORD"],
            "TEAMLORE_HOME": str(folder / "home"),
            "TEAMLORE_DATABASE_URL": postgres.url(),
            "TEAMLORE_REDIS_URL": redis.url,
            "TEAMLORE_FLOWER_URL": f"http://127.0.0.1:{flower_port}",
        }
        commands = Commands(settings, log)
        cleanup.callback(commands.stop)
        _start_teamlore(commands, gateway_port, flower_port)
        print(
            f"Gateway  http://127.0.0.1:{gateway_port}\n"
            f"Flower   http://127.0.0.1:{flower_port} (user teamlore)\n"
            f"The admin token and Flower's password are in {secrets_file}.\n"
            "Ctrl-C stops everything and keeps the data.",
            flush=True,
        )

        processes = [*commands.processes, postgres.process, redis.process]
        while all(process.poll() is None for process in processes):
            time.sleep(_POLL_SECONDS)
        raise CannotStart("one of the processes ended")


def _start_teamlore(commands: Commands, gateway_port: int, flower_port: int) -> None:
    for worker in WORKERS:
        commands.start(
            "worker", "--queues", worker.queues, "--concurrency", str(worker.concurrency)
        )
    gateway = commands.start("serve", "--port", str(gateway_port))
    flower = commands.start("flower", "--port", str(flower_port))
    wait_until(lambda: accepts(gateway_port), gateway, f"the server for port {gateway_port}")
    wait_until(lambda: accepts(flower_port), flower, f"the server for port {flower_port}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(".team"), help="for data and logs")
    parser.add_argument("--port", type=int, default=8765)
    parser.add_argument("--flower-port", type=int, default=5555)
    options = parser.parse_args()
    # Each of these signals raises KeyboardInterrupt.
    for stop_signal in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop_signal, signal.default_int_handler)
    try:
        run(options.folder.absolute(), options.port, options.flower_port)
    except KeyboardInterrupt:
        print("Stopped.")
    except CannotStart as error:
        sys.exit(f"error: {error}. The log is {options.folder / 'servers.log'}.")


if __name__ == "__main__":
    main()
