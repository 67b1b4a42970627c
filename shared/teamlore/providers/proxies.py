"""Which requests to a model go through the proxy that the environment names."""

import os
import urllib.request
from urllib.parse import urlsplit

from teamlore.common.hosts import is_this_machine
from teamlore.spend.catalog import Model

# Where litellm looks for a server such as Ollama, if it is given no address.
_DEFAULT_HOSTS = ("localhost", "127.0.0.1")


def keep_local_requests_direct(model: Model) -> None:
    """Add this machine to `no_proxy`, the one setting that all of litellm's clients read."""
    proxies = urllib.request.getproxies_environment()
    exceptions = proxies.pop("no", "")
    if not proxies:
        return
    hosts = {*_DEFAULT_HOSTS, urlsplit(model.api_base or "").hostname or ""}
    proxied = [
        host for host in hosts if is_this_machine(host) and not urllib.request.proxy_bypass(host)
    ]
    if proxied:
        # The lower-case name wins over NO_PROXY.
        os.environ["no_proxy"] = ",".join([*proxied, exceptions]).rstrip(",")


def proxy_of(model: Model) -> str | None:
    """Return the host and port of the proxy that the model's requests go through."""
    address = urlsplit(model.api_base or "https://")
    host = address.hostname or ""
    if is_this_machine(host) or urllib.request.proxy_bypass(host):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(address.scheme) or proxies.get("all")
    if not proxy:
        return None
    # Drop the scheme, and any "user:password@".
    return proxy.rpartition("@")[2].rpartition("://")[2].rstrip("/")
