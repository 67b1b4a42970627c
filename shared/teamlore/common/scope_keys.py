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
# Neither a MemForge agent's id nor a namespace can hold this.
NAMESPACE_SEPARATOR = "~~"
# They ignore the case of a repo's name.
PUBLIC_HOSTS = frozenset({"github.com", "gitlab.com", "bitbucket.org"})
_HOST_ALIASES = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}

# The patterns below are compiled on first use, since hooks import this module.
# What people call a public host in `~/.ssh/config`, to use a second account there.
_ACCOUNT_ALIAS = (
    r"(?:\w{1,255}[-_])?(?P<service>github|gitlab|bitbucket)(?:\.com|\.org)?(?:[-_][\w-]++)?"
)
_HOST_OF_SERVICE = {"github": "github.com", "gitlab": "gitlab.com", "bitbucket": "bitbucket.org"}
# Azure DevOps leaves out the project if the repo has the same name.
_AZURE_REPO = r"(?:(?P<project>[^/]+)/)?_git/(?P<repo>[^/]+)"
_AZURE_KEYS = (
    rf"dev\.azure\.com/(?P<owner>[^/]+)/{_AZURE_REPO}",
    rf"(?P<owner>[^./]+)\.visualstudio\.com/(?:defaultcollection/)?{_AZURE_REPO}",
    (
        r"(?:ssh\.dev\.azure|vs-ssh\.visualstudio)\.com/v3"
        r"/(?P<owner>[^/]+)/(?P<project>[^/]+)/(?P<repo>[^/]+)"
    ),
)
# Bitbucket Server has `scm/` in its HTTP addresses, and not in those for SSH.
_BITBUCKET_SERVER_PATH = r"(?:(?:bitbucket|stash|git)/)?scm/(?P<repo>[^/]+/[^/]+)"


def key_for_remote(url: str) -> str | None:
    """Give `host/owner/repo` for any spelling of a network remote, and None for anything else."""
    key = literal_key(url)
    return canonical_key(key) if key else None


def literal_key(url: str) -> str | None:
    """Give the host and path of a remote. Stores from before schema 0010 used this as the key."""
    match = _REMOTE.match(url.strip())
    if match is None:
        return None
    host = (match["url_host"] or match["ssh_host"] or match["dotted_host"]).lower()
    host = _HOST_ALIASES.get(host, host)
    path = match["path"].strip("/").removesuffix(".git")
    if host in PUBLIC_HOSTS:
        path = path.lower()
    return f"{host}/{path}"


def canonical_key(key: str) -> str:
    """Turn the literal key of any of a repo's addresses into the one that they all share."""
    host, _, path = key.partition("/")
    if host in PUBLIC_HOSTS or "/" not in path:
        return key
    if public_host := _public_host(host):
        return f"{public_host}/{path.lower()}"
    if azure_key := _azure_key(key):
        return azure_key
    if match := re.fullmatch(_BITBUCKET_SERVER_PATH, path):
        return f"{host}/{match['repo']}"
    return key


def canonical_name(name: str) -> str:
    """Do as `canonical_key` for a `type:key`, such as a grant or an alias."""
    scope_type, _, key = name.partition(":")
    return f"repo:{canonical_key(key)}" if scope_type == "repo" else name


def _public_host(host: str) -> str | None:
    """Return `github.com` for `www.github.com`, `github.com-work` or `work-github`, and so on."""
    subdomain, _, domain = host.partition(".")
    if subdomain in ("www", "altssh") and domain in PUBLIC_HOSTS:
        return domain
    match = re.fullmatch(_ACCOUNT_ALIAS, host)
    # A bare `gitlab` is a company's own server, and `my-gitlab.com` is a real domain.
    if match is None or host == match["service"] or host.endswith((".com", ".org")):
        return None
    return _HOST_OF_SERVICE[match["service"]]


def _azure_key(key: str) -> str | None:
    if "azure.com/" not in key and "visualstudio.com/" not in key:
        return None
    for pattern in _AZURE_KEYS:
        if match := re.fullmatch(pattern, key.lower()):
            project = match["project"] or match["repo"]
            return f"dev.azure.com/{match['owner']}/{project}/{match['repo']}"
    return None


def key_for_path(path: str) -> str:
    """Make a key for a folder with no remote. Two folders of one name get different keys."""
    if re.match(r"[A-Za-z]:[/\\]", path):
        # Programs on Windows differ in the drive letter's case, and in which slash they write.
        path = path[0].upper() + path[1:].replace("/", "\\")
    # Drop trailing slashes, unless the path is only "/".
    path = path.rstrip("/\\") or path
    name = re.split(r"[/\\]", path)[-1] or "root"
    digest = hashlib.sha256(path.encode(errors="surrogatepass")).hexdigest()
    return f"path:{digest[:_DIGEST_CHARS]}:{name[:_MAX_NAME_CHARS]}"


def normalise_key(key: str) -> str:
    """Accept a remote URL wherever a key is asked for. Any other name stays as it is."""
    key = key.strip()
    host, _, _ = key.partition("/")
    if host.lower() not in PUBLIC_HOSTS:
        return key_for_remote(key) or key
    # Treat `GitHub.com/Acme/App` as a URL, so that it is lower-cased. A namespace keeps its case.
    repo, separator, namespace = key.partition(NAMESPACE_SEPARATOR)
    return (key_for_remote(f"https://{repo}") or repo) + separator + namespace
