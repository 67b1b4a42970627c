"""`make team`: what compose.yaml starts, as local processes. Vectors stay in the gateway."""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from deploy.env_file import ensure_secrets
from deploy.servers import CannotStart, Postgres, Redis, accepts, wait_until

WORKERS = (
    ("distill,audit,consolidate,sleep", 8),
    ("distill,audit,consolidate,sleep", 8),
    ("embed", 2),
)


def run(folder: Path, port: int, flower_port: int) -> None:
    if taken := [each for each in (port, flower_port) if accepts(each)]:
        raise CannotStart(f"port {taken[0]} is in use")
    folder.mkdir(parents=True, exist_ok=True)
    secrets = ensure_secrets(folder / "secrets.env")
    with contextlib.ExitStack() as running:
        (folder / "servers.log").touch(mode=0o600)
        log = running.enter_context((folder / "servers.log").open("ab"))
        # In their own sessions, so that Ctrl-C stops them in order and not all at once.
        options: dict[str, Any] = {"stdout": log, "stderr": log, "start_new_session": True}
        postgres = Postgres(folder / "postgres", secrets["POSTGRES_PASSWORD"], **options).start()
        running.callback(postgres.stop, signal.SIGINT)
        redis = Redis(secrets["REDIS_PASSWORD"], **options).start()
        running.callback(redis.stop)
        settings = {name: value for name, value in secrets.items() if name.startswith("TEAMLORE_")}
        settings |= {
            "TEAMLORE_HOME": str(folder / "home"),
            "TEAMLORE_DATABASE_URL": postgres.url(),
            "TEAMLORE_REDIS_URL": redis.url,
            "TEAMLORE_FLOWER_URL": f"http://127.0.0.1:{flower_port}",
        }
        started: list[subprocess.Popen[bytes]] = []
        running.callback(_drain, started)

        def start(*arguments: object) -> "subprocess.Popen[bytes]":
            command = [sys.executable, "-m", "teamlore_cli", *map(str, arguments)]
            started.append(subprocess.Popen(command, env=os.environ | settings, **options))
            return started[-1]

        for queues, slots in WORKERS:
            start("worker", "--queues", queues, "--concurrency", slots)
        listening = {port: start("serve", "--port", port)}
        listening[flower_port] = start("flower", "--port", flower_port)
        for each, process in listening.items():
            wait_until(partial(accepts, each), process, f"the server for port {each}")
        print(
            f"Gateway  http://127.0.0.1:{port}\n"
            f"Flower   http://127.0.0.1:{flower_port} (user teamlore)\n"
            f"The admin token and Flower's password are in {folder / 'secrets.env'}.\n"
            "Ctrl-C stops everything and keeps the data.",
            flush=True,
        )
        while all(each.poll() is None for each in (*started, postgres.process, redis.process)):
            time.sleep(0.5)
        raise CannotStart("one of the processes ended")


def _drain(processes: "list[subprocess.Popen[bytes]]") -> None:
    for process in processes:
        process.terminate()
    try:
        for process in processes:
            process.wait()
    finally:
        # A second Ctrl-C does not wait for running jobs.
        for process in processes:
            process.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(".team"), help="for data and logs")
    parser.add_argument("--port", type=int, default=8765)
    parser.add_argument("--flower-port", type=int, default=5555)
    options = parser.parse_args()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        run(options.folder.absolute(), options.port, options.flower_port)
    except KeyboardInterrupt:
        print("Stopped.")
    except CannotStart as error:
        sys.exit(f"error: {error}. The log is {options.folder / 'servers.log'}.")


if __name__ == "__main__":
    main()
