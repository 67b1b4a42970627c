"""The team gateway that this machine is signed in to."""
# Every hook reads the login, and has no time to import `pathlib`.
# ruff: noqa: PTH108, PTH110, PTH118

import contextlib
import os
from typing import NamedTuple

from teamlore.common.home import home_path, read_json_object, write_private_json
from teamlore.errors import InvalidRequest


class Login(NamedTuple):
    url: str
    token: str


def saved_login() -> Login | None:
    """Return what `teamlore login` saved, or None if this machine is not signed in."""
    file = _login_file()
    fields = read_json_object(file) or {}
    url = fields.get("url")
    token = fields.get("token")
    if isinstance(url, str) and isinstance(token, str):
        return Login(url, token)
    if os.path.exists(file):
        # Falling back on the embedded gateway would silently stop sharing with the team.
        raise InvalidRequest(
            f"{file} is damaged. Run `teamlore login` again.", code="invalid_setting"
        )
    return None


def save_login(url: str, token: str) -> None:
    write_private_json(_login_file(), {"url": url, "token": token})


def forget_login() -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(_login_file())


def _login_file() -> str:
    return os.path.join(home_path(), "login.json")
