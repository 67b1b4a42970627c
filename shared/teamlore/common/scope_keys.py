"""The key that a repo is known by."""

import hashlib
import re

_REMOTE = re.compile(
    r"""
    (?:
        [a-z][a-z0-9+.-]*://(?:[^/]*@)?(?P<url_host>[^/:@]+)(?::\d*)?/  # https://me@host:443/
      | [^/@]+@(?P<ssh_host>[^/:@]+):                                   # git@host:
      | (?P<dotted_host>[^/:@]+\.[a-z]+):                               # host.com:
    )
    (?P<path>[^?\#]+)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_MAX_NAME_CHARS = 100
_DIGEST_CHARS = 16
_CASE_INSENSITIVE_HOSTS = frozenset({"github.com", "gitlab.com", "bitbucket.org"})
_HOST_ALIASES = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}


def key_for_remote(url: str) -> str | None:
    """Give `host/owner/repo` for any spelling of a network remote, and None for anything else."""
    match = _REMOTE.match(url.strip())
    if match is None:
        return None
    host = (match["url_host"] or match["ssh_host"] or match["dotted_host"]).lower()
    host = _HOST_ALIASES.get(host, host)
    path = match["path"].strip("/").removesuffix(".git")
    if host in _CASE_INSENSITIVE_HOSTS:
        path = path.lower()
    return f"{host}/{path}"


def key_for_path(path: str) -> str:
    """Make a key for a folder with no remote. Two folders of one name get different keys."""
    # Drop trailing slashes, unless the path is only "/".
    path = path.rstrip("/\\") or path
    name = re.split(r"[/\\]", path)[-1] or "root"
    digest = hashlib.sha256(path.encode(errors="surrogatepass")).hexdigest()
    return f"path:{digest[:_DIGEST_CHARS]}:{name[:_MAX_NAME_CHARS]}"


def normalise_key(key: str) -> str:
    """Accept a remote URL wherever a key is asked for. Any other name stays as it is."""
    key = key.strip()
    host, _, _ = key.partition("/")
    # Treat `GitHub.com/Acme/App` as a URL, so that it is lower-cased like one.
    url = f"https://{key}" if host.lower() in _CASE_INSENSITIVE_HOSTS else key
    return key_for_remote(url) or key
