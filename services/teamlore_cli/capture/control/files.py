"""The files in which this machine keeps what was decided about capture."""
# Hooks have no time to import `pathlib`.
# ruff: noqa: PTH110, PTH118, PTH123

import contextlib
import fcntl
import os
from collections.abc import Iterator

from teamlore.common.home import home_path, make_private_directory, read_json_object
from teamlore.common.json_types import JsonObject
from teamlore.errors import InvalidRequest


class UnusableSetting(InvalidRequest):
    """A file that controls capture cannot be read, so nothing may be sent until it is mended."""

    code = "invalid_setting"


def path_of(*names: str) -> str:
    return os.path.join(home_path(), "capture", *names)


def read(path: str) -> JsonObject | None:
    """Return a file's content, or None if there is no file. A damaged one may have held a pause."""
    if not os.path.exists(path):
        return None
    content = read_json_object(path)
    if content is None:
        raise UnusableSetting(f"{path} is damaged. Mend it or delete it.")
    return content


@contextlib.contextmanager
def locked() -> Iterator[None]:
    """Keep other processes from changing a file between this one's reading and its writing."""
    make_private_directory(path_of())
    with open(path_of("lock"), "a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
