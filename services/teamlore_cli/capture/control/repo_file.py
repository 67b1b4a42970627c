"""Read `.teamlore-capture`, in which a repo sets its default and lists what is never captured.

A line that may not mean what its author thinks is an error, since it would protect nothing.
"""
# Hooks have no time to import `pathlib`.
# ruff: noqa: PTH118, PTH123

import os
import re
from typing import NamedTuple

from teamlore_cli.capture.control.exclusions import Exclusions
from teamlore_cli.capture.control.files import UnusableSetting

NAME = ".teamlore-capture"

_MAX_CHARS = 20_000
_MAX_PATTERNS = 200
_MIN_TEXT_CHARS = 3
_QUOTES = "\"'"
_CURLY_QUOTES = "“”‘’"
_SIGN_OF_REGULAR_EXPRESSION = r"\\[dwsb.]|\[\w-\w|\.[*+]|\w\|\w"


class RepoFile(NamedTuple):
    is_private: bool
    exclusions: Exclusions


def read(root: str | None) -> RepoFile:
    """Read a checkout's file, which need not exist. Raise `UnusableSetting` if it is broken."""
    if root is None:
        return RepoFile(is_private=False, exclusions=Exclusions())
    path = os.path.join(root, NAME)
    values: dict[str, list[str]] = {"capture": [], "path": [], "text": []}
    for number, line in enumerate(_text_of(path).split("\n"), start=1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        try:
            key, value = _parse_line(line)
        except ValueError as error:
            raise UnusableSetting(f"{path}, line {number}: {error}.") from None
        values[key].append(value)

    if len(values["path"]) + len(values["text"]) > _MAX_PATTERNS:
        raise UnusableSetting(f"{path} is over the limit of {_MAX_PATTERNS} paths and texts.")
    return RepoFile("private" in values["capture"], Exclusions(values["path"], values["text"]))


def _text_of(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(_MAX_CHARS + 1)
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise UnusableSetting(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UnusableSetting(f"{path} is not UTF-8. Save it as that.") from None
    if len(text) > _MAX_CHARS:
        raise UnusableSetting(f"{path} is over the limit of {_MAX_CHARS:,} characters.")
    return text


def _parse_line(line: str) -> tuple[str, str]:
    """Return a line's key and value. The errors do not quote it, since they are logged."""
    key, _, value = line.partition(":")
    key = key.strip().lower()
    # This also turns a no-break space into a plain one.
    value = " ".join(value.split())
    if key not in ("capture", "path", "text"):
        raise ValueError("it must start with `path:`, `text:`, `capture:` or `#`")
    if not value.isprintable():
        raise ValueError("it holds an invisible character")

    is_quoted = len(value) > 1 and value[0] in _QUOTES and value[-1] == value[0]
    if is_quoted:
        value = value[1:-1].strip()
    else:
        _check_unquoted(key, value)
    if key == "capture":
        return key, _checked_default(value.lower())
    if key == "path":
        return key, _checked_path(value)
    return key, _checked_text(value)


def _check_unquoted(key: str, value: str) -> None:
    if " #" in value:
        raise ValueError("a comment needs a line of its own. If `#` is meant, use quotes")
    if value.startswith(tuple(_QUOTES + _CURLY_QUOTES)):
        raise ValueError("a value in quotes needs the same plain quote at both ends")
    if ", " in value or value.endswith((",", ";")) or (key == "path" and "," in value):
        raise ValueError("each value needs a line of its own. If this is one value, use quotes")
    if key == "text" and re.search(_SIGN_OF_REGULAR_EXPRESSION, value):
        raise ValueError("a text is no regular expression. If it is meant as it is, use quotes")


def _checked_default(mode: str) -> str:
    if mode not in ("private", "on"):
        raise ValueError("`capture:` must be `private` or `on`")
    return mode


def _checked_path(pattern: str) -> str:
    if not pattern.strip("./"):
        raise ValueError("`path:` needs a file or a folder, such as `secrets/` or `*.pem`")
    if pattern.startswith("!"):
        raise ValueError("`!` cannot take a path off the list")
    if "\\" in pattern:
        raise ValueError("write a path with `/`, not with `\\`")
    if pattern.startswith("~") or ".." in pattern.split("/"):
        raise ValueError("a path counts from the repo's root, and cannot leave it")
    return pattern


def _checked_text(pattern: str) -> str:
    literal = pattern.strip("*").strip()
    if len(literal) < _MIN_TEXT_CHARS:
        raise ValueError(f"a text needs at least {_MIN_TEXT_CHARS} characters")
    if "*" in literal:
        raise ValueError("`*` can stand only at the start or the end of a text")
    return pattern
