"""The team gateway that this machine is signed in to."""

from pathlib import Path

from teamlore.common.home import home_directory, read_json_object, write_private_json
from teamlore.errors import InvalidRequest


def saved_login() -> tuple[str, str] | None:
    """The URL and the token."""
    saved = read_json_object(_file()) or {}
    url, token = saved.get("url"), saved.get("token")
    if isinstance(url, str) and isinstance(token, str):
        return url, token
    if _file().exists():
        # Falling back on the embedded gateway would keep the team's work on this laptop.
        raise InvalidRequest(
            f"{_file()} is damaged. Run `teamlore login` again.", code="invalid_setting"
        )
    return None


def save_login(url: str, token: str) -> None:
    write_private_json(_file(), {"url": url, "token": token})


def forget_login() -> None:
    _file().unlink(missing_ok=True)


def _file() -> Path:
    return home_directory() / "login.json"
