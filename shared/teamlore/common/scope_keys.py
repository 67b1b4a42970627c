"""The key that a repo is known by."""

import hashlib
import re

_REMOTE = re.compile(
    r"(?:[a-z][a-z0-9+.-]*://(?:[^/]*@)?(?P<url_host>[^/:@]+)(?::\d*)?/"
    r"|(?:[^/@]+@(?P<ssh_host>[^/:@]+)|(?P<dotted_host>[^/:@]+\.[a-z]+)):)"
    r"(?P<path>[^?#]+)",
    re.IGNORECASE,
)
_CASE_BLIND_HOSTS = frozenset({"github.com", "gitlab.com", "bitbucket.org"})
_HOST_ALIASES = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}


def key_for_remote(url: str) -> str | None:
    """`host/owner/repo` for any spelling of a network remote; None for anything else."""
    match = _REMOTE.match(url.strip())
    if match is None:
        return None
    host = (match["url_host"] or match["ssh_host"] or match["dotted_host"]).lower()
    host = _HOST_ALIASES.get(host, host)
    path = match["path"].strip("/").removesuffix(".git")
    return f"{host}/{path.lower() if host in _CASE_BLIND_HOSTS else path}"


def key_for_path(path: str) -> str:
    """Two folders with the same name get different keys."""
    path = path.rstrip("/\\") or path
    name = re.split(r"[/\\]", path)[-1][:100] or "root"
    digest = hashlib.sha256(path.encode(errors="surrogatepass")).hexdigest()
    return f"path:{digest[:16]}:{name}"


def normalise_key(key: str) -> str:
    """Accept a remote URL wherever a key is asked for. Any other name stays as it is."""
    key = key.strip()
    on_known_host = key.partition("/")[0].lower() in _CASE_BLIND_HOSTS
    return key_for_remote(f"https://{key}" if on_known_host else key) or key
