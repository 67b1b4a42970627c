"""Find the host that an alias in `~/.ssh/config` stands for.

`ssh -G` is not asked, because it may look up names and run the commands of `Match exec`.
"""

import glob
import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from teamlore.common.scope_keys import PUBLIC_HOSTS

# Compiled on first use, since hooks import this module.
_SSH_URL = r"ssh://(?:[^/]*@)?(?P<host>[\w.-]+)(?::\d*)?/(?P<path>.+)"
# git@host:path, or host:path. One letter is a drive, and `::` follows a remote helper's name.
_SCP_ADDRESS = r"(?:[^/@:]+@)?(?P<host>[\w.-]{2,}):(?!//|:)(?P<path>.+)"
_DOMAIN_NAME = r".+\.[a-z]+"
# A keyword or a value, which may be quoted. An equals sign may follow the keyword.
_WORD = r'"[^"]*"|[^\s="]+'
# It also stops a file that includes itself.
_MAX_INCLUDE_DEPTH = 3


def with_real_host(url: str) -> str:
    """Spell an SSH remote as a URL, with the host that it reaches. Others stay as they are."""
    match = re.fullmatch(_SSH_URL, url) or re.fullmatch(_SCP_ADDRESS, url)
    if match is None:
        return url
    return f"ssh://{_real_host(match['host'])}/{match['path']}"


def _real_host(host: str) -> str:
    host_name = _host_name(host, "config", depth=0) or host
    host_name = host_name.replace("%h", host).lower()
    if host_name.removeprefix("ssh.") in PUBLIC_HOSTS:
        return host_name
    # One person's route to a server, by an address or a tunnel, must not change the team's key.
    if _is_a_domain_name(host) or not _is_a_domain_name(host_name):
        return host
    return host_name


def _is_a_domain_name(host: str) -> bool:
    return re.fullmatch(_DOMAIN_NAME, host.lower()) is not None


def _host_name(host: str, files: str, depth: int) -> str | None:
    """Return the first `HostName` that applies to the host, in the files that a glob names."""
    applies = True
    for keyword, values in _settings(files):
        if keyword == "host":
            applies = _matches(host, values)
        elif keyword == "match":
            applies = False
        elif applies and keyword == "hostname":
            return values[0]
        elif applies and keyword == "include" and depth < _MAX_INCLUDE_DEPTH:
            for included in values:
                if host_name := _host_name(host, included, depth + 1):
                    return host_name
    return None


def _matches(host: str, patterns: list[str]) -> bool:
    excluded = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    if any(fnmatchcase(host, pattern) for pattern in excluded):
        return False
    return any(fnmatchcase(host, pattern) for pattern in patterns)


def _settings(files: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each line's keyword, in lower case, and its values."""
    folder = Path.home() / ".ssh"
    # `Path` has no glob that takes an absolute pattern, and raises for an unknown `~user`.
    names = glob.glob(os.path.expanduser(files), root_dir=folder)  # noqa: PTH111, PTH207
    for name in sorted(names):
        try:
            text = (folder / name).read_text("utf-8-sig", errors="replace")
        except OSError:
            continue
        for line in text.splitlines():
            setting, _, _ = line.partition("#")
            words = [word.strip('"') for word in re.findall(_WORD, setting)]
            if len(words) > 1:
                yield words[0].lower(), words[1:]
