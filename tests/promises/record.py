"""Record what a release offers, in tests/promises/releases/COMMIT/."""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.promises import RELEASES_FOLDER, files, surface
from tests.support.machine import Machine


def main(commit):
    folder = RELEASES_FOLDER / commit
    folder.mkdir()
    files.write_json(folder / "migrations.json", files.migration_digests())
    with tempfile.TemporaryDirectory() as scratch, closing(Machine(Path(scratch))) as machine:
        files.write_json(folder / "surface.json", surface.describe(machine))


if __name__ == "__main__":
    main(*sys.argv[1:])
