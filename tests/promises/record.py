"""Record what a release offers and writes, in tests/promises/releases/COMMIT/.

Check the release out, install it, and run this from the project's root with its Python:

    .venv/bin/python -m tests.promises.record COMMIT

It needs PostgreSQL with pg_dump, Redis and git, and takes a few minutes. First add to
`recording/` whatever the release can store that the one before could not. It writes:

    surface.json             operations, routes, tools, commands, settings and the Python client
    migrations.json          a digest of each migration
    sqlite/, postgresql/     a store, the tokens that open it, and what reading it gave
    export.jsonl.gz          an export of the SQLite store
    laptop.json              the files in a laptop's TEAMLORE_HOME
    checkout-*.json          the files that `setup`, `git-hooks` and `notes` put in a checkout
"""

import shutil
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from tests.promises import PROJECT, RELEASES_FOLDER, files, surface
from tests.promises.recording import checkout, store
from tests.promises.recording.deployment import Deployment
from tests.promises.recording.laptop import Laptop
from tests.support.machine import Machine
from tests.support.services import Postgres


def main(commit):
    target = RELEASES_FOLDER / commit
    if target.exists():
        sys.exit(f"{target} exists, and what a release wrote is never written again.")
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary).resolve()
        draft = scratch / "release"
        draft.mkdir()
        _record_sqlite_and_laptop(draft, scratch)
        _record_postgresql(draft, scratch)
        checkout.record(draft, scratch / "checkouts")
        with closing(Machine(scratch / "surface")) as machine:
            files.write_json(draft / "surface.json", surface.describe(machine))
        files.write_json(draft / "migrations.json", files.migration_digests())
        _refuse_local_paths(draft, [scratch, PROJECT, Path(sys.prefix), Path.home()])
        shutil.copytree(draft, target)


def _record_sqlite_and_laptop(draft, scratch):
    with closing(Laptop(scratch / "laptop")) as laptop:
        with Deployment(scratch / "sqlite", f"sqlite:///{scratch}/teamlore.db") as deployment:
            tokens = store.fill(deployment)
            laptop.work_online(deployment.url, tokens["reviewer"])
            store.save(deployment, tokens, draft / "sqlite")
            export = deployment.team.run("export").stdout
            files.write_packed(draft / "export.jsonl.gz", export.encode())
        laptop.work_offline()
        laptop.save(draft / "laptop.json")


def _record_postgresql(draft, scratch):
    with ExitStack() as stack:
        postgres = Postgres().start()
        stack.callback(postgres.remove)
        deployment = Deployment(scratch / "postgresql", postgres.new_database())
        stack.enter_context(deployment)
        tokens = store.fill(deployment)
        store.save(deployment, tokens, draft / "postgresql")


def _refuse_local_paths(draft, paths):
    for file in draft.rglob("*.*"):
        data = files.read_packed(file) if file.suffix == ".gz" else file.read_bytes()
        for path in paths:
            if bytes(path) in data:
                sys.exit(f"{file.name} would hold this machine's path {path}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
